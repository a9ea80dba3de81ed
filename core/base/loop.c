#include "base/loop.h"

#include "base/clock.h"
#include "base/stack.h"

#include <event2/event.h>
#include <stdlib.h>

/* What runs between two looks for events counts as attention up to this, and as busy beyond. */
#define SECONDS_UNTIL_BUSY 0.005

struct fiber {
    sbx_loop *loop;
    struct group *group;
    void (*run)(void *);
    void *argument;
    void *tag;
    struct stack stack;
    struct event *timer;
    unsigned shields;
    bool ready;
    bool cancelled;
    bool finished;
    TAILQ_ENTRY(fiber) in_ready;
    LIST_ENTRY(fiber) in_group;
};

struct waiter {
    struct fiber *fiber;
    bool signalled;
    LIST_ENTRY(waiter) link;
};

struct sbx_loop {
    struct event_base *events;
    struct event *interruption;
    struct fiber root; /* the thread's own stack, which also runs the scheduler */
    struct fiber *current;
    unsigned long turns;
    struct clock_watch *clock_watch;
    double looked_at; /* for events, last */
    double time_busy; /* until then */
    TAILQ_HEAD(fiber_queue, fiber) ready;
};

/* Scheduling */

static void make_ready(struct fiber *fiber)
{
    if (fiber->ready)
        return;
    fiber->ready = true;
    if (fiber != &fiber->loop->root)
        TAILQ_INSERT_TAIL(&fiber->loop->ready, fiber, in_ready);
}

static void cancel(struct fiber *fiber)
{
    fiber->cancelled = true;
    if (fiber != fiber->loop->current || fiber == &fiber->loop->root)
        make_ready(fiber);
}

static void on_timer(evutil_socket_t fd, short events, void *fiber)
{
    make_ready(fiber);
}

static void retire(struct fiber *fiber)
{
    LIST_REMOVE(fiber, in_group);
    condition_signal(&fiber->group->shrunk);
    event_free(fiber->timer);
    stack_free(&fiber->stack);
    free(fiber);
}

/* Fibers that become ready meanwhile wait for the next round, so that events are not starved. */
static void run_ready_fibers(sbx_loop *loop)
{
    struct fiber_queue round = TAILQ_HEAD_INITIALIZER(round);
    TAILQ_CONCAT(&round, &loop->ready, in_ready);
    for (struct fiber *fiber = TAILQ_FIRST(&round), *next; fiber; fiber = next) {
        next = TAILQ_NEXT(fiber, in_ready);
        fiber->ready = false;
        loop->current = fiber;
        loop->turns++;
        stack_switch(&loop->root.stack, &fiber->stack);
        loop->current = &loop->root;
        if (fiber->finished)
            retire(fiber);
    }
}

static double time_busy_until(const sbx_loop *loop, double time)
{
    return loop->time_busy + fmax(time - loop->looked_at - SECONDS_UNTIL_BUSY, 0);
}

double loop_attentive_time(const sbx_loop *loop)
{
    double time = now();
    return time - time_busy_until(loop, time);
}

double loop_time_busy(const sbx_loop *loop)
{
    return time_busy_until(loop, now());
}

static void suspend(sbx_loop *loop)
{
    loop->turns++;
    if (loop_in_fiber(loop)) {
        stack_switch(&loop->current->stack, &loop->root.stack);
        return;
    }
    loop->root.ready = false;
    while (!loop->root.ready) {
        bool idle = TAILQ_EMPTY(&loop->ready);
        loop->time_busy = loop_time_busy(loop);
        event_base_loop(loop->events, EVLOOP_ONCE | (idle ? 0 : EVLOOP_NONBLOCK));
        loop->looked_at = now();
        run_ready_fibers(loop);
    }
}

/* Waiting */

static bool wait_until(sbx_loop *loop, const bool *done, double deadline, sbx_error *error)
{
    struct fiber *self = loop->current;
    for (bool waited = false;; waited = true) {
        if (self->cancelled && self->shields == 0)
            return fail(error, SBX_CANCELLED, "interrupted");
        if (*done)
            return true;
        double left = fmax(deadline - now(), 0);
        if (waited && left == 0)
            return fail(error, SBX_TIMEOUT, "timed out");
        long microseconds = (long)ceil(fmin(left, 3600) * 1e6);
        evtimer_add(self->timer,
                    (&(struct timeval){microseconds / 1000000, microseconds % 1000000}));
        suspend(loop);
        evtimer_del(self->timer);
    }
}

bool condition_wait(sbx_loop *loop, struct condition *condition, double deadline, sbx_error *error)
{
    struct waiter waiter = {.fiber = loop->current};
    LIST_INSERT_HEAD(&condition->waiters, &waiter, link);
    bool signalled = wait_until(loop, &waiter.signalled, deadline, error);
    if (!waiter.signalled)
        LIST_REMOVE(&waiter, link);
    return signalled;
}

void condition_signal(struct condition *condition)
{
    struct waiter *waiter;
    LIST_FOREACH (waiter, &condition->waiters, link) {
        waiter->signalled = true;
        make_ready(waiter->fiber);
    }
    LIST_INIT(&condition->waiters);
}

