/* A sandbox's options in bubblewrap's terms. The closed defaults are all here. */
#pragma once

#include "engine/guest.h"
#include "engine/local/account.h"
#include "engine/local/images.h"

/* The overlay is mounted over its own upper folder, since every folder costs time to remove. */
#define JAIL_ROOT "upper"

/* The descriptors that bubblewrap is given, after the standard three. */
enum {
    FD_ARGUMENTS = 3,
    FD_FILTER,
    FD_INFO, /* where it names the sandbox's first process */
    FD_GO,   /* whose end that process waits for */
    FD_COUNT,
};

struct jail_plan {
    const struct local *local;
    const char *name;
    const struct unpacked *image; /* NULL for nothing but the guest */
    struct account account;
    struct opening opening;
    const sbx_sandbox_options *options;
};

/* Each is ended by a NUL. They go by a descriptor, since any user can read a command line. */
void jail_arguments(const struct jail_plan *plan, struct buffer *arguments);
