/* The user's cache folder, and the locks in it that let processes share what they make. */
#pragma once

#include "base/buffer.h"
#include "base/loop.h"

bool cache_folder(struct buffer *path, sbx_error *error);

/* The lock file for any name, not yet locked, or -1. Closing it lets go. */
int lock_open(const char *name, sbx_error *error);

/* `mode` is LOCK_SH or LOCK_EX. Other fibers run while this waits. */
bool lock_take(sbx_loop *loop, int fd, int mode, sbx_error *error);

/* In either mode. One that cannot be looked at counts as held. */
bool lock_is_held(const char *name);
