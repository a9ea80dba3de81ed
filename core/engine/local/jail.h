/* A sandbox of the local engine, from the host's side. */
#pragma once

#include "engine/local/store.h"

/* With no image, the sandbox has nothing in it but the guest. */
struct instance *jail_start(sbx_engine *engine, const struct image_facts *image,
                            const sbx_sandbox_options *options,
                            const struct sandbox_settings *settings, sbx_error *error);
bool jail_read(struct instance *instance, struct buffer *into, sbx_error *error);
bool jail_write(struct instance *instance, sbx_bytes bytes, sbx_error *error);
void jail_explain_death(struct instance *instance, struct death *death);
bool jail_snapshot(struct instance *instance, const char *name, sbx_error *error);
bool jail_remove(struct instance *instance, sbx_error *error);

/* Ends the guest's input, and gives its exit code, or -1 if it had to be killed. */
int jail_finish(struct instance *instance);
