/* An image or a snapshot as a sandbox needs it, with its layers kept from removal meanwhile. */
#pragma once

#include "base/json.h"
#include "engine/local/store.h"

/* The kernel stacks 500, and one is the guest's. */
#define MOST_LAYERS 499

struct held_image {
    struct local *local;
    unsigned holders;
    struct buffer layers; /* a line for each, from the top down, with its folder in the store */
    cJSON *record;
    const cJSON *env;     /* a list of "NAME=value" */
    const cJSON *volumes; /* an object with paths for names */
    int lock;             /* on the image's folder */

    /* A snapshot has these in place of the record and the lock. */
    struct held_image *parent;
    char name[80];
    struct path top; /* its own layer */
    LIST_ENTRY(held_image) link;
};

/* These three serve images and snapshots alike. */
struct held_image *held_image_open(struct local *local, const char *name, sbx_error *error);
bool held_image_find(sbx_engine *engine, const char *name, struct image_facts *facts,
                     sbx_error *error);
bool held_image_remove(sbx_engine *engine, const char *name, sbx_error *error);

/* It may be NULL. A snapshot's files go with its last holder. */
void held_image_release(struct held_image *image);

/* Stacks a copy of what the sandbox has written on its image. The name is the first holder. */
bool snapshot_make(struct held_image *image, const char *sandbox, const char *name,
                   sbx_error *error);

/* For an engine whose sandboxes have all gone. */
void snapshots_close(struct local *local);
