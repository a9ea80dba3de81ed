/* Making a layer of an overlay's upper folder, and a new upper folder on top of that layer. */
#pragma once

#include <stdbool.h>

struct upper_copy {
    const char *from;
    const char *to; /* which must not exist */
};

/*
 * A job for users_call. It keeps owners, modes, times, holes, hard links and attributes, and so
 * the overlay's own marks too. It follows no link, and goes to any depth.
 */
bool upper_copy(const void *copy);

/*
 * The upper folder and the guest's layer would give their own owner, mode and times to / and /etc.
 * This gives them the layer's. False with errno set.
 */
bool upper_inherit(const char *upper, const char *layer);
