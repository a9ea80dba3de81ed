#include "engine/local/upper.h"

#include "base/buffer.h"
#include "base/path.h"
#include "wire/message.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#define READING (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOATIME | O_CLOEXEC)
#define PERMISSIONS 07777
#define PIPE_SIZE (16 * KIB)

/* Every function is false or -1 with errno set. Only a new process runs them. */

static int open_folder(int parent, const char *name)
{
    return openat(parent, name, READING | O_DIRECTORY);
}

/* Attributes */

/* A security module's labels are its own to give. */
static bool is_copied(const char *attribute)
{
    return !starts_with(attribute, "security.") || equal(attribute, "security.capability");
}

static bool copy_extended_attributes(int from, int to)
{
    ssize_t length = flistxattr(from, NULL, 0);
    if (length <= 0)
        return length == 0;
    scoped_buffer struct buffer room = {0};
    char *names = buffer_reserve(&room, XATTR_LIST_MAX + XATTR_SIZE_MAX);
    if (!names)
        return false;
    char *value = names + XATTR_LIST_MAX;
    length = flistxattr(from, names, XATTR_LIST_MAX);
    for (const char *name = names; name - names < length; name += strlen(name) + 1) {
        if (!is_copied(name))
            continue;
        ssize_t size = fgetxattr(from, name, value, XATTR_SIZE_MAX);
        if (size < 0 || fsetxattr(to, name, value, (size_t)size, 0) != 0)
            return false;
    }
    return length >= 0;
}

/* A change of owner drops set-id bits and capabilities, so it comes before them. */
static bool set_status(int fd, const struct stat *status)
{
    return fchown(fd, status->st_uid, status->st_gid) == 0 &&
           fchmod(fd, status->st_mode & PERMISSIONS) == 0 &&
           futimens(fd, (struct timespec[]){status->st_atim, status->st_mtim}) == 0;
}

/* Files */

static bool copy_content(int from, int to, off_t size)
{
    off_t at = 0;
    while (at < size) {
        off_t data = lseek(from, at, SEEK_DATA);
        if (data < 0)
            return errno == ENXIO && ftruncate(to, size) == 0;
        off_t hole = lseek(from, data, SEEK_HOLE);
        for (at = data; at < hole;)
            if (copy_file_range(from, &data, to, &at, (size_t)(hole - at), 0) <= 0)
                return false;
        if (hole < 0)
            return false;
    }
    return true;
}

/*
 * Making a file takes the kernel as long as filling it does, so a second thread does the filling.
 * It takes its work from a pipe, whose size bounds the number of open files.
 */
struct unfilled {
    int from, to;
    struct stat status;
};

static int to_fill[2];
static int filling_failure; /* an errno */

static void *fill_files(void *unused)
{
    for (struct unfilled file; read(to_fill[0], &file, sizeof file) == sizeof file;) {
        if (!filling_failure &&
            !(copy_content(file.from, file.to, file.status.st_size) &&
              set_status(file.to, &file.status) && copy_extended_attributes(file.from, file.to)))
            filling_failure = errno ? errno : EIO;
        close(file.from);
        close(file.to);
    }
    return NULL;
}

static bool start_filling(pthread_t *filler)
{
    return pipe(to_fill) == 0 && fcntl(to_fill[1], F_SETPIPE_SZ, PIPE_SIZE) > 0 &&
           (errno = pthread_create(filler, NULL, fill_files, NULL)) == 0;
}

/* The folder that is being copied, and its copy. */
static int source = -1, target = -1;

/* Meanwhile, each file that has several names has one more here, which is its inode's number. */
static int links = -1;

static bool copy_file(const char *name, const struct stat *status)
{
    struct unfilled file = {.from = openat(source, name, READING), .status = *status};
    return file.from >= 0 &&
           (file.to = openat(target, name, O_WRONLY | O_CREAT | O_EXCL, 0600)) >= 0 &&
           write(to_fill[1], &file, sizeof file) == sizeof file;
}

static bool copy_symlink(const char *name)
{
    struct path destination = {0};
    return readlinkat(source, name, destination.text, sizeof destination.text - 1) >= 0 &&
           symlinkat(destination.text, target, name) == 0;
}

/* A link, a pipe, a socket, or the device that marks a deletion. */
static bool copy_special(const char *name, const struct stat *status)
{
    bool is_link = S_ISLNK(status->st_mode);
    return (is_link ? copy_symlink(name)
                    : mknodat(target, name, status->st_mode, status->st_rdev) == 0) &&
           fchownat(target, name, status->st_uid, status->st_gid, AT_SYMLINK_NOFOLLOW) == 0 &&
           (is_link || fchmodat(target, name, status->st_mode & PERMISSIONS, 0) == 0) &&
           utimensat(target, name, (struct timespec[]){status->st_atim, status->st_mtim},
                     AT_SYMLINK_NOFOLLOW) == 0;
}

