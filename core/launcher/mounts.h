/* A sandbox's file system. The closed defaults are all here. */
#pragma once

#include "wire/plan.h"

/*
 * For process 1 of new namespaces, whose mounts are private. Mounts everything, makes that the
 * root, and lets go of the host's. Returns NULL, or with errno set what it could not do.
 */
const char *mounts_enter(const struct plan *plan);
