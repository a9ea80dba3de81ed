/* The guest's now(). Nothing in a sandbox can stop its process 1, so no time is left out. */
#include "base/common.h"

double now(void)
{
    return system_time();
}
