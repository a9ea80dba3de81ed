#include "tree/tar.h"

#include "base/file.h"
#include "tree/libarchive.h"

#include <fcntl.h>
#include <stdlib.h>

/* 1980-01-02: zip files, and so Python's wheels, cannot hold much earlier times. */
#define FIXED_TIME 315619200

static bool fail_archive(struct archive *archive, sbx_error *error)
{
    const char *cause = libarchive.error_string(archive);
    return fail(error, SBX_BAD_ARCHIVE, "bad tar archive: %s", cause ? cause : "it is cut short");
}

/* Reading */

struct tar_reader {
    struct reader reader;
    struct archive *archive;
    int file; /* -1 if it is in memory */
    struct buffer path;
    char chunk[TREE_CHUNK];
};

static enum entry_kind kind_of(struct archive_entry *header)
{
    if (libarchive.entry_hardlink(header))
        return ENTRY_SPECIAL;
    switch (libarchive.entry_filetype(header)) {
    case AE_IFREG:
        return ENTRY_FILE;
    case AE_IFDIR:
        return ENTRY_FOLDER;
    case AE_IFLNK:
        return libarchive.entry_symlink(header) ? ENTRY_LINK : ENTRY_SPECIAL;
    default:
        return ENTRY_SPECIAL;
    }
}

/* tar writes "./a/" for the folder "a", and "./" for the root. */
static sbx_bytes plain_path(const char *name)
{
    while (starts_with(name, "./"))
        name += 2;
    sbx_bytes path = bytes_of(equal(name, ".") ? "" : name);
    if (path.size > 1 && path.data[path.size - 1] == '/')
        path.size--;
    return path;
}

static bool next_entry(struct reader *reader, struct entry *entry, sbx_error *error)
{
    struct tar_reader *self = (struct tar_reader *)reader;
    struct archive_entry *header;
    /* A warning only says that a name is not text in this locale. Names are bytes to us. */
    int status = libarchive.read_next_header(self->archive, &header);
    if (status == ARCHIVE_EOF)
        return true;
    if ((status != ARCHIVE_OK && status != ARCHIVE_WARN) || !libarchive.entry_pathname(header))
        return fail_archive(self->archive, error);

    buffer_clear(&self->path);
    buffer_append(&self->path, plain_path(libarchive.entry_pathname(header)));
    entry->kind = kind_of(header);
    entry->path = buffer_text(&self->path);
    entry->target = entry->kind == ENTRY_LINK ? libarchive.entry_symlink(header) : "";
    entry->mode = libarchive.entry_perm(header);
    entry->size = (uint64_t)libarchive.entry_size(header);
    return buffer_check(&self->path, error);
}

static bool read_chunk(struct reader *reader, sbx_bytes *chunk, sbx_error *error)
{
    struct tar_reader *self = (struct tar_reader *)reader;
    la_ssize_t count = libarchive.read_data(self->archive, self->chunk, sizeof self->chunk);
    if (count < 0)
        return fail_archive(self->archive, error);
    *chunk = (sbx_bytes){self->chunk, (size_t)count};
    return true;
}

static void free_reader(struct reader *reader)
{
    struct tar_reader *self = (struct tar_reader *)reader;
    libarchive.read_free(self->archive);
    close_fd(&self->file);
    buffer_free(&self->path);
    free(self);
}

static bool open_for_reading(const struct tar_reader *self, sbx_bytes bytes, sbx_error *error)
{
    struct archive *archive = self->archive;
    libarchive.read_support_format_tar(archive);
    libarchive.read_support_filter_gzip(archive);
    libarchive.read_support_filter_bzip2(archive);
    libarchive.read_support_filter_xz(archive);
    libarchive.read_support_filter_zstd(archive);
    int status = self->file >= 0 ? libarchive.read_open_fd(archive, self->file, TREE_CHUNK)
                                 : libarchive.read_open_memory(archive, bytes.data, bytes.size);
    return status == ARCHIVE_OK || fail_archive(archive, error);
}

static struct reader *new_reader(int *file, sbx_bytes bytes, const struct selection *selection,
                                 sbx_error *error)
{
    static const struct reader_ops ops = {next_entry, read_chunk, free_reader};
    struct tar_reader *self = libarchive_load(error) ? allocate(sizeof *self, error) : NULL;
    if (!self)
        return NULL;
    self->reader = (struct reader){.ops = &ops, .selection = *selection};
    self->file = take_fd(file);
    self->archive = libarchive.read_new();
    if (self->archive ? open_for_reading(self, bytes, error) : fail_memory(error))
        return &self->reader;
    free_reader(&self->reader);
    return NULL;
}

struct reader *tar_reader(sbx_bytes archive, const struct selection *selection, sbx_error *error)
{
    return new_reader(&(int){-1}, archive, selection, error);
}

struct reader *tar_file_reader(const char *path, const struct selection *selection,
                               sbx_error *error)
{
    scoped_fd int file = file_open_regular(path, O_RDONLY, error);
    return file < 0 ? NULL : new_reader(&file, bytes_of(""), selection, error);
}

