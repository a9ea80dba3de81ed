/* What happens in a new sandbox before the guest's exec. */
#pragma once

#include "wire/plan.h"

/*
 * For process 1 and the root of new namespaces. It leaves it to the guest to give up privileges.
 * Returns only if it fails, with errno set and what it could not do.
 */
const char *prelude_run(const struct plan *plan);
