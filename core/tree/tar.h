/* Trees as tar archives, in memory or in files. */
#pragma once

#include "tree/tree.h"

/* Plain or compressed. The bytes must outlive the reader. */
struct reader *tar_reader(sbx_bytes archive, const struct selection *selection, sbx_error *error);
struct reader *tar_file_reader(const char *path, const struct selection *selection,
                               sbx_error *error);

/* Owners and times are fixed, so the same entries always give the same `output`. */
struct writer *tar_writer(sbx_error *error);

/* Likewise, into a file in place of `output`. It makes the parent folders. */
struct writer *tar_file_writer(const char *path, sbx_error *error);

struct tar_member {
    struct entry entry;
    sbx_bytes content;
};

bool tar_pack(const struct tar_member *members, size_t count, struct buffer *into,
              sbx_error *error);
