/* A file has changed if its ctime is after the sandbox's start, and no command can set that. */
#include "guest/pack.h"

#include "base/path.h"
#include "guest/archive.h"
#include "guest/map.h"
#include "guest/mounts.h"
#include "guest/privileges.h"
#include "guest/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#define MAX_DEPTH 512
#define NANOSECONDS 1000000000LL

/* The engine may touch folders of the sandbox before the guest starts. */
#define TIME_OF_PREPARATION (3600 * NANOSECONDS)

struct level {
    DIR *listing;
    size_t path_length;
    bool was_locked; /* by its owner, and gets its mode back */
    mode_t mode;
};

struct pack_job {
    struct job job;
    struct buffer held; /* the processes that were stopped already */
    struct buffer arriving;
    struct map listed;      /* the paths that the engine knows to differ */
    struct map first_names; /* of the files that have several, by inode */
    bool is_holding, has_begun, has_format;
    int64_t since;

    struct mounts mounts;
    size_t next_mount;
    bool takes_all, on_overlay; /* of the mount that is being walked */
    struct level levels[MAX_DEPTH];
    size_t depth;
    struct path path;

    int file; /* whose data are being packed */
    off_t offset, data_end;
    struct buffer payload, archive;
};

static int64_t began;

static int64_t nanoseconds_of(struct timespec time)
{
    return time.tv_sec * NANOSECONDS + time.tv_nsec;
}

void pack_init(void)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME_COARSE, &time);
    began = nanoseconds_of(time);
}

static void emit(struct pack_job *self, enum record kind)
{
    put_record(&self->archive, kind, &self->payload);
}

static void emit_text(struct pack_job *self, enum record kind, const char *text)
{
    put_text(&self->payload, text);
    emit(self, kind);
}

static bool fail_to_read(const struct pack_job *self, sbx_error *error)
{
    return fail_errno(error, "cannot read %.1000s", *self->path.text ? self->path.text : "/");
}

/* Nodes */

