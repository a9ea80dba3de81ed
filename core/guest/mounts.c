#include "guest/mounts.h"

#include "base/path.h"
#include "guest/processes.h"

#include <fcntl.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>

static struct buffer claimed; /* descriptors, which follow a mount that is moved */

void mounts_claim(struct fields *request)
{
    for (int fd; buffer_size(&claimed) > 0; close(fd))
        memcpy(&fd, buffer_consume(&claimed, sizeof fd).data, sizeof fd);
    while (request->rest.size > 0 && !request->malformed) {
        int fd = open(take_text(request), O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (fd >= 0)
            buffer_append(&claimed, (sbx_bytes){(const char *)&fd, sizeof fd});
    }
}

struct mount *mounts_find(const struct mounts *mounts, const char *path)
{
    for (size_t i = 0; i < mounts->count; i++)
        if (equal(mounts->all[i].path, path))
            return &mounts->all[i];
    return NULL;
}

static bool add(struct mounts *mounts, const char *path)
{
    if (equal(path, "/") || mounts_find(mounts, path))
        return true;
    struct mount *all = reallocarray(mounts->all, mounts->count + 1, sizeof *all);
    char *copy = all ? strdup(path) : NULL;
    if (all)
        mounts->all = all;
    if (copy)
        all[mounts->count++] = (struct mount){.path = copy, .fd = -1, .counts_as_own = !*path};
    return copy != NULL;
}

static int by_path(const void *one, const void *other)
{
    return strcmp(((const struct mount *)one)->path, ((const struct mount *)other)->path);
}

/* An engine may leave a volume as an ordinary folder, which is then no mount. */
static void note_claims(struct mounts *mounts)
{
    const int *fds = (const void *)buffer_text(&claimed);
    for (size_t i = 0; i < buffer_size(&claimed) / sizeof *fds; i++) {
        struct path path = {""};
        ssize_t length = readlinkat(processes_folder(), path_of("self/fd/%d", fds[i]).text,
                                    path.text, sizeof path.text - 1);
        struct mount *mount = length > 0 ? mounts_find(mounts, path.text) : NULL;
        if (mount)
            mount->fd = fds[i];
    }
}

bool mounts_read(struct mounts *mounts, sbx_error *error)
{
    scoped_fd int fd = openat(processes_folder(), "self/mounts", O_RDONLY | O_CLOEXEC);
    FILE *table = fd < 0 ? NULL : fdopen(take_fd(&fd), "r");
    if (!table)
        return fail_errno(error, "cannot list the mounts");
    char line[5 * PATH_MAX];
    struct mntent entry;
    bool added = add(mounts, "");
    while (added && getmntent_r(table, &entry, line, sizeof line))
        added = add(mounts, entry.mnt_dir);
    fclose(table);
    if (!added)
        return fail_memory(error);
    qsort(mounts->all, mounts->count, sizeof *mounts->all, by_path);
    note_claims(mounts);
    return true;
}

void mounts_free(struct mounts *mounts)
{
    for (size_t i = 0; i < mounts->count; i++)
        free(mounts->all[i].path);
    free(mounts->all);
}

bool mounts_is_own(const struct mounts *mounts, const char *path)
{
    /* One engine mounts these and another writes them, anew for each sandbox. */
    static const char *const of_engine[] = {"/etc/hostname", "/etc/hosts", "/etc/resolv.conf"};
    for (size_t i = 0; i < COUNT(of_engine); i++)
        if (equal(path, of_engine[i]))
            return false;
    if (is_within(path, GUEST_FOLDER) && !is_within(path, GUEST_SPARE_HOME))
        return false;
    for (size_t i = mounts->count; i-- > 0;)
        if (is_within(path, mounts->all[i].path))
            return mounts->all[i].counts_as_own;
    return false;
}
