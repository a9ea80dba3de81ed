/* What happens between the host's fork and the guest's exec. */
#pragma once

#include "engine/local/plan.h"

/*
 * A program's `prepare`, which takes a struct jail_plan and starts in the sandbox's folder. It
 * makes a second child of the host, reports its id and exits. That child returns in its place, as
 * process 1 and the root of new namespaces, and leaves it to the guest to give up privileges.
 */
const char *jail_prelude(const void *context);