/* Writing */

struct tar_writer {
    struct writer writer;
    struct archive *archive;
    int file; /* -1 if it stays in memory */
    struct buffer path;
};

static la_ssize_t on_output(struct archive *archive, void *into, const void *data, size_t size)
{
    buffer_append(into, (sbx_bytes){data, size});
    return (la_ssize_t)size;
}

/* Moves the output on to the file, once there is at least so much. */
static bool drain(struct tar_writer *self, size_t least, sbx_error *error)
{
    struct buffer *output = &self->writer.output;
    if (self->file < 0 || buffer_size(output) < least)
        return true;
    return file_write_all(self->file, buffer_consume(output, buffer_size(output))) ||
           fail_errno(error, "cannot write %s", buffer_text(&self->path));
}

static bool add_entry(struct writer *writer, const struct entry *entry, sbx_error *error)
{
    static const unsigned types[] = {
        [ENTRY_FILE] = AE_IFREG, [ENTRY_FOLDER] = AE_IFDIR, [ENTRY_LINK] = AE_IFLNK};
    struct tar_writer *self = (struct tar_writer *)writer;
    if (!*entry->path)
        return entry->kind == ENTRY_FOLDER ||
               fail(error, SBX_BAD_PATH, "a file in an archive needs a name");
    struct archive_entry *header = libarchive.entry_new();
    if (!header)
        return fail_memory(error);
    libarchive.entry_set_pathname(header, entry->path);
    libarchive.entry_set_filetype(header, types[entry->kind]);
    libarchive.entry_set_perm(header, entry->mode);
    libarchive.entry_set_size(header, (la_int64_t)entry->size);
    libarchive.entry_set_mtime(header, FIXED_TIME, 0);
    if (entry->kind == ENTRY_LINK)
        libarchive.entry_set_symlink(header, entry->target);
    int status = libarchive.write_header(self->archive, header);
    libarchive.entry_free(header);
    return status == ARCHIVE_OK ? drain(self, TREE_CHUNK, error)
                                : fail_archive(self->archive, error);
}

static bool write_chunk(struct writer *writer, sbx_bytes chunk, sbx_error *error)
{
    struct tar_writer *self = (struct tar_writer *)writer;
    return libarchive.write_data(self->archive, chunk.data, chunk.size) >= 0
               ? drain(self, TREE_CHUNK, error)
               : fail_archive(self->archive, error);
}

static bool finish(struct writer *writer, sbx_error *error)
{
    struct tar_writer *self = (struct tar_writer *)writer;
    if (libarchive.write_close(self->archive) != ARCHIVE_OK)
        return fail_archive(self->archive, error);
    return buffer_check(&writer->output, error) && drain(self, 1, error);
}

static void free_writer(struct writer *writer)
{
    struct tar_writer *self = (struct tar_writer *)writer;
    libarchive.write_free(self->archive);
    close_fd(&self->file);
    buffer_free(&self->path);
    buffer_free(&writer->output);
    free(writer);
}

/* GNU's format stores long names as bytes, where pax would want them in the locale's encoding. */
static bool open_for_writing(struct archive *archive, struct buffer *into, sbx_error *error)
{
    libarchive.write_set_format_gnutar(archive);
    libarchive.write_set_bytes_in_last_block(archive, 1);
    return libarchive.write_open(archive, into, NULL, on_output, NULL) == ARCHIVE_OK ||
           fail_archive(archive, error);
}

struct writer *tar_writer(sbx_error *error)
{
    static const struct writer_ops ops = {add_entry, write_chunk, finish, free_writer};
    struct tar_writer *self = libarchive_load(error) ? allocate(sizeof *self, error) : NULL;
    if (!self)
        return NULL;
    *self = (struct tar_writer){.writer = {&ops}, .archive = libarchive.write_new(), .file = -1};
    if (self->archive ? open_for_writing(self->archive, &self->writer.output, error)
                      : fail_memory(error))
        return &self->writer;
    free_writer(&self->writer);
    return NULL;
}

struct writer *tar_file_writer(const char *path, sbx_error *error)
{
    scoped_fd int file = -1;
    if (make_parent_folders(path, error))
        file = file_open_regular(path, O_WRONLY | O_CREAT | O_TRUNC, error);
    struct tar_writer *self = file < 0 ? NULL : (struct tar_writer *)tar_writer(error);
    if (!self)
        return NULL;
    self->file = take_fd(&file);
    buffer_append(&self->path, bytes_of(path));
    return &self->writer;
}

bool tar_pack(const struct tar_member *members, size_t count, struct buffer *into, sbx_error *error)
{
    struct writer *writer = tar_writer(error);
    bool ok = writer != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        struct entry entry = members[i].entry;
        entry.size = members[i].content.size;
        ok = writer_add(writer, &entry, error) &&
             (entry.size == 0 || writer_write(writer, members[i].content, error));
    }
    ok = ok && writer_finish(writer, error);
    if (ok)
        buffer_append(into, buffer_bytes(&writer->output));
    writer_free(writer);
    return ok && buffer_check(into, error);
}
