#include "guest/processes.h"

#include "guest/privileges.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define SECONDS_TO_SETTLE 20

/* A parent in vfork sleeps in state D for as long as its child is stopped. */
#define SECONDS_FOR_DISK_SLEEP 0.25

/* After this, a process that was killed and is still there may be held by another. */
#define SECONDS_TO_BE_REAPED 0.25

/* Marks count down. A process can only lower its own, and so cannot pass for an older command. */
static mark newest = (mark)1 << 48;

static void (*exit_listener)(pid_t pid, int status);
static int proc = -1;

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
    proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int processes_folder(void)
{
    /* Root owns it, and may have locked it. */
    if (!privileges_are_kept())
        fchmod(proc, 0555);
    return proc;
}

bool processes_reap(void)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0)
        exit_listener(pid, status);
    return pid == 0;
}

/* Looking */

static size_t count_in(const char *folder, bool (*visit)(pid_t, void *), void *context)
{
    privileges_raise();
    int fd = openat(processes_folder(), folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    size_t count = 0;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        count += pid > 1 && visit(pid, context);
    }
    if (listing)
        closedir(listing);
    else
        close_fd(&fd);
    privileges_lower();
    return count;
}

size_t processes_count(bool (*visit)(pid_t pid, void *context), void *context)
{
    return count_in(".", visit, context);
}

size_t processes_count_threads(pid_t pid, bool (*visit)(pid_t thread, void *context), void *context)
{
    char path[32];
    snprintf(path, sizeof path, "%d/task", pid);
    return count_in(path, visit, context);
}

/* What follows the label in a thread's file, or "". It lasts until the next call. */
static const char *read_field(pid_t thread, const char *file, const char *label)
{
    static char text[2 * KIB];
    char path[64];
    snprintf(path, sizeof path, "%d/task/%d/%s", thread, thread, file);
    scoped_fd int fd = openat(proc, path, O_RDONLY | O_CLOEXEC);
    ssize_t size = read(fd, text, sizeof text - 1);
    text[size > 0 ? size : 0] = '\0';
    const char *found = strstr(text, label);
    return found ? found + strlen(label) : "";
}

static pid_t read_relative(pid_t thread, const char *label)
{
    return (pid_t)strtol(read_field(thread, "status", label), NULL, 10);
}

static pid_t parent_of(pid_t thread)
{
    return read_relative(thread, "\nPPid:");
}

/* A thread that is gone counts as dead. */
static char state_of(pid_t thread)
{
    const char *state = read_field(thread, "status", "\nState:\t");
    return (char)(*state ? *state : 'X');
}

