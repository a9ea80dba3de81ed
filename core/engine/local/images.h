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
bool local_has_image_folder(const struct local *local, const char *name);

/* A name with no registry is Docker Hub's, as it is for Docker. */
struct path local_full_name(const char *name);

#define scoped_unpacked __attribute__((cleanup(unpacked_free)))

/* An image as a sandbox needs it. */
struct unpacked {
    struct path root;
    cJSON *record;
    const cJSON *env;     /* a list of "NAME=value" */
    const cJSON *volumes; /* an object with paths for names */
};

bool local_unpack_image(struct local *local, const char *name, struct unpacked *image,
                        sbx_error *error);

static inline void unpacked_free(struct unpacked *image)
{
    cJSON_Delete(image->record);
}
