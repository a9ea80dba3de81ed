/*
 * A snapshot is an image that stands on an ordinary one. What it adds lies in the engine, or in an
 * archive that a guest packed and that each copy's guest unpacks, or partly in each.
 */
#pragma once

#include "image/image.h"

/* What a sandbox has of its image and of the snapshots between. */
struct lineage {
    char image[sizeof((sbx_image *)NULL)->name];
    char image_id[sizeof((struct image_facts *)NULL)->id];
    uint64_t since;     /* from when the engine's snapshots changed files, by ctime; 0 for none */
    uint64_t most_size; /* that an honest archive of them can have */
    bool may_differ;    /* in the root file system, from the image */
};

struct snapshot {
    sbx_image *base;
    struct lineage lineage;
    bool is_in_engine;
    bool is_closed;
    int archive; /* -1 if it has none */
};

struct lineage lineage_of(const sbx_image *image);

/* With nothing added yet. */
sbx_image *snapshot_new(sbx_engine *engine, const struct lineage *lineage, sbx_error *error);

/* From an archive of all that a sandbox of that image had changed. */
sbx_image *snapshot_load(const sbx_image *image, const char *path, sbx_error *error);

/* What the engine starts for any image. It belongs to the image. */
const sbx_image *image_to_start(sbx_image *image, sbx_error *error);

/* For sbx_image_close and sbx_image_free. */
bool snapshot_close(sbx_image *image, sbx_error *error);
void snapshot_free(struct snapshot *snapshot);
