#include "base/cache.h"

#include "base/digest.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>

bool cache_folder(struct buffer *path, sbx_error *error)
{
    const char *cache = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    if (cache && *cache)
        buffer_printf(path, "%s/sbx-lua", cache);
    else if (home && *home)
        buffer_printf(path, "%s/.cache/sbx-lua", home);
    else
        return fail(error, SBX_SYSTEM, "there is no cache folder: set HOME or XDG_CACHE_HOME");
    return buffer_check(path, error);
}

int lock_open(const char *name, sbx_error *error)
{
    scoped_buffer struct buffer path = {0};
    if (!cache_folder(&path, error))
        return -1;
    buffer_printf(&path, "/locks/%.32s", sha256(bytes_of(name)).hex);
    int fd = -1;
    if (buffer_check(&path, error) && make_parent_folders(buffer_text(&path), error))
        fd = file_open_regular(buffer_text(&path), O_RDWR | O_CREAT, error);
    if (fd < 0)
        error_wrap(error, "cannot use the cache folder (XDG_CACHE_HOME names another)");
    return fd;
}

bool lock_take(sbx_loop *loop, int fd, int mode, sbx_error *error)
{
    while (flock(fd, mode | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            return fail_errno(error, "cannot lock a file in the cache folder");
        if (!loop_sleep(loop, 0.05, error))
            return false;
    }
    return true;
}

bool lock_is_held(const char *name)
{
    sbx_error unknown;
    scoped_fd int fd = lock_open(name, &unknown);
    return fd < 0 || flock(fd, LOCK_EX | LOCK_NB) != 0;
}
