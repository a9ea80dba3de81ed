/* The local engine's images. */
#pragma once

#include "base/json.h"
#include "engine/local/store.h"

bool local_find_image(sbx_engine *engine, const char *name, struct image_facts *facts,
                      sbx_error *error);
bool local_pull_image(sbx_engine *engine, const char *name, sbx_error *error);
bool local_import_image(sbx_engine *engine, const char *name, const char *tar_path,
                        sbx_error *error);
bool local_build_image(sbx_engine *engine, const struct build *build, sbx_error *error);
bool local_remove_image(sbx_engine *engine, const char *name, sbx_error *error);

/* A name with no registry is Docker Hub's, as it is for Docker. */
struct path local_full_name(const char *name);

struct path local_image_folder(const struct local *local, const char *name);

/*
 * Loads the record, and the lines of layers_prepare. The layers stay until the descriptor that it
 * returns is closed. -1 if it fails.
 */
int local_open_image(struct local *local, const char *name, cJSON **record, struct buffer *layers,
                     sbx_error *error);

/* Removes what buildah holds for no image of ours, such as the steps of a failed build. */
bool local_prune_images(struct local *local, sbx_error *error);

/* A record is what `buildah inspect` prints. */
const cJSON *record_config(const cJSON *record);
const char *record_id(const cJSON *record);
bool record_facts(const cJSON *record, const char *id, struct image_facts *facts, sbx_error *error);
