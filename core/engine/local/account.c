#include "engine/local/account.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>

#define scoped_stream __attribute__((cleanup(close_stream)))

static void close_stream(FILE **stream)
{
    if (*stream)
        fclose(*stream);
}

/* The image's links lead to its own files, and never to the host's. */
static FILE *open_in_image(const char *root, const char *path)
{
    scoped_fd int top = open(root, O_PATH | O_CLOEXEC);
    struct open_how how = {.flags = O_RDONLY | O_NONBLOCK | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    int fd = (int)syscall(SYS_openat2, top, path, &how, sizeof how);
    return fd < 0 ? NULL : fdopen(fd, "r");
}

static bool read_number(const char *word, unsigned *number)
{
    char *end;
    *number = (unsigned)strtoul(word, &end, 10);
    return *end == '\0';
}

static bool find_user(const char *root, const char *user, struct account *account)
{
    bool is_number = read_number(user, &account->uid);
    scoped_stream FILE *users = open_in_image(root, "/etc/passwd");
    for (const struct passwd *entry; users && (entry = fgetpwent(users));) {
        if (is_number ? entry->pw_uid == account->uid : equal(entry->pw_name, user)) {
            *account = (struct account){entry->pw_uid, entry->pw_gid, path_of("%s", entry->pw_dir)};
            return true;
        }
    }
    return is_number;
}

static bool find_group(const char *root, const char *group, unsigned *gid)
{
    if (read_number(group, gid))
        return true;
    scoped_stream FILE *groups = open_in_image(root, "/etc/group");
    /* By hand, since <grp.h> has a struct group of its own. */
    char line[4096];
    while (groups && fgets(line, sizeof line, groups)) {
        char *fields = line;
        if (equal(strsep(&fields, ":"), group) && strsep(&fields, ":") && fields)
            return read_number(strsep(&fields, ":"), gid);
    }
    return false;
}

bool account_find(const char *root, const char *user, struct account *account, sbx_error *error)
{
    *account = (struct account){.home = {"/"}};
    const char *group = strchr(user, ':');
    return (find_user(root, path_of("%.*s", (int)strcspn(user, ":"), user).text, account) &&
            (!group || find_group(root, group + 1, &account->gid))) ||
           fail(error, SBX_ENGINE, "the image has no user '%s'", user);
}
