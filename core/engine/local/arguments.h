/* A sandbox's options in bubblewrap's terms. The closed defaults are all here. */
#pragma once

#include "engine/guest.h"
#include "engine/local/account.h"
#include "engine/local/images.h"

/* Where the root is mounted, in the sandbox's folder. */
#define JAIL_ROOT "root"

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
