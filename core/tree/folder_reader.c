/* Reads a tree from the file system. */
#include "tree/tree.h"

#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

struct level {
    DIR *folder;
    size_t path_length;
};

struct folder_reader {
    struct reader reader;
    struct buffer root;
    struct buffer chunk;
    struct level levels[TREE_MAX_DEPTH + 1];
    size_t depth;
    bool started;
    bool descend;     /* into the folder last yielded */
    int file;         /* opened at the first read, so that a file passed over may be unreadable */
    const char *name; /* the last part of `path` */
    char path[TREE_MAX_PATH + NAME_MAX + 2];
    char target[PATH_MAX];
};

static bool fail_here(const struct folder_reader *self, sbx_error *error)
{
    return fail_errno(error, "%s%s%s", buffer_text(&self->root), *self->path ? "/" : "",
                      self->path);
}

static int parent_fd(const struct folder_reader *self)
{
    return self->depth ? dirfd(self->levels[self->depth - 1].folder) : AT_FDCWD;
}

static int open_current(const struct folder_reader *self, int flags)
{
    flags |= O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | (self->depth ? O_NOFOLLOW : 0);
    return openat(parent_fd(self), self->name, flags);
}

static bool descend(struct folder_reader *self, sbx_error *error)
{
    scoped_fd int fd = open_current(self, O_DIRECTORY);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return fail_here(self, error);
    fd = -1;
    self->levels[self->depth++] = (struct level){folder, strlen(self->path)};
    return true;
}

/* Moves `path` and `name` on to the next entry. False when there is none. */
static bool advance(struct folder_reader *self)
{
    while (self->depth > 0) {
        const struct level *level = &self->levels[self->depth - 1];
        const struct dirent *found = readdir(level->folder);
        if (!found) {
            closedir(level->folder);
            self->depth--;
        } else if (!equal(found->d_name, ".") && !equal(found->d_name, "..")) {
            char *name = self->path + level->path_length;
            if (level->path_length > 0)
                *name++ = '/';
            snprintf(name, NAME_MAX + 1, "%s", found->d_name);
            self->name = name;
            return true;
        }
    }
    return false;
}

static bool describe(struct folder_reader *self, struct entry *entry, sbx_error *error)
{
    struct stat status;
    if (fstatat(parent_fd(self), self->name, &status, self->depth ? AT_SYMLINK_NOFOLLOW : 0) != 0)
        return fail_here(self, error);
    entry->path = self->path;
    entry->mode = status.st_mode;
    entry->size = (uint64_t)status.st_size;
    entry->kind = S_ISREG(status.st_mode)   ? ENTRY_FILE
                  : S_ISDIR(status.st_mode) ? ENTRY_FOLDER
                  : S_ISLNK(status.st_mode) ? ENTRY_LINK
                                            : ENTRY_SPECIAL;
    if (entry->kind == ENTRY_LINK) {
        ssize_t length = readlinkat(parent_fd(self), self->name, self->target, PATH_MAX - 1);
        if (length < 0)
            return fail_here(self, error);
        self->target[length] = '\0';
        entry->target = self->target;
    }
    self->descend = entry->kind == ENTRY_FOLDER && self->depth <= TREE_MAX_DEPTH &&
                    strlen(self->path) <= TREE_MAX_PATH &&
                    (self->depth == 0 || !globs_match(self->reader.selection.exclude, self->path));
    return true;
}

static bool next_entry(struct reader *reader, struct entry *entry, sbx_error *error)
{
    struct folder_reader *self = (struct folder_reader *)reader;
    close_fd(&self->file);
    /* Cleared first, so that a caller can go on past a folder that cannot be entered. */
    bool enters = self->descend;
    self->descend = false;
    if (enters && !descend(self, error))
        return false;
    if (self->started && !advance(self))
        return true;
    self->started = true;
    return describe(self, entry, error);
}

static bool read_chunk(struct reader *reader, sbx_bytes *chunk, sbx_error *error)
{
    struct folder_reader *self = (struct folder_reader *)reader;
    if (self->file < 0)
        self->file = open_current(self, 0);
    buffer_clear(&self->chunk);
    if (self->file < 0 ||
        buffer_read(&self->chunk, self->file, smaller(reader->unread, TREE_CHUNK)) < 0)
        return fail_here(self, error);
    *chunk = buffer_bytes(&self->chunk);
    return true;
}

static void free_reader(struct reader *reader)
{
    struct folder_reader *self = (struct folder_reader *)reader;
    while (self->depth > 0)
        closedir(self->levels[--self->depth].folder);
    close_fd(&self->file);
    buffer_free(&self->root);
    buffer_free(&self->chunk);
    free(self);
}

struct reader *folder_reader(const char *root, const struct selection *selection, sbx_error *error)
{
    static const struct reader_ops ops = {next_entry, read_chunk, free_reader};
    struct folder_reader *self = allocate(sizeof *self, error);
    if (!self)
        return NULL;
    self->reader = (struct reader){.ops = &ops, .selection = *selection};
    self->file = -1;
    buffer_append(&self->root, bytes_of(root));
    self->name = buffer_text(&self->root);
    return &self->reader;
}
