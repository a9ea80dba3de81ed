/* The files under lua/, which the build puts into the module so that it is one file. */
#pragma once

#include <stddef.h>

struct lua_module {
    const char *name;
    const char *chunk_name;
    const char *chunk; /* bytecode or text */
    const size_t *size;
};

/* Up to one with no name. */
extern const struct lua_module lua_modules[];
