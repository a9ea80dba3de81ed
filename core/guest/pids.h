/*
 * The pids limit, where the engine sets none. A thread of the guest's watches the cgroup's count,
 * and kills every process once that is over the limit.
 *
 * RLIMIT_NPROC cannot do this: without a user namespace it counts a user's processes in every
 * sandbox on the machine, and it never holds for root.
 */
#pragma once

#include "base/common.h"

/* Call it when the guest has all its other threads, and no child. False if it cannot hold. */
bool pids_watch_start(uint64_t limit);

/* Without a watch, these find nothing amiss. */

/* Looks now, and waits until all that the watch has killed are gone. */
void pids_settle(void);

bool pids_are_used_up(void);
uint64_t pids_overruns(void);
