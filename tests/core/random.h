#pragma once

#include <stddef.h>
#include <stdint.h>

/* Repeatable numbers below `limit`. */
static inline size_t next_random(uint64_t *state, size_t limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(*state >> 33) % limit;
}
