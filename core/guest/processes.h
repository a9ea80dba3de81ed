/*
 * The sandbox's other processes, and which command each descends from.
 *
 * A command's first process gets a mark: a hard RLIMIT_LOCKS of its own. Linux ignores that limit,
 * yet hands it down through fork, exec and setsid, and lets nobody here raise it, not even root. So
 * descendants are known with no supervising process that would cost a fork, use up a pid, or could
 * be killed.
 */
#pragma once

#include "base/buffer.h"

#include <sys/types.h>

typedef uint64_t mark;

/* A command's processes. Its tree is the first and those that a chain of parents ties to it. */
struct family {
    pid_t first; /* the listener below sets it to 0 once it is reaped */
    mark mark;
};

mark mark_new(void);

/* For the new process, between fork and exec. False with errno set. */
bool mark_self(mark own);

/* `on_exit` hears of every child that is reaped, by whichever function below. */
void processes_init(void (*on_exit)(pid_t pid, int status));

/* A descriptor for /proc, which works whatever commands do to the folders on the way there. */
int processes_folder(void);

/* Reaps the children that have ended. False if none is left. */
bool processes_reap(void);

void processes_signal(const struct family *family, int signal);

/* With SIGSTOP and SIGKILL, it waits some seconds at most to see the effect. */
void processes_signal_tree(const struct family *family, int signal);

/* These return once they have seen the effect, or fail after some seconds. None of them forks. */
bool processes_kill(const struct family *family, sbx_error *error);
bool processes_kill_all(sbx_error *error);
bool processes_pause(sbx_error *error);

void processes_resume(void);

/* A pause after which only those go on that were not stopped already, as `stopped` remembers. */
bool processes_hold(struct buffer *stopped, sbx_error *error);
void processes_release(const struct buffer *stopped);

/* Calls `visit` with each process but the guest, and returns how often that was true. */
size_t processes_count(bool (*visit)(pid_t pid, void *context), void *context);

/* Likewise with each thread of one process, but for the guest's first. */
size_t processes_count_threads(pid_t pid, bool (*visit)(pid_t thread, void *context),
                               void *context);
