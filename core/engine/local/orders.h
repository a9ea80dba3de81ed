/* The host's side of the launcher, which launcher/launcher.h describes. */
#pragma once

#include "engine/local/store.h"
#include "wire/plan.h"

/* Starts the launcher if none lives. It gets copies of the descriptors. */
bool order_send(struct local *local, enum order order, const int *fds, size_t count,
                sbx_error *error);

/* The id of the order's process, or 0 if there is none. Cancelling does not stop this. */
pid_t order_await(struct local *local, int report);

/* As users_remove_folder, and far cheaper for a small folder. */
bool order_removal(struct local *local, const char *folder, sbx_error *error);

/* Ends the launcher, if there is one. */
void orders_close(struct local *local);
