#include "guest/pids.h"

#include "guest/cgroup.h"
#include "guest/job.h"
#include "guest/processes.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#define NANOSECONDS_BETWEEN_WATCHES 10000000

static uint64_t most = UINT64_MAX; /* with the guest's own threads */
static atomic_uint_fast64_t overruns;

/* Held from a look until its kill, which so cannot hit a command that began in between. */
static pthread_mutex_t looking = PTHREAD_MUTEX_INITIALIZER;
static bool is_overrun;

static void look(void)
{
    if (cgroup_tasks() <= most)
        return;
    overruns += !is_overrun;
    is_overrun = true;
    kill(-1, SIGKILL);
}

static void *watch(void *unused)
{
    for (;;) {
        nanosleep(&(struct timespec){.tv_nsec = NANOSECONDS_BETWEEN_WATCHES}, NULL);
        pthread_mutex_lock(&looking);
        look();
        pthread_mutex_unlock(&looking);
    }
    return NULL;
}

static bool any(pid_t thread, void *unused)
{
    return true;
}

bool pids_watch_start(uint64_t limit)
{
    pthread_t watcher;
    if (pthread_create(&watcher, NULL, watch, NULL) != 0)
        return false;
    uint64_t own = 1 + processes_count_threads(1, any, NULL);
    /* Any other count is of a cgroup that is not the sandbox's alone. */
    if (cgroup_tasks() != own)
        return false;
    pthread_mutex_lock(&looking);
    most = own + limit;
    pthread_mutex_unlock(&looking);
    return true;
}

void pids_settle(void)
{
    if (most == UINT64_MAX)
        return;
    sbx_error error;
    pthread_mutex_lock(&looking);
    look();
    if (is_overrun && !processes_kill_all(&error))
        give_up("%s", error.message);
    is_overrun = false;
    pthread_mutex_unlock(&looking);
}

bool pids_are_used_up(void)
{
    return most != UINT64_MAX && cgroup_tasks() >= most;
}

uint64_t pids_overruns(void)
{
    return overruns;
}
