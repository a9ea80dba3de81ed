/* The archive is not trusted: it follows no link, and reaches no mount but the sandbox's own. */
#include "guest/unpack.h"

#include "base/file.h"
#include "base/path.h"
#include "guest/archive.h"
#include "guest/map.h"
#include "guest/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/xattr.h>

#define AS_FOLDER (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

struct unpack_job {
    struct job job;
    struct mounts mounts;
    struct buffer archive;
    bool has_format;
    struct path opened_folder;
    bool opens_only_if_missing;

    /* The node that is being made. Its parent is -1 if there is none, or if it is passed over. */
    struct node node;
    struct buffer record; /* which it points into */
    const char *name;
    int parent, fd;
    struct stat parent_before;
    struct buffer attributes; /* their records, which a change of owner must precede */
    struct map names;
};

static bool refuse(sbx_error *error)
{
    return fail(error, SBX_BAD_ARCHIVE, "it is damaged, or is of another version of sbx-lua");
}

/* False until a whole one has come. */
static bool take_record(struct buffer *archive, uint64_t *kind, struct fields *record)
{
    struct fields head = {.rest = buffer_bytes(archive)};
    *kind = take_number(&head);
    uint64_t size = take_number(&head);
    if (head.malformed || size > head.rest.size)
        return false;
    buffer_consume(archive, RECORD_HEAD_SIZE);
    *record = (struct fields){.rest = buffer_consume(archive, size)};
    return true;
}

/* Places. These functions are false or -1 with errno set. */

static bool is_plain(const char *path)
{
    char ended[PATH_MAX + 1];
    return (size_t)snprintf(ended, sizeof ended, "%s/", path) < sizeof ended && *ended == '/' &&
           !strstr(ended, "//") && !strstr(ended, "/./") && !strstr(ended, "/../");
}

/* Folders may be missing above a mount that this sandbox does not have. */
static int open_parent(const char *path, const char **name)
{
    *name = *path ? strrchr(path, '/') + 1 : ".";
    struct path above = path_of("%.*s", *path ? (int)(*name - path) : 0, path);
    int folder = open("/", AS_FOLDER);
    char *rest = above.text;
    for (const char *part; folder >= 0 && (part = strtok_r(rest, "/", &rest));) {
        scoped_fd int outer = folder;
        folder = openat(outer, part, AS_FOLDER);
        if (folder < 0 && errno == ENOENT && mkdirat(outer, part, 0755) == 0)
            folder = openat(outer, part, AS_FOLDER);
    }
    return folder;
}

static bool empty_folder(const struct mounts *mounts, int parent, const char *name,
                         struct buffer *path, const struct map *spared);

