/* The host's side of the two helpers in launcher/. Each is started whenever none lives. */
#pragma once

#include "engine/local/store.h"
#include "wire/plan.h"

/* The launcher gets copies of the descriptors. */
bool order_sandbox(struct local *local, const int fds[ORDER_DESCRIPTORS], sbx_error *error);

/* The id of the order's process, or 0 if there is none. Cancelling does not stop this. */
pid_t order_await(struct local *local, int report);

/* Has a sandbox's folders removed in the background. */
bool order_removal(struct local *local, const char *sandbox, sbx_error *error);

/* Ends both, whatever they are doing. */
void orders_close(struct local *local);
