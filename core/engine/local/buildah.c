#include "engine/local/buildah.h"

#include "base/cache.h"
#include "base/digest.h"
#include "base/file.h"
#include "engine/images.h"

#include <event2/event.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/socket.h>

#define SECONDS_TO_UNSHARE 60
#define LOCK_NAME "the local engine's storage"

/* Each call has mounts of its own, and so its own record of them in its run root. */
#define STORAGE "--root \"$SBX_STORE/storage\" --runroot \"$TMPDIR/run\" --storage-driver overlay"

/* buildah refuses to work if DOCKER_CONFIG names a folder that has no logins in it. */
static const char launcher[] =
    "[ -e \"$DOCKER_CONFIG/config.json\" ] || unset DOCKER_CONFIG\n"
    "command -v buildah >/dev/null || exit 127\n"
    "set -- unshare --pid --mount-proc --kill-child sh -ec \"$0\" sh \"$@\"\n"
    "[ \"$(id -u)\" = 0 ] && exec \"$@\"\n"
    "exec buildah " STORAGE " unshare -- setpriv --pdeathsig KILL \"$@\"";

static const char prologue[] = "buildah() { command buildah " STORAGE " \"$@\"; }\n"
                               "trap 'exit 143' TERM\n";

/* A folder that stays marks the storage as untidy. */
static const char epilogue[] = "\nrm -rf \"$TMPDIR\" || true";

static bool run_script(struct local *local, const char *script, const struct program *given,
                       struct program_result *result, sbx_error *error)
{
    struct path work = path_of("%s/work/%.8s", local->store.text, random_uuid().text);
    struct path settings[] = {path_of("SBX_STORE=%s", local->store.text),
                              path_of("TMPDIR=%s", work.text)};
    scoped_buffer struct buffer whole = {0};
    scoped_buffer struct buffer argv = {0};
    scoped_buffer struct buffer env = {0};
    buffer_printf(&whole, "%s%s%s", prologue, script, epilogue);
    add_words(&argv, (const char *[]){"sh", "-c", launcher, buffer_text(&whole), NULL});
    add_words(&argv, given->argv);
    add_words(&env, given->env);
    add_words(&env, (const char *[]){settings[0].text, settings[1].text, NULL});

    const struct program program = {
        .argv = finish_words(&argv),
        .env = finish_words(&env),
        .cwd = work.text,
        .input = given->input,
        .timeout = IMAGE_TIMEOUT,
        .fate = FATE_KILLED,
    };
    return buffer_check(&whole, error) && buffer_check(&argv, error) && buffer_check(&env, error) &&
           make_folders(work.text, error) &&
           program_run(local->engine.loop, &program, result, error);
}

bool buildah_run(struct local *local, const char *script, const struct program *given,
                 struct program_result *result, sbx_error *error)
{
    scoped_fd int running = lock_open(LOCK_NAME, error);
    if (running < 0 || !lock_take(local->engine.loop, running, LOCK_SH, error) ||
        !run_script(local, script, given, result, error))
        return false;
    return result->code != 127 || buffer_size(&result->err) > 0 ||
           fail(error, SBX_NO_ENGINE, "the local engine makes its images with buildah; install it");
}

int buildah_user_namespace(struct local *local, sbx_error *error)
{
    static const char script[] = "exec buildah " STORAGE " unshare -- sh -c 'echo $$; read -r _'";
    struct path settings[] = {path_of("SBX_STORE=%s", local->store.text),
                              path_of("TMPDIR=%s", local->run_folder.text)};
    const struct program program = {
        .argv = (const char *[]){"sh", "-c", script, NULL},
        .env = (const char *[]){settings[0].text, settings[1].text, NULL},
    };
    sbx_loop *loop = local->engine.loop;
    scoped_fd int complaints = file_in_memory(bytes_of(""));
    scoped_pair int talk[2] = {-1, -1};
    if (complaints < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, talk) != 0) {
        error_set_errno(error, "cannot start buildah");
        return -1;
    }
    pid_t pid = program_start(&program, (int[]){talk[1], talk[1], complaints}, 3, error);
    close_fd(&talk[1]);
    if (pid < 0)
        return -1;

    int users = -1;
    char said[1000] = "";
    if (loop_wait_fd(loop, talk[0], EV_READ, now() + SECONDS_TO_UNSHARE, error)) {
        (void)!read(talk[0], said, sizeof said - 1);
        struct path path = path_of("/proc/%ld/ns/user", strtol(said, NULL, 10));
        users = open(path.text, O_RDONLY | O_CLOEXEC);
        (void)!pread(complaints, said, sizeof said - 1, 0);
        error_set(error, SBX_NO_ENGINE, "buildah cannot make a user namespace: %s", said);
    }
    close_fd(&talk[0]);
    if (!program_await(loop, pid, SECONDS_TO_UNSHARE, &(int){0}, &(sbx_error){0}))
        program_stop(loop, pid);
    return users;
}

bool buildah_is_running(void)
{
    return lock_is_held(LOCK_NAME);
}

void buildah_tidy(struct local *local)
{
    static const char script[] =
        "buildah rm --all; buildah rmi --prune; rm -rf \"$SBX_STORE\"/work/*";
    sbx_error tried_again_later;
    scoped_listing DIR *work = opendir(path_of("%s/work", local->store.text).text);
    scoped_fd int alone = listing_next(work) ? lock_open(LOCK_NAME, &tried_again_later) : -1;
    scoped_result struct program_result result = {0};
    if (alone >= 0 && flock(alone, LOCK_EX | LOCK_NB) == 0)
        run_script(local, script, &(struct program){0}, &result, &tried_again_later);
}
