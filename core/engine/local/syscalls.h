/* The system calls that a sandbox may make. */
#pragma once

#include "base/buffer.h"

/* Appends the seccomp program. */
bool syscall_filter(struct buffer *program, sbx_error *error);

/* For the root of a user namespace, whose set-user-id programs still work. False with errno set. */
bool syscall_filter_apply(const struct buffer *program);