bool mutex_lock(sbx_loop *loop, struct mutex *mutex, sbx_error *error)
{
    while (mutex->locked)
        if (!condition_wait(loop, &mutex->unlocked, INFINITY, error))
            return false;
    mutex->locked = true;
    return true;
}

void mutex_unlock(struct mutex *mutex)
{
    mutex->locked = false;
    condition_signal(&mutex->unlocked);
}

static void on_fd(evutil_socket_t fd, short events, void *condition)
{
    condition_signal(condition);
}

bool loop_wait_fd(sbx_loop *loop, int fd, short events, double deadline, sbx_error *error)
{
    struct condition ready = {0};
    struct event *event = event_new(loop->events, fd, events, on_fd, &ready);
    if (!event)
        return fail_memory(error);
    bool ok = event_add(event, NULL) == 0 ? condition_wait(loop, &ready, deadline, error)
                                          : fail_errno(error, "cannot watch a descriptor");
    event_free(event);
    return ok;
}

bool loop_sleep(sbx_loop *loop, double seconds, sbx_error *error)
{
    const bool never = false;
    return wait_until(loop, &never, now() + seconds, error) || error->code == SBX_TIMEOUT;
}

void loop_shield(sbx_loop *loop)
{
    loop->current->shields++;
}

void loop_unshield(sbx_loop *loop)
{
    loop->current->shields--;
}

/* Groups */

static void run_fiber(void *argument)
{
    struct fiber *fiber = argument;
    fiber->run(fiber->argument);
    fiber->finished = true;
    stack_leave(&fiber->stack, &fiber->loop->root.stack);
}

bool group_start(struct group *group, void (*run)(void *), void *argument, sbx_error *error)
{
    struct fiber *fiber = allocate(sizeof *fiber, error);
    if (!fiber)
        return false;
    *fiber = (struct fiber){.loop = group->loop, .group = group, .run = run, .argument = argument};
    fiber->timer = evtimer_new(group->loop->events, on_timer, fiber);
    if (!(fiber->timer ? stack_init(&fiber->stack, run_fiber, fiber, error) : fail_memory(error))) {
        if (fiber->timer)
            event_free(fiber->timer);
        free(fiber);
        return false;
    }
    LIST_INSERT_HEAD(&group->fibers, fiber, in_group);
    make_ready(fiber);
    return true;
}

void group_cancel(struct group *group)
{
    struct fiber *fiber;
    LIST_FOREACH (fiber, &group->fibers, in_group)
        cancel(fiber);
}

bool group_wait(struct group *group, sbx_error *error)
{
    while (!group_is_empty(group))
        if (!condition_wait(group->loop, &group->shrunk, INFINITY, error))
            return false;
    return true;
}

void group_stop(struct group *group)
{
    sbx_error impossible;
    group_cancel(group);
    loop_shield(group->loop);
    group_wait(group, &impossible);
    loop_unshield(group->loop);
}

/* The loop itself */

static struct event_base *new_event_base(void)
{
    struct event_config *config = event_config_new();
    if (!config)
        return NULL;
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_NO_CACHE_TIME |
                                      EVENT_BASE_FLAG_PRECISE_TIMER);
    struct event_base *events = event_base_new_with_config(config);
    event_config_free(config);
    return events;
}

sbx_loop *sbx_loop_new(sbx_error *error)
{
    sbx_loop *loop = allocate(sizeof *loop, error);
    if (!loop)
        return NULL;
    TAILQ_INIT(&loop->ready);
    loop->root.loop = loop;
    loop->current = &loop->root;
    loop->events = new_event_base();
    loop->root.timer = loop->events ? evtimer_new(loop->events, on_timer, &loop->root) : NULL;
    loop->looked_at = now();
    if (loop->root.timer)
        loop->clock_watch = clock_watch_start(error);
    else
        error_set_errno(error, "cannot make an event loop");
    if (loop->clock_watch)
        return loop;
    sbx_loop_free(loop);
    return NULL;
}

void sbx_loop_free(sbx_loop *loop)
{
    if (!loop)
        return;
    if (loop->interruption)
        event_free(loop->interruption);
    if (loop->root.timer)
        event_free(loop->root.timer);
    if (loop->events)
        event_base_free(loop->events);
    clock_watch_stop(loop->clock_watch);
    free(loop);
}

struct event_base *loop_events(sbx_loop *loop)
{
    return loop->events;
}

bool loop_in_fiber(const sbx_loop *loop)
{
    return loop->current != &loop->root;
}

struct turn loop_turn(const sbx_loop *loop)
{
    return (struct turn){loop->turns, loop->current->tag};
}

void loop_tag_self(sbx_loop *loop, void *tag)
{
    loop->current->tag = tag;
}

void loop_cancel_self(sbx_loop *loop)
{
    cancel(loop->current);
}

static void on_interruption(evutil_socket_t fd, short events, void *root)
{
    cancel(root);
}

bool loop_interrupt_on(sbx_loop *loop, int fd, sbx_error *error)
{
    loop->interruption = event_new(loop->events, fd, EV_READ, on_interruption, &loop->root);
    return (loop->interruption && event_add(loop->interruption, NULL) == 0) ||
           fail_errno(error, "cannot watch for interruptions");
}

bool loop_is_interrupted(const sbx_loop *loop)
{
    return loop->root.cancelled;
}
