/* Listing and removing the namespace's sandboxes. The registry's images are everyone's, and stay.
 */
#pragma once

#include "engine/kubernetes/cluster.h"

bool cluster_list(sbx_engine *engine, struct buffer *inventory, sbx_error *error);
bool cluster_discard(sbx_engine *engine, const struct item *item, sbx_error *error);

/* True once the cluster no longer knows it. Cancelling does not stop this. */
bool remove_pod(struct cluster *cluster, const char *name, sbx_error *error);

/* Appends a line to `leftovers` for each pod that stays. */
void remove_own_pods(struct cluster *cluster, struct buffer *leftovers);

/* Only asks for it. What stays is tried again next time. */
void remove_dead_pods(struct cluster *cluster);
