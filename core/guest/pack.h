/* Packs the files that the sandbox has changed, for a snapshot. */
#pragma once

#include "guest/job.h"

/* Whatever changes after this call is the sandbox's own. */
void pack_init(void);

/*
 * Stops every process, and says so with empty data. The host then sends as data the paths that the
 * engine knows to differ, each ended by a NUL, and FRAME_DONE. The archive follows as data, and
 * FRAME_DONE with the time since which changes were taken. By then the processes have gone on.
 */
void pack_start(uint32_t channel, struct fields *request);
