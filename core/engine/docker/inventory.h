/* What a Docker engine holds of ours, and whose it is. */
#pragma once

#include "engine/docker/api.h"

#define KIND_BUILDER "builder"

/* `label` is a name, or "name=value". Sizes take the engine a while. */
bool list_containers(struct docker *docker, const char *label, bool with_sizes, cJSON **containers,
                     sbx_error *error);

/* These two take a member of that list. The name is NULL if it is no sandbox. */
const char *sandbox_name(const cJSON *container);
enum standing container_standing(const struct docker *docker, const cJSON *container);

bool docker_list(sbx_engine *engine, struct buffer *inventory, sbx_error *error);
bool docker_discard(sbx_engine *engine, const struct item *item, sbx_error *error);
