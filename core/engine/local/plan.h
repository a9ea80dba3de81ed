/* Puts what a sandbox is to be into the launcher's terms. */
#pragma once

#include "engine/guest.h"
#include "engine/local/held.h"
#include "wire/plan.h"

struct jail_request {
    const struct local *local;
    const char *name;
    const struct image_facts *facts; /* these two are zeroed for nothing but the guest */
    const struct held_image *image;
    const sbx_sandbox_options *options;
    const struct sandbox_settings *settings;
};

/* Writes the plan into that file. */
bool plan_write(const struct jail_request *request, int fd, sbx_error *error);
