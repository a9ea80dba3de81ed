/* How many bytes the sandbox has written to its root file system and its image's volumes. */
#pragma once

#include <stdint.h>

/* Whatever changes after this call is the sandbox's own. `volumes` is as in struct setup. */
void usage_init(const char *volumes);

/* One more folder that may be a volume. The text must last. */
void usage_include(const char *folder);

uint64_t usage_measure(void);
