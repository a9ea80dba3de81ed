/* Running buildah on the local engine's own storage. */
#pragma once

#include "base/program.h"
#include "engine/local/store.h"

/*
 * Runs a shell script with these arguments, in which `buildah` is set up. It runs as root of the
 * storage's users, in namespaces that take all of its processes and mounts with them when it ends.
 */
bool buildah_run(struct local *local, const char *script, const char *const *arguments,
                 sbx_bytes input, struct program_result *result, sbx_error *error);

/* A descriptor of the user namespace that buildah gives an ordinary user, or -1. */
int buildah_user_namespace(struct local *local, sbx_error *error);

/* Removes what interrupted scripts left, unless one is running. */
void buildah_tidy(struct local *local);
