#include "engine/local/users.h"

#include "base/file.h"
#include "engine/local/buildah.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>

#define SECONDS_FOR_A_FOLDER 3600
#define SECONDS_TO_MEASURE 60

bool users_open(struct local *local, sbx_error *error)
{
    return geteuid() == 0 || (local->users = buildah_user_namespace(local, error)) >= 0;
}

bool users_enter(const struct local *local)
{
    return local->users < 0 || setns(local->users, CLONE_NEWUSER) == 0;
}

const char *users_prepare(const void *local)
{
    return users_enter(local) ? NULL : "cannot enter a user namespace";
}

struct call {
    const struct local *local;
    bool (*job)(const void *context);
    const void *context;
    pid_t host;
};

/* With no exec, it must itself let go of the host's descriptors, among which are locks. */
static const char *do_call(const void *context)
{
    const struct call *call = context;
    if (!users_enter(call->local) || prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 ||
        getppid() != call->host)
        _exit(ESRCH);
    closefrom(STDERR_FILENO + 1);
    _exit(call->job(call->context) ? 0 : errno ? errno : EIO);
}

bool users_call(const struct local *local, bool (*job)(const void *context), const void *context,
                sbx_error *error)
{
    const struct program program = {
        .argv = (const char *[]){"a process", NULL},
        .prepare = do_call,
        .context = &(struct call){local, job, context, getpid()},
    };
    sbx_loop *loop = local->engine.loop;
    int code;
    pid_t pid = program_start(&program, NULL, 0, error);
    if (pid < 0)
        return false;
    if (!program_await(loop, pid, SECONDS_FOR_A_FOLDER, &code, error)) {
        program_stop(loop, pid);
        return false;
    }
    if (code > 128)
        return fail(error, SBX_SYSTEM, "the process was ended by signal %d", code - 128);
    return code == 0 || fail(error, SBX_SYSTEM, "%s", strerror(code));
}

static bool run_on_folder(const struct local *local, const char *tool, const char *flags,
                          const char *path, sbx_error *error)
{
    const struct program program = {
        .argv = (const char *[]){tool, "-R", flags, "--", path, NULL},
        .env = (const char *[]){"LC_ALL=C", NULL},
        .timeout = SECONDS_FOR_A_FOLDER,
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

double users_measure_folder(const struct local *local, const char *path)
{
    const struct program program = {
        .argv = (const char *[]){"du", "-skx", "--", path, NULL},
        .timeout = SECONDS_TO_MEASURE,
        .prepare = users_prepare,
        .context = local,
    };
    scoped_result struct program_result result = {0};
    sbx_error unknown;
    program_run(local->engine.loop, &program, &result, &unknown);
    return buffer_size(&result.out) > 0 ? strtod(buffer_text(&result.out), NULL) * KIB : NAN;
}
