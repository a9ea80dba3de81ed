/* Hashes, ids and bytes as text. */
#pragma once

#include "base/error.h"

struct sha256 {
    char hex[65];
};

struct uuid {
    char text[37];
};

struct sha256 sha256(sbx_bytes bytes);

/* Of all the chunks that `next` gives, up to an empty one. */
bool sha256_of_chunks(bool (*next)(void *source, sbx_bytes *chunk, sbx_error *error), void *source,
                      struct sha256 *hash, sbx_error *error);

/* `into` needs base64_room bytes. Returns the length, less the NUL that ends it. */
size_t base64_encode(sbx_bytes bytes, char *into);

static inline size_t base64_room(size_t size)
{
    return size / 3 * 4 + 5;
}

struct uuid random_uuid(void);
