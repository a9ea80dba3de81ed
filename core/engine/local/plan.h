/* All that the making of one sandbox needs to know. */
#pragma once

#include "engine/guest.h"
#include "engine/local/held.h"

/* The overlay is mounted over its own upper folder, since every folder costs time to remove. */
#define JAIL_ROOT "upper"

struct jail_plan {
    const struct local *local;
    const char *name;
    const struct held_image *image; /* zeroed for nothing but the guest */
    struct opening opening;
    const sbx_sandbox_options *options;
    const struct sandbox_settings *settings;
    int report; /* a pipe, for the id of the guest's process */
};
