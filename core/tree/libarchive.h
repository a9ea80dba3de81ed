/*
 * libarchive, loaded at first use. Linked in, it would bring libxml2, ICU and libstdc++ to every
 * start of the program, for formats that we never read.
 */
#pragma once

#include "base/error.h"

#include <archive.h>
#include <archive_entry.h>

/* clang-format off */
#define LIBARCHIVE_FUNCTIONS(X) \
    X(entry_filetype) X(entry_free) X(entry_hardlink) X(entry_new) X(entry_pathname) \
    X(entry_perm) X(entry_set_filetype) X(entry_set_mtime) X(entry_set_pathname) \
    X(entry_set_perm) X(entry_set_size) X(entry_set_symlink) X(entry_size) X(entry_symlink) \
    X(error_string) X(read_data) X(read_free) X(read_new) X(read_next_header) \
    X(read_open_fd) X(read_open_memory) X(read_support_filter_bzip2) X(read_support_filter_gzip) \
    X(read_support_filter_xz) X(read_support_filter_zstd) X(read_support_format_tar) \
    X(write_close) X(write_data) X(write_free) X(write_header) X(write_new) X(write_open) \
    X(write_set_bytes_in_last_block) X(write_set_format_gnutar)
/* clang-format on */

/* Each is the function archive_NAME, once libarchive_load has succeeded. */
extern struct libarchive {
#define DECLARE(name) __typeof__(archive_##name) *(name);
    LIBARCHIVE_FUNCTIONS(DECLARE)
#undef DECLARE
} libarchive;

bool libarchive_load(sbx_error *error);
