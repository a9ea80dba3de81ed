/*
 * Keeps commands that run as the guest's own user from slowing it or lowering its limits.
 *
 * It is a seccomp filter, and so also ends the power of set-user-id programs. A guest that keeps
 * its privileges is out of reach without it.
 */
#pragma once

#include <stdbool.h>

/* Call it when the guest has all its threads, and no child. False with errno set. */
bool shield_raise(void);
