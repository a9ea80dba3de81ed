/* Seccomp filters that the guest adds to the engine's. All that it starts from then on has them. */
#pragma once

#include "base/common.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>

/* Each ends the filter with its verdict. */
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define REFUSE(cause) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (cause))
#define ASK_GUEST BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF)

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))

/* The low half, which is all that the kernel reads of an int. */
#define LOAD_ARGUMENT(number) LOAD(args[number])

/* Each skips the next `steps` unless what was loaded compares so with the value. */
#define IF_EQUAL(value, steps) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, steps)
#define IF_OTHER(value, steps) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, steps, 0)
#define IF_ABOVE(value, steps) BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, value, 0, steps)

/*
 * The rules start with the call's number loaded. Calls of another ABI, whose numbers differ, are
 * refused before them. Returns what seccomp(2) does.
 */
int filter_add(const struct sock_filter *rules, size_t count, unsigned flags);

/* Likewise for a whole filter, which tells the ABIs apart itself. */
int filter_add_for_any_abi(const struct sock_filter *steps, size_t count, unsigned flags);
