#include "base/file.h"

#include <errno.h>
#include <fcntl.h>

static bool check_regular(const char *path, mode_t mode, sbx_error *error)
{
    if (S_ISDIR(mode))
        return fail(error, SBX_IS_FOLDER, "%s is a folder, not a file", path);
    if (S_ISFIFO(mode) || S_ISSOCK(mode))
        return fail(error, SBX_IS_PIPE, "%s is a pipe or a socket, not a file", path);
    return S_ISREG(mode) || fail(error, SBX_IS_DEVICE, "%s is a device, not a file", path);
}

int file_open_regular(const char *path, int flags, sbx_error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && !check_regular(path, status.st_mode, error))
        return -1;
    int fd = open(path, flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0666);
    if (fd < 0) {
        error_set_errno(error, "%s", path);
        return -1;
    }
    /* Something else may have taken the name since the first look. */
    if (fstat(fd, &status) == 0 && !check_regular(path, status.st_mode, error))
        close_fd(&fd);
    return fd;
}

bool file_read(const char *path, size_t max_size, struct buffer *into, sbx_error *error)
{
    scoped_fd int fd = file_open_regular(path, O_RDONLY, error);
    if (fd < 0)
        return false;
    /* Files in /proc do not know their size, and any file may grow. */
    struct stat status;
    bool may_fit = fstat(fd, &status) != 0 || (uint64_t)status.st_size <= max_size;
    for (size_t total = 0; may_fit && total <= max_size;) {
        ssize_t count = buffer_read(into, fd, 4 * KIB + total);
        if (count <= 0)
            return count == 0 || fail_errno(error, "%s", path);
        total += (size_t)count;
    }
    return fail(error, SBX_TOO_LARGE, "%s is over the limit of %zu bytes", path, max_size);
}

bool file_write_all(int fd, sbx_bytes bytes)
{
    while (bytes.size > 0) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, bytes.data, bytes.size));
        if (count < 0)
            return false;
        bytes = bytes_after(bytes, (size_t)count);
    }
    return true;
}

static bool make_folder(const char *path, sbx_error *error)
{
    struct stat status;
    if (mkdir(path, 0777) == 0)
        return true;
    int cause = errno;
    bool exists = stat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode))
        return true;
    errno = exists ? ENOTDIR : cause;
    return fail_errno(error, "cannot make the folder %s", path);
}

static bool has_parent_folder(const char *path)
{
    const char *slash = strrchr(path, '/');
    scoped_buffer struct buffer parent = {0};
    buffer_append(&parent, (sbx_bytes){path, slash ? (size_t)(slash + 1 - path) : 0});
    return access(buffer_text(&parent), F_OK) == 0;
}

bool make_parent_folders(const char *path, sbx_error *error)
{
    if (has_parent_folder(path))
        return true;
    scoped_buffer struct buffer parent = {0};
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        if (slash == path)
            continue;
        buffer_clear(&parent);
        buffer_append(&parent, (sbx_bytes){path, (size_t)(slash - path)});
        if (!buffer_check(&parent, error) || !make_folder(buffer_text(&parent), error))
            return false;
    }
    return true;
}

bool make_folders(const char *path, sbx_error *error)
{
    return make_parent_folders(path, error) && make_folder(path, error);
}

const char *proc_stat_field(const char *stat_path, int number, struct buffer *scratch)
{
    sbx_error gone;
    buffer_clear(scratch);
    if (!file_read(stat_path, 4 * KIB, scratch, &gone))
        return NULL;
    /* Field 2 is the program's name, which may hold spaces and brackets of its own. */
    const char *field = strrchr(buffer_text(scratch), ')');
    for (int at = 2; field && at < number; at++)
        field = strchr(field + 1, ' ');
    return field ? field + 1 : NULL;
}
