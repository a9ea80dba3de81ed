/* What a sandbox's first process does between fork and bubblewrap. */
#pragma once

#include "engine/local/arguments.h"

/*
 * Takes a struct jail_plan. Enters namespaces of its own, mounts the sandbox's root on the folder
 * JAIL_ROOT, and enters its cgroups. Returns NULL, or with errno set what it could not do.
 */
const char *jail_prelude(const void *context);