static bool copy_or_link(const char *name, const struct stat *status)
{
    bool (*copy)(const char *, const struct stat *) =
        S_ISREG(status->st_mode) ? copy_file : copy_special;
    if (status->st_nlink < 2)
        return copy(name, status);
    char inode[24];
    snprintf(inode, sizeof inode, "%llu", (unsigned long long)status->st_ino);
    if (linkat(links, inode, target, name, 0) == 0)
        return true;
    /* A file that has as many names as it can gets the spare one for its last. */
    if (errno == EMLINK)
        return renameat(links, inode, target, name) == 0;
    return errno == ENOENT && copy(name, status) && linkat(target, name, links, inode, 0) == 0;
}

/* Folders. Only the innermost is open, and none has a frame on the stack. */

struct level {
    struct level *outer;
    struct stat status;
    struct buffer names; /* those still to be copied, each ended by a NUL */
    bool is_guests;
};

/* Of the guest's folder, only the spare home is the sandbox's own. */
static bool read_names(struct level *level)
{
    scoped_listing DIR *listing = fdopendir(open_folder(source, "."));
    errno = listing ? 0 : errno;
    for (const char *name; (name = listing_next(listing));)
        if (!level->is_guests || equal(name, strrchr(GUEST_SPARE_HOME, '/') + 1))
            buffer_append(&level->names, (sbx_bytes){name, strlen(name) + 1});
    return errno == 0 && !level->names.failed;
}

static bool move(int *folder, const char *name)
{
    scoped_fd int left = *folder;
    return (*folder = open_folder(left, name)) >= 0;
}

static bool begin_level(struct level **level, bool is_guests)
{
    struct level *inner = calloc(1, sizeof *inner);
    if (!inner)
        return false;
    *inner = (struct level){.outer = *level, .is_guests = is_guests};
    *level = inner;
    return fstat(source, &inner->status) == 0 && read_names(inner);
}

static bool enter(struct level **level, const char *name)
{
    bool is_guests = !(*level)->outer && equal(name, &GUEST_FOLDER[1]);
    return mkdirat(target, name, 0700) == 0 && move(&source, name) && move(&target, name) &&
           begin_level(level, is_guests);
}

/* Had the folder been moved meanwhile, the way up could lead out of the sandbox's. */
static bool return_to(const struct level *outer)
{
    struct stat reached;
    if (!move(&source, "..") || !move(&target, "..") || fstat(source, &reached) != 0)
        return false;
    errno = ESTALE;
    return reached.st_ino == outer->status.st_ino;
}

static bool leave(struct level **level)
{
    struct level *done = *level;
    bool finished = set_status(target, &done->status) && copy_extended_attributes(source, target);
    *level = done->outer;
    buffer_free(&done->names);
    free(done);
    return finished && (!*level || return_to(*level));
}

static bool copy_next(struct level **level)
{
    struct buffer *names = &(*level)->names;
    if (buffer_size(names) == 0)
        return leave(level);
    const char *name = buffer_consume(names, strlen(buffer_text(names)) + 1).data;
    struct stat status;
    return fstatat(source, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           (S_ISDIR(status.st_mode) ? enter(level, name) : copy_or_link(name, &status));
}

static int make_folder(const char *path)
{
    return mkdir(path, 0700) == 0 ? open_folder(AT_FDCWD, path) : -1;
}

static bool remove_links(const char *folder)
{
    scoped_listing DIR *listing = opendir(folder);
    for (const char *name; (name = listing_next(listing));)
        unlinkat(links, name, 0);
    return rmdir(folder) == 0;
}

bool upper_copy(const void *context)
{
    const struct upper_copy *copy = context;
    const struct path links_folder = path_of("%s.links", copy->to);
    static struct level *level;
    pthread_t filler;
    if (!start_filling(&filler))
        return false;
    bool going = (source = open_folder(AT_FDCWD, copy->from)) >= 0 &&
                 (target = make_folder(copy->to)) >= 0 &&
                 (links = make_folder(links_folder.text)) >= 0 && begin_level(&level, false);
    while (going && level)
        going = copy_next(&level);
    int cause = going ? 0 : errno;
    close(to_fill[1]);
    pthread_join(filler, NULL);
    if (!remove_links(links_folder.text) && going)
        return false;
    errno = cause ? cause : filling_failure;
    return going && !filling_failure;
}

bool upper_inherit(const char *upper, const char *layer)
{
    scoped_fd int root = open_folder(AT_FDCWD, upper);
    struct stat status;
    if (lstat(path_of("%s/etc", layer).text, &status) == 0 && S_ISDIR(status.st_mode)) {
        scoped_fd int etc = make_folder(path_of("%s/etc", upper).text);
        if (etc < 0 || !set_status(etc, &status))
            return false;
    }
    return stat(layer, &status) == 0 && set_status(root, &status);
}
