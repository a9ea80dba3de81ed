/*
 * One thread, one event loop, many fibers.
 *
 * A wait inside a fiber suspends that fiber. A wait on the thread's own stack runs the loop and
 * the fibers until it is over. So the same blocking code serves both, and reads top to bottom.
 * Event callbacks only ever mark fibers as ready: no fiber runs inside libevent or libcurl.
 */
#pragma once

#include "base/error.h"

#include <math.h>
#include <sys/queue.h>

struct event_base;

struct event_base *loop_events(sbx_loop *loop);
bool loop_in_fiber(const sbx_loop *loop);

/* Cancels the code on the thread's own stack when `fd` becomes readable. */
bool loop_interrupt_on(sbx_loop *loop, int fd, sbx_error *error);
bool loop_is_interrupted(const sbx_loop *loop);

/* One stretch of a fiber's running, from a wait to the next. */
struct turn {
    unsigned long number;
    void *tag; /* the fiber's, or NULL */
};

/* May be called from a signal handler. */
struct turn loop_turn(const sbx_loop *loop);
void loop_tag_self(sbx_loop *loop, void *tag);
void loop_cancel_self(sbx_loop *loop);

/*
 * Attentive time is now() less the time in which the thread was too busy to look for events. A
 * peer that needs our answers to get on has its deadline on this clock.
 */
double loop_attentive_time(const sbx_loop *loop);
double loop_time_busy(const sbx_loop *loop);

/* Waiting. These fail with SBX_TIMEOUT at the deadline, and with SBX_CANCELLED. */

/* Whoever waits on one checks afterwards whether what it wanted has come. Zeroed is ready. */
struct condition {
    LIST_HEAD(, waiter) waiters;
};

bool condition_wait(sbx_loop *loop, struct condition *condition, double deadline, sbx_error *error);
void condition_signal(struct condition *condition);

/* Lets one fiber at a time through a stretch of code that waits. Zeroed is unlocked. */
struct mutex {
    bool locked;
    struct condition unlocked;
};

bool mutex_lock(sbx_loop *loop, struct mutex *mutex, sbx_error *error);
void mutex_unlock(struct mutex *mutex);

/* `events` is EV_READ or EV_WRITE. */
bool loop_wait_fd(sbx_loop *loop, int fd, short events, double deadline, sbx_error *error);

/* Sleeping for 0 seconds gives every other fiber a turn. */
bool loop_sleep(sbx_loop *loop, double seconds, sbx_error *error);

/* Every wait of a cancelled fiber fails, except between these two. They are for cleaning up. */
void loop_shield(sbx_loop *loop);
void loop_unshield(sbx_loop *loop);

/* Fibers. Each belongs to a group, whose owner stops it or waits for it before going away. */

struct group {
    sbx_loop *loop;
    LIST_HEAD(, fiber) fibers;
    struct condition shrunk;
};

static inline bool group_is_empty(const struct group *group)
{
    return LIST_EMPTY(&group->fibers);
}

bool group_start(struct group *group, void (*run)(void *), void *argument, sbx_error *error);
void group_cancel(struct group *group);
bool group_wait(struct group *group, sbx_error *error);

/* Cancels the fibers and waits for them, even if the caller is cancelled itself. */
void group_stop(struct group *group);
