/* The system calls that a sandbox may make. */
#pragma once

#include "base/buffer.h"

/* Appends the seccomp program. */
bool syscall_filter(struct buffer *program, sbx_error *error);
