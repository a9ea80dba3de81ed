/*
 * The layers in buildah's storage, which sandboxes mount where they lie. buildah has no command
 * that names their folders, so its two lists are read. It replaces each of them in one step.
 */
#pragma once

#include "base/json.h"
#include "engine/local/store.h"

#define scoped_catalog __attribute__((cleanup(catalog_free)))

struct layer {
    const char *id;
    struct layer *parent;
    double size;
    unsigned holders; /* this and the next are for whoever counts */
    bool is_counted;
};

struct catalog {
    cJSON *images; /* each has an "id", and may have "names" */
    cJSON *layer_list;
    struct layer *layers; /* in the order of their ids */
    size_t layer_count;
};

bool catalog_load(const struct local *local, struct catalog *catalog, sbx_error *error);
void catalog_free(struct catalog *catalog);

/* NULL if there is no such image. */
const cJSON *catalog_image(const struct catalog *catalog, const char *id);

/* NULL if the image has no layer, or is NULL itself. */
struct layer *catalog_top_layer(const struct catalog *catalog, const cJSON *image);

/*
 * Makes the image's layers fit for a sandbox's overlay, and appends a line for each, from the top
 * down, with its folder in the store.
 */
bool layers_prepare(struct local *local, const char *image_id, struct buffer *lines,
                    sbx_error *error);
