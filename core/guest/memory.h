/*
 * Evidence of an OOM kill, for an engine that may report none. Commands are killed before the
 * guest, so it dies only when files in memory leave it no room, and it can see that coming.
 */
#pragma once

#include <stdint.h>

void memory_watch_start(uint64_t limit);

/* Once started, says on stderr when such files have passed half of the limit, either way. */
void memory_watch(void);
