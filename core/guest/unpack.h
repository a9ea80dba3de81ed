/* Restores a snapshot's files in a new sandbox, while the guest is still root and alone in it. */
#pragma once

#include "guest/job.h"

/* The host sends the archive as data, and then FRAME_DONE. */
void unpack_start(uint32_t channel, struct fields *request);
