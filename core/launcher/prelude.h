/* What happens in a new sandbox before the guest's exec. */
#pragma once

#include "wire/plan.h"

/*
 * Both are for process 1 of new namespaces, and return what they could not do, with errno set.
 * The first needs no plan and no ids, and so runs while the host makes the plan. NULL if all is
 * well.
 */
const char *prelude_begin(void);

/* Returns only if it fails. It leaves it to the guest to give up privileges. */
const char *prelude_finish(const struct plan *plan);
