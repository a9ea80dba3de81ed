#include "tree/tree.h"

#include <fnmatch.h>
#include <inttypes.h>

bool glob_matches(const char *glob, const char *path)
{
    return fnmatch(glob, path, FNM_NOESCAPE) == 0;
}

bool globs_match(const char *const *globs, const char *path)
{
    for (; globs && *globs; globs++)
        if (glob_matches(*globs, path))
            return true;
    return false;
}

static bool check_path(const char *path, sbx_error *error)
{
    if (strlen(path) > TREE_MAX_PATH)
        return fail(error, SBX_BAD_PATH, "a path is over %d bytes: %.80s", TREE_MAX_PATH, path);
    if (!*path)
        return true;
    const char *name = path;
    for (int depth = 0; depth < TREE_MAX_DEPTH; depth++) {
        size_t length = strcspn(name, "/");
        if (length <= 2 && strspn(name, ".") >= length)
            return fail(error, SBX_BAD_PATH, "%s is not a plain path inside the tree", path);
        if (!name[length])
            return true;
        name += length + 1;
    }
    return fail(error, SBX_BAD_PATH, "a path is over %d folders deep: %.80s", TREE_MAX_DEPTH, path);
}

static bool is_selected(const struct selection *selection, const struct entry *entry)
{
    if (!*entry->path)
        return true;
    if (globs_match(selection->exclude, entry->path))
        return false;
    return !selection->include ||
           (entry->kind != ENTRY_FOLDER && globs_match(selection->include, entry->path));
}

/* Entries that are passed over count too, since it takes time to look at them. */
static bool count_entry(struct reader *reader, const struct entry *entry, sbx_error *error)
{
    bool counts = *entry->path || (entry->kind != ENTRY_END && reader->roots++ > 0);
    if (counts && ++reader->entries > reader->selection.max_entries)
        return fail(error, SBX_TOO_MANY, "the tree has more than %" PRIu64 " entries",
                    reader->selection.max_entries);
    if (strlen(entry->target) > TREE_MAX_PATH)
        return fail(error, SBX_BAD_PATH, "the target of %.80s is over %d bytes", entry->path,
                    TREE_MAX_PATH);
    return check_path(entry->path, error);
}

static bool count_bytes(struct reader *reader, const struct entry *entry, sbx_error *error)
{
    if (entry->size > reader->selection.max_bytes - reader->bytes)
        return fail(error, SBX_TOO_LARGE, "%s takes the tree over its limit of %" PRIu64 " bytes",
                    *entry->path ? entry->path : "the file", reader->selection.max_bytes);
    reader->bytes += entry->size;
    return true;
}

static bool blame_source(const struct reader *reader, sbx_error *error)
{
    error->blame = reader->blame;
    return false;
}

bool reader_next(struct reader *reader, struct entry *entry, sbx_error *error)
{
    reader->unread = 0;
    do {
        *entry = (struct entry){.path = "", .target = ""};
        if (!reader->ops->next(reader, entry, error))
            return false;
        if (!count_entry(reader, entry, error))
            return blame_source(reader, error);
    } while (!is_selected(&reader->selection, entry));

    if (entry->kind != ENTRY_FILE)
        entry->size = 0;
    entry->mode &= 0777;
    reader->unread = entry->size;
    return count_bytes(reader, entry, error) || blame_source(reader, error);
}

bool reader_read(struct reader *reader, sbx_bytes *chunk, sbx_error *error)
{
    *chunk = bytes_of("");
    if (reader->unread == 0)
        return true;
    if (!reader->ops->read(reader, chunk, error))
        return false;
    if (chunk->size == 0 || chunk->size > reader->unread) {
        error_set(error, SBX_SYSTEM, "a file changed its size while it was read");
        return blame_source(reader, error);
    }
    reader->unread -= chunk->size;
    return true;
}

void reader_free(struct reader *reader)
{
    if (reader)
        reader->ops->free(reader);
}

bool writer_add(struct writer *writer, const struct entry *entry, sbx_error *error)
{
    if (entry->kind != ENTRY_FILE && entry->kind != ENTRY_FOLDER && entry->kind != ENTRY_LINK)
        return fail(error, SBX_IS_DEVICE, "%s is not a file, a folder or a link", entry->path);
    if (entry->kind == ENTRY_LINK && !*entry->path)
        return fail(error, SBX_BAD_PATH, "the root of a tree cannot be a link");
    return check_path(entry->path, error) && writer->ops->add(writer, entry, error);
}

bool writer_write(struct writer *writer, sbx_bytes chunk, sbx_error *error)
{
    return writer->ops->write(writer, chunk, error);
}

bool writer_finish(struct writer *writer, sbx_error *error)
{
    return writer->ops->finish(writer, error);
}

void writer_free(struct writer *writer)
{
    if (writer)
        writer->ops->free(writer);
}
