#include "guest/shield.h"

#include "guest/filter.h"
#include "guest/processes.h"

#include <linux/audit.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define IOPRIO_WHO_USER 3

/* x32 has x86-64's numbers for these calls, with this bit set. */
#define X32_BIT 0x40000000u

/* The calls of one ABI that act on another process. */
struct calls {
    unsigned setpriority, ioprio_set;
    unsigned prlimit, sched_setaffinity, sched_setattr, sched_setparam, sched_setscheduler;
};

static const struct calls own_calls = {SYS_setpriority,       SYS_ioprio_set,    SYS_prlimit64,
                                       SYS_sched_setaffinity, SYS_sched_setattr, SYS_sched_setparam,
                                       SYS_sched_setscheduler};

/* 32-bit programs may run too, and number them otherwise. */
#ifdef __aarch64__
#define NARROW_ABI AUDIT_ARCH_ARM
static const struct calls narrow_calls = {97, 314, 369, 241, 380, 154, 156};
#else
#define NARROW_ABI AUDIT_ARCH_I386
static const struct calls narrow_calls = {97, 289, 340, 241, 351, 154, 156};
#endif

struct rules {
    struct sock_filter steps[24];
};

static struct rules rules_for(const struct calls *calls, unsigned last_thread)
{
    return (struct rules){{
        LOAD(nr),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, ~X32_BIT),

        IF_EQUAL(calls->setpriority, 3),
        LOAD_ARGUMENT(0),
        IF_EQUAL(PRIO_USER, 5), /* or else its target is loaded, as with the next */
        REFUSE(EPERM),
        IF_EQUAL(calls->ioprio_set, 5),
        LOAD_ARGUMENT(0),
        IF_EQUAL(IOPRIO_WHO_USER, 1),
        REFUSE(EPERM),
        LOAD_ARGUMENT(1),
        BPF_STMT(BPF_JMP | BPF_JA, 7), /* to where the target is judged */

        IF_OTHER(calls->prlimit, 5), /* or else its target is loaded, as with the next four */
        IF_OTHER(calls->sched_setaffinity, 4),
        IF_OTHER(calls->sched_setattr, 3),
        IF_OTHER(calls->sched_setparam, 2),
        IF_OTHER(calls->sched_setscheduler, 1),
        ALLOW,
        LOAD_ARGUMENT(0),

        IF_EQUAL(0, 1), /* the caller itself */
        ALLOW,
        IF_ABOVE(last_thread, 1),
        ALLOW,
        REFUSE(EPERM),
    }};
}

static bool note_if_later(pid_t thread, void *latest)
{
    if (thread > *(pid_t *)latest)
        *(pid_t *)latest = thread;
    return true;
}

bool shield_raise(void)
{
    pid_t last = 1;
    processes_count_threads(1, note_if_later, &last);
    const struct {
        struct sock_filter choice[2];
        struct rules narrow, own;
    } filter = {
        {LOAD(arch), IF_EQUAL(NARROW_ABI, COUNT(filter.narrow.steps))},
        rules_for(&narrow_calls, (unsigned)last),
        rules_for(&own_calls, (unsigned)last),
    };
    return filter_add_for_any_abi(filter.choice, sizeof filter / sizeof *filter.choice, 0) == 0;
}
