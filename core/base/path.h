/* Paths as values, and the small files and folders of the host that they name. */
#pragma once

#include "base/error.h"

#include <dirent.h>
#include <limits.h>

#define scoped_listing __attribute__((cleanup(listing_close)))

struct path {
    char text[PATH_MAX];
};

/* One that is too long comes back empty, and so names nothing. */
PRINTF_LIKE(1) struct path path_of(const char *format, ...);

/* The text of a small file, which is empty if it cannot be read. */
struct path path_read(const char *path);

/* Makes or replaces a file. */
bool path_write(const char *path, sbx_bytes content, sbx_error *error);

/* The next name but "." and "..", or NULL. A NULL listing is empty. */
const char *listing_next(DIR *listing);
void listing_close(DIR **listing);
