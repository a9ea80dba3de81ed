/*
 * Trees of files as streams, so that limits hold while a tree is still arriving.
 *
 * A reader yields entries, parents before children, and each file's bytes after its entry. A
 * writer takes the same. Folders, tar archives and sandboxes each come as both.
 */
#pragma once

#include "base/buffer.h"

#define TREE_CHUNK (64 * KIB)
#define TREE_MAX_PATH 4095
#define TREE_MAX_DEPTH 200

/* For a file at the root: keep the mode that it has, or give it the usual one. */
#define MODE_UNCHANGED 01000

enum entry_kind {
    ENTRY_END,
    ENTRY_FILE,
    ENTRY_FOLDER,
    ENTRY_LINK,
    ENTRY_SPECIAL, /* a device, pipe, socket or an archive's hard link: seen, but never written */
};

/* Its strings last until the next call on the reader. */
struct entry {
    enum entry_kind kind;
    const char *path; /* relative; "" is the root, which may itself be a file */
    const char *target;
    unsigned mode;
    uint64_t size;
};

/* Globs match the whole path, and `*` crosses `/`. Each list ends with a NULL, or is NULL. */
struct selection {
    const char *const *include; /* if given, only what matches, and no folders */
    const char *const *exclude; /* a folder that matches is not entered */
    uint64_t max_entries;
    uint64_t max_bytes;
    bool omits_content; /* a sandbox then sends its entries alone */
};

struct reader {
    const struct reader_ops *ops;
    struct selection selection;
    sbx_blame blame; /* for a bad entry or a broken limit */
    uint64_t entries;
    uint64_t roots; /* the first is not counted among the entries */
    uint64_t bytes;
    uint64_t unread;
};

struct reader_ops {
    bool (*next)(struct reader *reader, struct entry *entry, sbx_error *error);
    /* At most reader->unread bytes; none if the file ended early. */
    bool (*read)(struct reader *reader, sbx_bytes *chunk, sbx_error *error);
    void (*free)(struct reader *reader);
};

bool reader_next(struct reader *reader, struct entry *entry, sbx_error *error);

/* The chunk is empty at the file's end. */
bool reader_read(struct reader *reader, sbx_bytes *chunk, sbx_error *error);
void reader_free(struct reader *reader);

struct writer {
    const struct writer_ops *ops;
    struct buffer output; /* of a writer that makes bytes in memory */
};

struct writer_ops {
    bool (*add)(struct writer *writer, const struct entry *entry, sbx_error *error);
    bool (*write)(struct writer *writer, sbx_bytes chunk, sbx_error *error);
    bool (*finish)(struct writer *writer, sbx_error *error);
    void (*free)(struct writer *writer);
};

bool writer_add(struct writer *writer, const struct entry *entry, sbx_error *error);
bool writer_write(struct writer *writer, sbx_bytes chunk, sbx_error *error);
bool writer_finish(struct writer *writer, sbx_error *error);
void writer_free(struct writer *writer);

bool glob_matches(const char *glob, const char *path);
bool globs_match(const char *const *globs, const char *path);

/* Follows a link only if it is the root. The selection's lists must outlive the reader. */
struct reader *folder_reader(const char *root, const struct selection *selection, sbx_error *error);

/* Unless told to follow links, it writes nothing outside the root, whatever it is given. */
struct writer *folder_writer(const char *root, bool follow_links, sbx_error *error);
