/*
 * The sandbox's other processes, and which command each descends from.
 *
 * A command's first process gets a mark: a hard RLIMIT_LOCKS of its own. Linux ignores that limit,
 * yet hands it down through fork, exec and setsid, and lets nobody here raise it. So descendants
 * are known with no supervising process that would cost a fork, use up a pid, or could be killed.
 */
#pragma once

#include "base/error.h"

#include <sys/types.h>

typedef uint64_t mark;

mark mark_new(void);

/* For the new process, between fork and exec. False with errno set. */
bool mark_self(mark own);

/* `on_exit` hears of every child that is reaped, by whichever function below. */
void processes_init(void (*on_exit)(pid_t pid, int status));

/* Reaps the children that have ended. False if none is left. */
bool processes_reap(void);

void processes_signal(mark marked, int signal);

/* These return once they have seen the effect, or fail after some seconds. None of them forks. */
bool processes_kill(mark marked, sbx_error *error);
bool processes_kill_all(sbx_error *error);
bool processes_pause(sbx_error *error);

void processes_resume(void);

/* Calls `visit` with each process but the guest, and returns how often that was true. */
size_t processes_count(bool (*visit)(pid_t pid, void *context), void *context);

/* Likewise with each thread of one process, but for the guest's first. */
size_t processes_count_threads(pid_t pid, bool (*visit)(pid_t thread, void *context),
                               void *context);
