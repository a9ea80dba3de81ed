/* Making images for the registry, with the local engine's buildah. A worker needs none of this. */
#pragma once

#include "engine/kubernetes/cluster.h"

bool builder_pull(sbx_engine *engine, const char *name, sbx_error *error);
bool builder_import(sbx_engine *engine, const char *name, const char *tar_path, sbx_error *error);
bool builder_build(sbx_engine *engine, const struct build *build, sbx_error *error);

/* Appends a line to `leftovers` if something stays. */
void builder_close(struct cluster *cluster, struct buffer *leftovers);
