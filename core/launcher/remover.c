#include "launcher/remover.h"

#include "base/path.h"
#include "wire/plan.h"

#include <fcntl.h>
#include <signal.h>

/* A larger folder gets a process of its own, so that it holds up no other. */
#define MOST_ENTRIES 200

/* An overlay locks its work folder, which stops a root who lacks CAP_DAC_OVERRIDE. */
#define REMOVE_ANY "rm -Rf -- \"$0\" || { chmod -R u+rwx -- \"$0\"; rm -Rf -- \"$0\"; }"

/* No process is left that could change the folder meanwhile. */
static bool remove_small(int parent, const char *name, int *entries)
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    scoped_listing DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    for (const char *inner; (inner = listing_next(listing));)
        if (++*entries > MOST_ENTRIES ||
            (unlinkat(fd, inner, 0) != 0 && !remove_small(fd, inner, entries)))
            return false;
    return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

static void remove_folder(const char *name)
{
    if (remove_small(AT_FDCWD, name, &(int){0}) || fork() != 0)
        return;
    close(HELPER_CHANNEL);
    signal(SIGCHLD, SIG_DFL);
    execl("/bin/sh", "sh", "-c", REMOVE_ANY, name, NULL);
    _exit(1);
}

void remover_serve(void)
{
    struct buffer names = {0};
    size_t searched = 0;
    signal(SIGCHLD, SIG_IGN);
    if (write(HELPER_CHANNEL, "\n", 1) != 1)
        _exit(1);
    while (buffer_read(&names, HELPER_CHANNEL, 4 * KIB) > 0)
        for (sbx_bytes name; buffer_take_line(&names, &searched, &name);)
            remove_folder(path_of("%.*s", (int)name.size, name.data).text);
    _exit(0);
}
