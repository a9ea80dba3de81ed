/* The things of ours that an engine holds, as `ps` lists them and `clean` removes them. */
#pragma once

#include "base/path.h"
#include "engine/owner.h"

#define KIND_SANDBOX "sandbox"
#define KIND_IMAGE "image"
#define KIND_OLD_COPY "old copy" /* which the first release made of the image of that name */

struct item {
    const char *kind; /* one of those above, or an engine's own */
    struct path name;
    char run[40]; /* "" if it is no one run's */
    long pid;     /* of that run; 0 if unknown */
    enum standing standing;
    double created; /* seconds since 1970 */
    double used;    /* likewise; 0 if unknown */
    double size;    /* bytes on the disk; NAN if unknown */
};

/* Whether it goes by an image's name, and is in use whenever that image is. */
static inline bool item_is_of_image(const struct item *item)
{
    return equal(item->kind, KIND_IMAGE) || equal(item->kind, KIND_OLD_COPY);
}

/* An inventory is a buffer of items. */

static inline void inventory_add(struct buffer *inventory, const struct item *item)
{
    buffer_append(inventory, (sbx_bytes){(const char *)item, sizeof *item});
}

static inline size_t inventory_count(const struct buffer *inventory)
{
    return buffer_size(inventory) / sizeof(struct item);
}

static inline const struct item *inventory_at(const struct buffer *inventory, size_t position)
{
    return (const struct item *)(const void *)(inventory->memory + inventory->start) + position;
}

/* With the run, the pid and the standing that its labels give. */
struct item item_of(const char *kind, const char *name, const struct owner *self,
                    const cJSON *labels);

/* 0 if there is no such file. */
double time_of_change(const char *path);

/*
 * A claim is a note in the cache folder for a thing that can carry no labels. It is made before
 * the thing and dropped after it. `place` is the address of the thing's engine, or "".
 */
bool claim_make(const char *kind, const char *name, const char *place, const char *run,
                sbx_error *error);
void claim_drop(const char *name);
void claims_list(const char *kind, const char *place, struct buffer *inventory);
