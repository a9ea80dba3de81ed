/* A pseudo-terminal whose far end is the host. A command gets it by opening /dev/pts/NUMBER. */
#pragma once

#include "guest/job.h"

void terminal_open(uint32_t channel);
