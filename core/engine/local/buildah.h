/* Running buildah on the local engine's own storage. */
#pragma once

#include "base/program.h"
#include "engine/local/store.h"

/*
 * Runs a shell script in which `buildah` is set up, with the words, settings and input of `given`.
 * It runs as root of the storage's users, in namespaces that take its processes and mounts with
 * them.
 */
bool buildah_run(struct local *local, const char *script, const struct program *given,
                 struct program_result *result, sbx_error *error);

/* A descriptor of the user namespace that buildah gives an ordinary user, or -1. */
int buildah_user_namespace(struct local *local, sbx_error *error);

bool buildah_is_running(void);

/* Removes what interrupted scripts left, unless one is running. */
void buildah_tidy(struct local *local);