static const char *earlier_name(struct pack_job *self, const struct stat *status)
{
    if (status->st_nlink < 2)
        return "";
    const struct path inode =
        path_of("%ju %ju", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
    const char *first = map_find(&self->first_names, inode.text);
    self->archive.failed |= !map_add(&self->first_names, inode.text, self->path.text);
    return first ? first : "";
}

static void emit_node(struct pack_job *self, const struct stat *status, const char *target,
                      const char *twin)
{
    const struct node node = {
        .path = self->path.text,
        .target = target,
        .twin = twin,
        .mode = status->st_mode,
        .uid = status->st_uid,
        .gid = status->st_gid,
        .size = status->st_size,
        .times = {status->st_atim, status->st_mtim},
    };
    put_node(&self->payload, &node);
    emit(self, RECORD_NODE);
}

static void emit_attributes(struct pack_job *self, int fd)
{
    static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    ssize_t end = flistxattr(fd, names, sizeof names);
    for (const char *name = names; name - names < end; name += strlen(name) + 1) {
        ssize_t size = is_own_attribute(name) ? fgetxattr(fd, name, value, sizeof value) : -1;
        if (size < 0)
            continue;
        put_text(&self->payload, name);
        buffer_append(&self->payload, (sbx_bytes){value, (size_t)size});
        emit(self, RECORD_ATTRIBUTE);
    }
}

/* The walk */

static bool has_changed(struct pack_job *self, const struct stat *status)
{
    return nanoseconds_of(status->st_ctim) >= self->since ||
           map_find(&self->listed, self->path.text);
}

/* What its owner has locked is opened for as long as it takes. */
static bool unlock(int parent, const char *name, const struct stat *status, mode_t needed)
{
    return !privileges_are_kept() && (status->st_mode & needed) != needed &&
           fchmodat(parent, name, status->st_mode | needed, 0) == 0;
}

/* What the sandbox's user can neither read nor have changed is left as the image has it. */
static bool may_pass_over(struct pack_job *self, const struct stat *status, sbx_error *error)
{
    return (errno == EACCES && !has_changed(self, status)) || fail_to_read(self, error);
}

static bool enter_folder(struct pack_job *self, int parent, const char *name,
                         const struct stat *status, sbx_error *error)
{
    if (self->depth == MAX_DEPTH)
        return fail(error, SBX_BAD_PATH, "%.200s… is over %d folders deep", self->path.text,
                    MAX_DEPTH);
    bool was_locked = unlock(parent, name, status, S_IRUSR | S_IXUSR);
    scoped_fd int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = fd >= 0 && fstatat(fd, ".", &(struct stat){0}, 0) == 0 ? fdopendir(fd) : NULL;
    if (!listing)
        return may_pass_over(self, status, error);
    take_fd(&fd);
    self->levels[self->depth++] =
        (struct level){listing, strlen(self->path.text), was_locked, status->st_mode};
    if (!self->takes_all && !has_changed(self, status))
        return true;
    emit_node(self, status, "", "");
    emit_attributes(self, dirfd(listing));
    for (const char *inner; (inner = listing_next(listing));)
        emit_text(self, RECORD_NAME, inner);
    rewinddir(listing);
    return true;
}

static void leave_folder(struct pack_job *self)
{
    struct level *level = &self->levels[--self->depth];
    if (level->was_locked)
        fchmod(dirfd(level->listing), level->mode);
    closedir(level->listing);
}

static bool begin_file(struct pack_job *self, int parent, const char *name,
                       const struct stat *status, sbx_error *error)
{
    bool was_locked = unlock(parent, name, status, S_IRUSR);
    scoped_fd int fd = openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return may_pass_over(self, status, error);
    const char *twin = earlier_name(self, status);
    emit_node(self, status, "", twin);
    if (!*twin)
        emit_attributes(self, fd);
    if (was_locked)
        fchmod(fd, status->st_mode);
    if (!*twin)
        self->file = take_fd(&fd);
    self->offset = self->data_end = 0;
    return true;
}

static bool continue_file(struct pack_job *self, sbx_error *error)
{
    if (self->offset >= self->data_end) {
        self->offset = lseek(self->file, self->offset, SEEK_DATA);
        if (self->offset < 0 && errno != ENXIO)
            return fail_to_read(self, error);
        self->data_end = lseek(self->file, self->offset, SEEK_HOLE);
    }
    static char data[FRAME_MAX_DATA];
    size_t wanted = smaller(sizeof data, (size_t)(self->data_end - self->offset));
    ssize_t count = self->offset < 0 ? 0 : pread(self->file, data, wanted, self->offset);
    if (count < 0)
        return fail_to_read(self, error);
    if (count == 0) {
        close_fd(&self->file);
        return true;
    }
    put_number(&self->payload, (uint64_t)self->offset);
    buffer_append(&self->payload, (sbx_bytes){data, (size_t)count});
    emit(self, RECORD_DATA);
    self->offset += count;
    return true;
}

/* An overlay copies up every folder above a change, so the rest of the image needs no visit. */
static bool may_hold_changes(struct pack_job *self, const struct stat *folder)
{
    return !self->on_overlay || has_changed(self, folder) ||
           nanoseconds_of(folder->st_ctim) >= self->since - TIME_OF_PREPARATION;
}

static bool visit(struct pack_job *self, int parent, const char *name, sbx_error *error)
{
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT || fail_to_read(self, error);
    if (S_ISDIR(status.st_mode))
        return !may_hold_changes(self, &status) || enter_folder(self, parent, name, &status, error);
    if (!self->takes_all && !has_changed(self, &status))
        return true;
    if (S_ISREG(status.st_mode))
        return begin_file(self, parent, name, &status, error);
    struct path target = {""};
    if (S_ISLNK(status.st_mode) && readlinkat(parent, name, target.text, PATH_MAX - 1) < 0)
        return fail_to_read(self, error);
    /* No sandbox can make a device. */
    if (!S_ISCHR(status.st_mode) && !S_ISBLK(status.st_mode))
        emit_node(self, &status, target.text, earlier_name(self, &status));
    return true;
}

static bool visit_next(struct pack_job *self, sbx_error *error)
{
    const struct level *level = &self->levels[self->depth - 1];
    char *path = self->path.text;
    path[level->path_length] = '\0';
    errno = 0;
    const char *name = listing_next(level->listing);
    if (!name && errno)
        return fail_to_read(self, error);
    if (!name) {
        leave_folder(self);
        return true;
    }
    if (level->path_length + strlen(name) + 2 > PATH_MAX)
        return fail(error, SBX_BAD_PATH, "the path %.200s… is too long", path);
    stpcpy(stpcpy(path + level->path_length, "/"), name);
    bool leads_home = equal(path, GUEST_FOLDER);
    if (mounts_find(&self->mounts, path) || (!leads_home && !mounts_is_own(&self->mounts, path)))
        return true;
    return visit(self, dirfd(level->listing), name, error);
}

/* A tmpfs or a volume is taken whole, since nothing tells what was moved in it. */
static bool enter_mount(struct pack_job *self, const struct mount *mount, sbx_error *error)
{
    if (!mount->counts_as_own)
        return true;
    if (!self->has_format)
        emit_text(self, RECORD_FORMAT, ARCHIVE_FORMAT);
    self->has_format = true;
    self->path = path_of("%s", mount->path);
    self->takes_all = *mount->path;
    struct statfs root;
    self->on_overlay =
        !self->takes_all && statfs("/", &root) == 0 && root.f_type == OVERLAYFS_SUPER_MAGIC;
    if (!self->takes_all)
        return visit(self, AT_FDCWD, "/", error);
    emit_text(self, RECORD_MOUNT, mount->path);
    return visit(self, processes_folder(), path_of("self/fd/%d/", mount->fd).text, error);
}

/* The job */

static bool is_finished(const struct pack_job *self)
{
    return self->file < 0 && self->depth == 0 && self->next_mount == self->mounts.count;
}

static bool step(struct pack_job *self, sbx_error *error)
{
    if (self->file >= 0)
        return continue_file(self, error);
    if (self->depth > 0)
        return visit_next(self, error);
    return enter_mount(self, &self->mounts.all[self->next_mount++], error);
}

static void let_go(struct pack_job *self)
{
    while (self->depth > 0)
        leave_folder(self);
    if (self->is_holding)
        processes_release(&self->held);
    self->is_holding = false;
}

static bool send_part(struct pack_job *self, sbx_error *error)
{
    while (!is_finished(self) && buffer_size(&self->archive) < FRAME_MAX_DATA)
        if (!step(self, error) || !buffer_check(&self->archive, error))
            return false;
    if (buffer_size(&self->archive) > 0) {
        flow_send(&self->job.flow, FRAME_DATA, buffer_consume(&self->archive, FRAME_MAX_DATA));
        return true;
    }
    let_go(self);
    put_number(&self->payload, (uint64_t)self->since);
    job_done(&self->job, buffer_bytes(&self->payload));
    return true;
}

static void advance(struct job *job)
{
    struct pack_job *self = (struct pack_job *)job;
    sbx_error error;
    privileges_raise();
    while (self->has_begun && job_may_send(job)) {
        if (!send_part(self, &error)) {
            let_go(self);
            job_failed(job, &error);
        }
    }
    privileges_lower();
}

static void receive(struct job *job, const struct frame *frame)
{
    struct pack_job *self = (struct pack_job *)job;
    flow_consume(&job->flow, frame_size(frame));
    if (self->has_begun)
        return;
    struct buffer *paths = &self->arriving;
    buffer_append(paths, frame->payload);
    while (memchr(buffer_text(paths), '\0', buffer_size(paths)))
        paths->failed |=
            !map_add(&self->listed, buffer_consume(paths, strlen(buffer_text(paths)) + 1).data, "");
    self->archive.failed |= paths->failed;
    self->has_begun = frame->type == FRAME_DONE;
}

static void free_job(struct job *job)
{
    struct pack_job *self = (struct pack_job *)job;
    let_go(self);
    close_fd(&self->file);
    map_clear(&self->listed);
    map_clear(&self->first_names);
    mounts_free(&self->mounts);
    buffer_free(&self->held);
    buffer_free(&self->arriving);
    buffer_free(&self->payload);
    buffer_free(&self->archive);
}

void pack_start(uint32_t channel, struct fields *request)
{
    static const struct job_ops ops = {.receive = receive, .advance = advance, .free = free_job};
    struct pack_job *self = job_new(sizeof *self, &ops, channel);
    self->file = -1;
    bool takes_root = take_number(request);
    int64_t since = (int64_t)(take_number(request) & INT64_MAX);
    self->since = since ? since : began;
    self->next_mount = takes_root ? 0 : 1;

    sbx_error error;
    self->is_holding = true;
    if (!processes_hold(&self->held, &error) || !mounts_read(&self->mounts, &error)) {
        let_go(self);
        job_failed(&self->job, &error);
        return;
    }
    for (size_t i = 0; i < self->mounts.count; i++)
        self->mounts.all[i].counts_as_own |= self->mounts.all[i].fd >= 0;
    flow_send(&self->job.flow, FRAME_DATA, bytes_of(""));
}
