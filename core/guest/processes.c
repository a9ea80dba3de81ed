#include "guest/processes.h"

#include "base/file.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define SECONDS_TO_SETTLE 20

/* A parent in vfork sleeps in state D for as long as its child is stopped. */
#define SECONDS_FOR_DISK_SLEEP 0.25

/* Marks count down. A process can only lower its own, and so cannot pass for an older command. */
static mark newest = (mark)1 << 48;

static void (*exit_listener)(pid_t pid, int status);

mark mark_new(void)
{
    return --newest;
}

bool mark_self(mark own)
{
    return setrlimit(RLIMIT_LOCKS, &(struct rlimit){own, own}) == 0;
}

void processes_init(void (*on_exit)(pid_t pid, int status))
{
    exit_listener = on_exit;
}

bool processes_reap(void)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0)
        exit_listener(pid, status);
    return pid == 0;
}

static size_t count_in(const char *folder, bool (*visit)(pid_t, void *), void *context)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return 0;
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        count += pid > 1 && visit(pid, context);
    }
    closedir(listing);
    return count;
}

size_t processes_count(bool (*visit)(pid_t pid, void *context), void *context)
{
    return count_in("/proc", visit, context);
}

size_t processes_count_threads(pid_t pid, bool (*visit)(pid_t thread, void *context), void *context)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    return count_in(path, visit, context);
}

static bool give_time(double started, const char *wanted, sbx_error *error)
{
    if (now() - started > SECONDS_TO_SETTLE)
        return fail(error, SBX_TIMEOUT, "processes have not %s after %d seconds", wanted,
                    SECONDS_TO_SETTLE);
    nanosleep(&(struct timespec){.tv_nsec = 500000}, NULL);
    return true;
}

/* Killing */

struct delivery {
    mark marked;
    int signal;
};

static bool signal_if_marked(pid_t pid, void *context)
{
    const struct delivery *delivery = context;
    struct rlimit limit;
    if (prlimit(pid, RLIMIT_LOCKS, NULL, &limit) != 0)
        return false;
    /* A mark that was never given out is an attempt to hide. */
    if (limit.rlim_max != delivery->marked && limit.rlim_max >= newest)
        return false;
    /* A signal to a group cannot be outrun by forking, and no group spans two commands. */
    pid_t group = getpgid(pid);
    bool whole_group = delivery->signal == SIGKILL && limit.rlim_max >= newest && group > 1;
    kill(whole_group ? -group : pid, delivery->signal);
    return true;
}

void processes_signal(mark marked, int signal)
{
    processes_count(signal_if_marked, &(struct delivery){marked, signal});
}

bool processes_kill(mark marked, sbx_error *error)
{
    double started = now();
    while (processes_count(signal_if_marked, &(struct delivery){marked, SIGKILL}) > 0) {
        if (!give_time(started, "died", error))
            return false;
        processes_reap();
    }
    return true;
}

bool processes_kill_all(sbx_error *error)
{
    double started = now();
    for (kill(-1, SIGKILL); processes_reap(); kill(-1, SIGKILL))
        if (!give_time(started, "died", error))
            return false;
    return true;
}

/* Pausing */

struct inspection {
    const char *still_states;
    struct buffer scratch;
};

static bool thread_moves(pid_t thread, void *context)
{
    struct inspection *inspection = context;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/stat", thread, thread);
    const char *state = proc_stat_field(path, 3, &inspection->scratch);
    return state && !strchr(inspection->still_states, *state);
}

static bool process_moves(pid_t pid, void *context)
{
    return processes_count_threads(pid, thread_moves, context) > 0;
}

bool processes_pause(sbx_error *error)
{
    struct inspection inspection = {0};
    double started = now();
    size_t moving;
    do {
        kill(-1, SIGSTOP);
        inspection.still_states = now() - started < SECONDS_FOR_DISK_SLEEP ? "TtZX" : "TtZXD";
        moving = processes_count(process_moves, &inspection);
    } while (moving > 0 && give_time(started, "stopped", error));
    buffer_free(&inspection.scratch);
    return moving == 0;
}

void processes_resume(void)
{
    kill(-1, SIGCONT);
}