/* Only /proc shows another user's limits, though more slowly. False if the process is gone. */
static bool read_mark(pid_t pid, mark *own)
{
    struct rlimit limit;
    if (prlimit(pid, RLIMIT_LOCKS, NULL, &limit) == 0) {
        *own = limit.rlim_max;
        return true;
    }
    char *hard, *end;
    (void)!strtoull(read_field(pid, "limits", "\nMax file locks"), &hard, 10);
    *own = strtoull(hard, &end, 10);
    return end != hard;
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

/* A dead thread stays until its tracer and its parent have waited for it. */
static bool kill_holders(pid_t thread, void *unused)
{
    const pid_t holders[] = {read_relative(thread, "\nTracerPid:"), parent_of(thread)};
    for (size_t i = 0; i < COUNT(holders); i++)
        if (holders[i] > 1 && strchr("Zt", state_of(thread)))
            kill(holders[i], SIGKILL);
    return true;
}

static void release_if_held(pid_t killed, double since)
{
    if (now() - since > SECONDS_TO_BE_REAPED)
        processes_count_threads(killed, kill_holders, NULL);
}

struct delivery {
    const struct family *family;
    int signal;
    double started;
};

static bool signal_if_related(pid_t pid, void *context)
{
    const struct delivery *delivery = context;
    /* The first may be too new to carry its mark. One that was never given out is a disguise. */
    mark own = 0;
    if (pid != delivery->family->first &&
        (!read_mark(pid, &own) || (own != delivery->family->mark && own >= newest)))
        return false;
    /* A signal to a group cannot be outrun by forking, and no group spans two commands. */
    pid_t group = getpgid(pid);
    bool whole_group = delivery->signal == SIGKILL && own >= newest && group > 1;
    kill(whole_group ? -group : pid, delivery->signal);
    if (delivery->signal == SIGKILL)
        release_if_held(pid, delivery->started);
    return true;
}

void processes_signal(const struct family *family, int signal)
{
    processes_count(signal_if_related, &(struct delivery){family, signal, now()});
}

bool processes_kill(const struct family *family, sbx_error *error)
{
    struct delivery delivery = {family, SIGKILL, now()};
    while (processes_count(signal_if_related, &delivery) > 0 || family->first > 0) {
        if (!give_time(delivery.started, "died", error))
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

static bool thread_moves(pid_t thread, void *started)
{
    bool is_early = now() - *(double *)started < SECONDS_FOR_DISK_SLEEP;
    return !strchr(is_early ? "TtZX" : "TtZXD", state_of(thread));
}

static bool process_moves(pid_t pid, void *started)
{
    return processes_count_threads(pid, thread_moves, started) > 0;
}

bool processes_pause(sbx_error *error)
{
    double started = now();
    for (kill(-1, SIGSTOP); processes_count(process_moves, &started) > 0; kill(-1, SIGSTOP))
        if (!give_time(started, "stopped", error))
            return false;
    return true;
}

void processes_resume(void)
{
    kill(-1, SIGCONT);
}

static bool note_if_stopped(pid_t pid, void *stopped)
{
    const unsigned long long pending = strtoull(read_field(pid, "status", "\nShdPnd:"), NULL, 16);
    if (pending & 1u << (SIGSTOP - 1) || state_of(pid) == 'T')
        buffer_append(stopped, (sbx_bytes){(const char *)&pid, sizeof pid});
    return true;
}

bool processes_hold(struct buffer *stopped, sbx_error *error)
{
    processes_count(note_if_stopped, stopped);
    return processes_pause(error);
}

static bool resume_unless_stopped(pid_t pid, void *stopped)
{
    const pid_t *pids = (const void *)buffer_text(stopped);
    for (size_t i = 0; i < buffer_size(stopped) / sizeof *pids; i++)
        if (pids[i] == pid)
            return false;
    return kill(pid, SIGCONT) == 0;
}

void processes_release(const struct buffer *stopped)
{
    /* All at once, a shell cannot wake before its job and find that stopped. */
    if (buffer_size(stopped) == 0)
        processes_resume();
    else
        processes_count(resume_unless_stopped, (void *)stopped);
}

/* One command's tree */

struct member {
    pid_t pid;
    pid_t parent;
};

struct tree {
    struct buffer listing;
    struct member *members; /* parents before their children */
    size_t count;
};

static bool add_member(pid_t pid, void *listing)
{
    const struct member member = {pid, parent_of(pid)};
    buffer_append(listing, (sbx_bytes){(const char *)&member, sizeof member});
    return true;
}

/* Lists every process, and moves those of the tree to the front. */
static void find_tree(struct tree *tree, pid_t first)
{
    buffer_clear(&tree->listing);
    buffer_append(&tree->listing,
                  (sbx_bytes){(const char *)&(struct member){first, 1}, sizeof(struct member)});
    processes_count(add_member, &tree->listing);
    size_t total = buffer_size(&tree->listing) / sizeof(struct member);
    struct member *members = tree->members = (void *)tree->listing.memory;
    tree->count = smaller(total, 1);
    for (size_t parent = 0; parent < tree->count; parent++) {
        for (size_t other = tree->count; other < total; other++) {
            const struct member child = members[other];
            if (child.parent != members[parent].pid)
                continue;
            members[other] = members[tree->count];
            members[tree->count++] = child;
        }
    }
}

/* It is done when a fresh list finds all of them still, since until then any may fork. */
static void stop_tree(struct tree *tree, pid_t first)
{
    sbx_error goes_on_regardless;
    double started = now();
    size_t still_before = 0;
    do {
        find_tree(tree, first);
        size_t still = 0;
        for (size_t i = 0; i < tree->count; i++) {
            kill(tree->members[i].pid, SIGSTOP);
            still += !process_moves(tree->members[i].pid, &started);
        }
        if (still == tree->count && still == still_before)
            return;
        still_before = still;
    } while (give_time(started, "stopped", &goes_on_regardless));
}

static void await_deaths(const struct tree *tree)
{
    sbx_error goes_on_regardless;
    double started = now();
    for (size_t i = 0; i < tree->count; i++) {
        pid_t pid = tree->members[i].pid;
        while (processes_reap() && kill(pid, 0) == 0 &&
               give_time(started, "died", &goes_on_regardless))
            release_if_held(pid, started);
    }
}

void processes_signal_tree(const struct family *family, int signal)
{
    if (family->first <= 0)
        return;
    struct tree tree = {0};
    /* A process that forked as it was killed would leave a child that passes for a daemon. */
    if (signal == SIGSTOP || signal == SIGKILL)
        stop_tree(&tree, family->first);
    else
        find_tree(&tree, family->first);
    /* Children first: Linux hangs up a group, daemons and all, that is orphaned while stopped. */
    for (size_t i = tree.count; i-- > 0;)
        kill(tree.members[i].pid, signal);
    if (signal == SIGKILL)
        await_deaths(&tree);
    buffer_free(&tree.listing);
}
