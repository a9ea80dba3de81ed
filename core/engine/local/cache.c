#include "engine/local/cache.h"

#include "base/digest.h"
#include "engine/local/buildah.h"
#include "engine/local/images.h"
#include "engine/local/layers.h"
#include "engine/local/users.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#define KIND_SHARED "shared layers"
#define KIND_STEPS "build steps"
#define OLD_COPY "root"

/* A copy that is back beside this note shows that the first release is still in use. */
#define CONVERTED "converted"

static bool has(const char *folder, const char *name)
{
    return access(path_of("%s/%s", folder, name).text, F_OK) == 0;
}

static struct path images_folder(const struct local *local)
{
    return path_of("%s/images", local->store.text);
}

bool local_has_old_copies(const struct local *local)
{
    scoped_listing DIR *images = opendir(images_folder(local).text);
    for (const char *hash; (hash = listing_next(images));) {
        const struct path folder = path_of("%s/%s", images_folder(local).text, hash);
        if (has(folder.text, OLD_COPY) && !has(folder.text, CONVERTED))
            return true;
    }
    return false;
}

/* Listing */

/* An image's size is known only once every image has been counted among its layers' holders. */
struct entry {
    struct item item;
    struct layer *top;
};

/* One with no record is being made, or never was finished. */
static struct entry count_image(const struct local *local, const struct catalog *catalog,
                                const char *folder, const char *name)
{
    const struct path file = path_of("%s/image.json", folder);
    scoped_json cJSON *record = NULL;
    sbx_error unfinished;
    json_load(file.text, &record, &unfinished);
    const cJSON *labels = json_field(record_config(record), "Labels");
    struct entry entry = {item_of(KIND_IMAGE, name, &local->engine.owner, labels),
                          catalog_top_layer(catalog, catalog_image(catalog, record_id(record)))};
    entry.item.standing = record ? STANDING_CACHED : STANDING_DEAD;
    entry.item.created = time_of_change(record ? file.text : folder);
    entry.item.used = time_of_change(path_of("%s/name", folder).text);
    for (struct layer *layer = entry.top; layer; layer = layer->parent)
        layer->holders++;
    return entry;
}

/* It is about as large as all its image's layers, and would take long to measure. */
static void add_old_copy(const char *folder, const struct entry *image, struct buffer *inventory)
{
    struct item copy = {
        .kind = KIND_OLD_COPY,
        .name = image->item.name,
        .standing = has(folder, CONVERTED) ? STANDING_CACHED : STANDING_DEAD,
        .created = image->item.created,
    };
    for (const struct layer *layer = image->top; layer; layer = layer->parent)
        copy.size += layer->size;
    inventory_add(inventory, &copy);
}

/* Of the layers from this one down that have so many holders, and have not been counted yet. */
static double take_size(struct layer *layer, unsigned fewest, unsigned most)
{
    double size = 0;
    for (; layer; layer = layer->parent) {
        if (!layer->is_counted && layer->holders >= fewest && layer->holders <= most) {
            size += layer->size;
            layer->is_counted = true;
        }
    }
    return size;
}

static void add_layers(const struct local *local, const struct catalog *catalog, struct item item,
                       unsigned fewest, unsigned most, struct buffer *inventory)
{
    const cJSON *image;
    cJSON_ArrayForEach (image, catalog->images)
        item.size += take_size(catalog_top_layer(catalog, image), fewest, most);
    item.name = path_of("%s/storage", local->store.text);
    if (item.size > 0)
        inventory_add(inventory, &item);
}

bool local_list_cache(sbx_engine *engine, struct buffer *inventory, sbx_error *error)
{
    const struct local *local = local_of(engine);
    scoped_catalog struct catalog catalog = {0};
    if (!catalog_load(local, &catalog, error))
        return false;
    scoped_buffer struct buffer entries = {0};
    scoped_listing DIR *images = opendir(images_folder(local).text);
    for (const char *hash; (hash = listing_next(images));) {
        const struct path folder = path_of("%s/%s", images_folder(local).text, hash);
        const struct path name = path_read(path_of("%s/name", folder.text).text);
        if (!*name.text)
            continue;
        const struct entry entry = count_image(local, &catalog, folder.text, name.text);
        buffer_append(&entries, (sbx_bytes){(const char *)&entry, sizeof entry});
        if (has(folder.text, OLD_COPY))
            add_old_copy(folder.text, &entry, inventory);
    }
    for (struct entry entry; buffer_size(&entries) > 0;) {
        memcpy(&entry, buffer_consume(&entries, sizeof entry).data, sizeof entry);
        entry.item.size = take_size(entry.top, 1, 1);
        inventory_add(inventory, &entry.item);
    }
    const struct item shared = {.kind = KIND_SHARED, .standing = STANDING_LIVE};
    const struct item steps = {.kind = KIND_STEPS,
                               .standing = buildah_is_running() ? STANDING_LIVE : STANDING_CACHED};
    add_layers(local, &catalog, shared, 2, UINT_MAX, inventory);
    add_layers(local, &catalog, steps, 0, 0, inventory);
    /* An interruption must not pass for a list. */
    return buffer_check(&entries, error) && loop_sleep(engine->loop, 0, error);
}

/* Removing */

static bool has_images(const struct local *local)
{
    scoped_listing DIR *images = opendir(images_folder(local).text);
    return listing_next(images) != NULL;
}

static bool discard_image(struct local *local, const char *name, sbx_error *error)
{
    if (!local_remove_image(&local->engine, name, error))
        return false;
    if (!has_images(local))
        local_prune_images(local, &(sbx_error){0});
    buildah_tidy(local);
    return true;
}

/* It leaves its place in one step, so that the first release never finds half of it. */
static bool discard_old_copy(struct local *local, const char *name, sbx_error *error)
{
    const struct path folder = local_image_folder(local, name);
    const struct path copy = path_of("%s/" OLD_COPY, folder.text);
    const struct path aside = path_of("%s/%s", local->run_folder.text, random_uuid().text);
    /* buildah made it read-only, and only root can move such a folder. */
    if (chmod(copy.text, 0755) != 0 || rename(copy.text, aside.text) != 0)
        return errno == ENOENT || fail_errno(error, "%s", copy.text);
    return users_remove_folder(local, aside.text, error) &&
           path_write(path_of("%s/" CONVERTED, folder.text).text, bytes_of(""), error);
}

bool cache_has_kind(const struct item *item)
{
    return item_is_of_image(item) || equal(item->kind, KIND_STEPS);
}

bool cache_discard(struct local *local, const struct item *item, sbx_error *error)
{
    if (equal(item->kind, KIND_IMAGE))
        return discard_image(local, item->name.text, error);
    if (equal(item->kind, KIND_OLD_COPY))
        return discard_old_copy(local, item->name.text, error);
    return local_prune_images(local, error);
}