/* Mounts stay, and so do the folders above them. */
static bool remove_node(const struct mounts *mounts, int parent, const char *name,
                        struct buffer *path)
{
    if (!mounts_is_own(mounts, buffer_text(path)) || mounts_find(mounts, buffer_text(path)) ||
        unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return true;
    return errno == EISDIR && empty_folder(mounts, parent, name, path, &(struct map){0}) &&
           (unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOTEMPTY);
}

static bool empty_folder(const struct mounts *mounts, int parent, const char *name,
                         struct buffer *path, const struct map *spared)
{
    int fd = openat(parent, name, AS_FOLDER);
    scoped_listing DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        close_fd(&fd);
    bool emptied = listing != NULL;
    for (const char *inner; emptied && (inner = listing_next(listing));) {
        if (map_find(spared, inner))
            continue;
        scoped_buffer struct buffer inner_path = {0};
        buffer_printf(&inner_path, "%s/%s", buffer_text(path), inner);
        emptied = !inner_path.failed && remove_node(mounts, fd, inner, &inner_path);
    }
    return emptied;
}

/* Nodes. Likewise. */

static bool link_to_twin(const struct unpack_job *self)
{
    const char *name;
    errno = EXDEV;
    scoped_fd int parent =
        mounts_is_own(&self->mounts, self->node.twin) ? open_parent(self->node.twin, &name) : -1;
    return parent >= 0 && linkat(parent, name, self->parent, self->name, 0) == 0;
}

static bool make_node(struct unpack_job *self)
{
    const struct node *node = &self->node;
    self->parent = open_parent(node->path, &self->name);
    if (self->parent < 0 || fstat(self->parent, &self->parent_before) != 0)
        return false;
    if (S_ISDIR(node->mode) && (self->fd = openat(self->parent, self->name, AS_FOLDER)) >= 0)
        return true;
    scoped_buffer struct buffer path = {0};
    buffer_append(&path, bytes_of(node->path));
    if (!remove_node(&self->mounts, self->parent, self->name, &path))
        return false;
    if (*node->twin)
        return link_to_twin(self);
    if (S_ISLNK(node->mode))
        return symlinkat(node->target, self->parent, self->name) == 0;
    if (S_ISFIFO(node->mode) || S_ISSOCK(node->mode))
        return mknodat(self->parent, self->name, node->mode & S_IFMT, 0) == 0;
    if (!S_ISDIR(node->mode))
        self->fd = openat(self->parent, self->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);
    else if (mkdirat(self->parent, self->name, 0) == 0)
        self->fd = openat(self->parent, self->name, AS_FOLDER);
    return self->fd >= 0;
}

/* A folder may have some from the image, and a new node inherits its parent's default ACL. */
static void clear_attributes(int fd)
{
    static char names[XATTR_LIST_MAX];
    ssize_t end = flistxattr(fd, names, sizeof names);
    for (const char *name = names; name - names < end; name += strlen(name) + 1)
        if (is_own_attribute(name))
            fremovexattr(fd, name);
}

static bool set_attributes(struct unpack_job *self)
{
    clear_attributes(self->fd);
    uint64_t kind;
    for (struct fields record; take_record(&self->attributes, &kind, &record);) {
        const char *name = take_text(&record);
        if (fsetxattr(self->fd, name, record.rest.data, record.rest.size, 0) != 0 &&
            errno != ENOTSUP)
            return false;
    }
    return true;
}

static bool complete_node(struct unpack_job *self)
{
    const struct node *node = &self->node;
    const int parent = self->parent;
    scoped_buffer struct buffer path = {0};
    buffer_append(&path, bytes_of(node->path));
    if (S_ISDIR(node->mode) && !empty_folder(&self->mounts, self->fd, ".", &path, &self->names))
        return false;
    if (S_ISREG(node->mode) && ftruncate(self->fd, node->size) != 0)
        return false;
    return fchownat(parent, self->name, node->uid, node->gid, AT_SYMLINK_NOFOLLOW) == 0 &&
           set_attributes(self) &&
           (S_ISLNK(node->mode) || fchmodat(parent, self->name, node->mode & 07777, 0) == 0) &&
           utimensat(parent, self->name, node->times, AT_SYMLINK_NOFOLLOW) == 0;
}

static void forget_node(struct unpack_job *self)
{
    close_fd(&self->parent);
    close_fd(&self->fd);
    buffer_clear(&self->attributes);
    map_clear(&self->names);
}

/* Records */

static bool fail_to_make(const struct unpack_job *self, sbx_error *error)
{
    return fail_errno(error, "%.1000s", *self->node.path ? self->node.path : "/");
}

static bool finish_node(struct unpack_job *self, sbx_error *error)
{
    if (self->parent < 0)
        return true;
    if (!*self->node.twin && !complete_node(self))
        return fail_to_make(self, error);
    /* Above a mount, the parent may be the host's, and has not changed. */
    const struct timespec times[] = {self->parent_before.st_atim, self->parent_before.st_mtim};
    if (!mounts_find(&self->mounts, self->node.path) && futimens(self->parent, times) != 0)
        return fail_to_make(self, error);
    forget_node(self);
    return true;
}

static bool begin_node(struct unpack_job *self, sbx_bytes record, sbx_error *error)
{
    if (!finish_node(self, error))
        return false;
    buffer_clear(&self->record);
    buffer_append(&self->record, record);
    struct fields fields = {.rest = buffer_bytes(&self->record)};
    self->node = take_node(&fields);
    if (fields.malformed || !is_plain(self->node.path) || !is_plain(self->node.twin))
        return refuse(error);
    return !mounts_is_own(&self->mounts, self->node.path) || make_node(self) ||
           fail_to_make(self, error);
}

static bool write_data(struct unpack_job *self, struct fields *record, sbx_error *error)
{
    off_t offset = (off_t)take_number(record);
    return (lseek(self->fd, offset, SEEK_SET) >= 0 && file_write_all(self->fd, record->rest)) ||
           fail_to_make(self, error);
}

/* A tmpfs that only this sandbox has covers the snapshot's files, as it would an image's. */
static void open_mount(struct unpack_job *self, const char *path)
{
    struct mount *mount = mounts_find(&self->mounts, path);
    if (mount && mount->fd >= 0)
        mount->counts_as_own = true;
}

static bool apply(struct unpack_job *self, uint64_t kind, struct fields *record, sbx_error *error)
{
    if (!self->has_format) {
        self->has_format = kind == RECORD_FORMAT && equal(take_text(record), ARCHIVE_FORMAT);
        return self->has_format || refuse(error);
    }
    switch (kind) {
    case RECORD_MOUNT:
        if (!finish_node(self, error))
            return false;
        open_mount(self, take_text(record));
        return true;
    case RECORD_NODE:
        return begin_node(self, record->rest, error);
    case RECORD_ATTRIBUTE: {
        scoped_buffer struct buffer payload = {0};
        buffer_append(&payload, record->rest);
        if (self->parent >= 0)
            put_record(&self->attributes, RECORD_ATTRIBUTE, &payload);
        return buffer_check(&self->attributes, error);
    }
    case RECORD_DATA:
        return self->parent < 0 || write_data(self, record, error);
    case RECORD_NAME:
        return self->parent < 0 || map_add(&self->names, take_text(record), "") ||
               fail_memory(error);
    default:
        return refuse(error);
    }
}

/* The job */

/* The engine opened it to the sandbox's user, and the snapshot may have undone that. */
static bool open_working_folder(const struct unpack_job *self, sbx_error *error)
{
    const char *path = self->opened_folder.text;
    if (!*path || (self->opens_only_if_missing && access(path, F_OK) == 0))
        return true;
    if (!make_folders(path, error))
        return false;
    struct path real;
    return (realpath(path, real.text) &&
            (!mounts_is_own(&self->mounts, real.text) || chmod(real.text, 01777) == 0)) ||
           fail_errno(error, "cannot open the folder %s", path);
}

/* What changes from the next tick on counts against the sandbox's disk limit. */
static void await_next_tick(void)
{
    struct timespec finished, tick;
    clock_gettime(CLOCK_REALTIME, &finished);
    while (clock_gettime(CLOCK_REALTIME_COARSE, &tick) == 0 &&
           seconds_of(tick) <= seconds_of(finished))
        nanosleep(&(struct timespec){.tv_nsec = 500000}, NULL);
}

static bool store(struct unpack_job *self, const struct frame *frame, sbx_error *error)
{
    buffer_append(&self->archive, frame->payload);
    if (!buffer_check(&self->archive, error))
        return false;
    uint64_t kind;
    for (struct fields record; take_record(&self->archive, &kind, &record);)
        if (!apply(self, kind, &record, error) || (record.malformed && !refuse(error)))
            return false;
    if (frame->type != FRAME_DONE)
        return buffer_size(&self->archive) < RECORD_MAX_SIZE || refuse(error);
    if (buffer_size(&self->archive) > 0)
        return refuse(error);
    if (!finish_node(self, error) || !open_working_folder(self, error))
        return false;
    await_next_tick();
    job_done(&self->job, bytes_of(""));
    return true;
}

static void receive(struct job *job, const struct frame *frame)
{
    sbx_error error;
    if (!job->answered && !store((struct unpack_job *)job, frame, &error))
        job_failed(job, &error);
    flow_consume(&job->flow, frame_size(frame));
}

static void free_job(struct job *job)
{
    struct unpack_job *self = (struct unpack_job *)job;
    forget_node(self);
    mounts_free(&self->mounts);
    buffer_free(&self->archive);
    buffer_free(&self->record);
    buffer_free(&self->attributes);
}

void unpack_start(uint32_t channel, struct fields *request)
{
    static const struct job_ops ops = {.receive = receive, .free = free_job};
    struct unpack_job *self = job_new(sizeof *self, &ops, channel);
    self->parent = self->fd = -1;
    self->opened_folder = path_of("%s", take_text(request));
    self->opens_only_if_missing = take_number(request);
    mounts_claim(request);
    sbx_error error;
    if (!mounts_read(&self->mounts, &error))
        job_failed(&self->job, &error);
}
