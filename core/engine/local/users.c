#include "engine/local/users.h"

#include "base/file.h"
#include "engine/local/buildah.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>

#define SECONDS_TO_REMOVE 3600

/* All but the last. With a map like the machine's own, pam_loginuid would refuse cron and sshd. */
#define MOST_IDS (UINT32_MAX - 1)

bool users_open(struct local *local, sbx_error *error)
{
    return geteuid() == 0 || (local->users = buildah_user_namespace(local, error)) >= 0;
}

bool users_enter(const struct local *local)
{
    return local->users < 0 || setns(local->users, CLONE_NEWUSER) == 0;
}

/* Maps each id that we have to itself. */
static bool copy_map(pid_t pid, const char *file)
{
    scoped_buffer struct buffer ours = {0};
    scoped_buffer struct buffer theirs = {0};
    sbx_error in_errno;
    if (!file_read(path_of("/proc/self/%s", file).text, MIB, &ours, &in_errno))
        return false;
    for (char *rest = ours.memory; strchr(rest, '\n'); rest++) {
        unsigned long first = strtoul(rest, &rest, 10);
        (void)!strtoul(rest, &rest, 10);
        size_t count = smaller(strtoul(rest, &rest, 10), MOST_IDS);
        buffer_printf(&theirs, "%lu %lu %zu\n", first, first, count);
    }
    return path_write(path_of("/proc/%d/%s", pid, file).text, buffer_bytes(&theirs), &in_errno);
}

bool users_map(pid_t pid)
{
    return copy_map(pid, "uid_map") && copy_map(pid, "gid_map");
}

const char *users_prepare(const void *local)
{
    return users_enter(local) ? NULL : "cannot enter a user namespace";
}

static bool run_on_folder(const struct local *local, const char *tool, const char *flags,
                          const char *path, sbx_error *error)
{
    const struct program program = {
        .argv = (const char *[]){tool, "-R", flags, "--", path, NULL},
        .env = (const char *[]){"LC_ALL=C", NULL},
        .timeout = SECONDS_TO_REMOVE,
        .prepare = users_prepare,
        .context = local,
    };
    scoped_result struct program_result result = {0};
    loop_shield(local->engine.loop);
    bool ran = program_run(local->engine.loop, &program, &result, error);
    loop_unshield(local->engine.loop);
    return ran && (result.code == 0 ||
                   fail(error, SBX_LEFTOVERS, "the folder %s: %s", path, buffer_text(&result.err)));
}

/* An overlay locks its work folder, which stops a root who lacks CAP_DAC_OVERRIDE. */
bool users_remove_folder(const struct local *local, const char *path, sbx_error *error)
{
    return run_on_folder(local, "rm", "-f", path, error) ||
           (run_on_folder(local, "chmod", "u+rwx", path, &(sbx_error){0}) &&
            run_on_folder(local, "rm", "-f", path, error));
}
