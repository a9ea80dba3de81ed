#include "engine/local/inventory.h"

#include "base/cache.h"
#include "base/file.h"
#include "engine/local/buildah.h"
#include "engine/local/images.h"
#include "engine/local/users.h"

#include <stdio.h>
#include <stdlib.h>

#define KIND_RUN "run"
#define KIND_GUEST "guest layer"
#define KIND_BUILD "build folder"

#define SECONDS_TO_MEASURE 60

static double size_of(const struct local *local, const char *folder)
{
    const struct program program = {
        .argv = (const char *[]){"du", "-skx", "--", folder, NULL},
        .timeout = SECONDS_TO_MEASURE,
        .prepare = users_prepare,
        .context = local,
    };
    scoped_result struct program_result result = {0};
    sbx_error unknown;
    program_run(local->engine.loop, &program, &result, &unknown);
    return buffer_size(&result.out) > 0 ? strtod(buffer_text(&result.out), NULL) * KIB : NAN;
}

/* Empty if there is no such file. */
static struct path text_of(const char *folder, const char *file)
{
    scoped_buffer struct buffer text = {0};
    sbx_error missing;
    file_read(path_of("%s/%s", folder, file).text, KIB, &text, &missing);
    return path_of("%s", buffer_text(&text));
}

/* A live run's folders come and go while they are looked at. */
static void add_if_there(const char *folder, const struct item *item, struct buffer *inventory)
{
    if (access(folder, F_OK) == 0)
        inventory_add(inventory, item);
}

static void add_run(struct local *local, const char *folder, struct buffer *inventory)
{
    const char *run = strrchr(folder, '/') + 1;
    if (equal(run, local->engine.run))
        return;
    struct item item = {
        .kind = KIND_RUN,
        .name = path_of("%s", folder),
        .standing = store_run_lives(local, run) ? STANDING_LIVE : STANDING_DEAD,
        .pid = strtol(text_of(folder, "owner").text, NULL, 10),
        .created = time_of_change(path_of("%s/owner", folder).text),
        .size = NAN,
    };
    snprintf(item.run, sizeof item.run, "%s", run);
    add_if_there(folder, &item, inventory);

    scoped_listing DIR *sandboxes = opendir(folder);
    for (const char *name; (name = listing_next(sandboxes));) {
        if (!starts_with(name, SANDBOX_PREFIX))
            continue;
        struct path sandbox = path_of("%s/%s", folder, name);
        item.kind = KIND_SANDBOX;
        item.name = path_of("%s", name);
        item.created = time_of_change(sandbox.text);
        item.size = size_of(local, sandbox.text);
        add_if_there(sandbox.text, &item, inventory);
    }
}

static double size_of_layers(const cJSON *record)
{
    scoped_json cJSON *manifest = cJSON_Parse(json_text(record, "Manifest"));
    double size = 0;
    const cJSON *layer;
    cJSON_ArrayForEach (layer, json_field(manifest, "layers"))
        size += json_number(layer, "size");
    return size;
}

/* One with no record is being made, or never was finished. */
static void add_image(struct local *local, const char *folder, struct buffer *inventory)
{
    struct path name = text_of(folder, "name");
    if (!*name.text)
        return;
    struct path file = path_of("%s/image.json", folder);
    scoped_json cJSON *record = NULL;
    sbx_error unfinished;
    json_load(file.text, &record, &unfinished);
    const cJSON *labels = json_field(json_field(json_field(record, "OCIv1"), "config"), "Labels");
    struct item item = item_of(KIND_IMAGE, name.text, &local->engine.owner, labels);
    item.standing = record ? STANDING_CACHED : STANDING_DEAD;
    item.created = time_of_change(record ? file.text : folder);
    item.size = size_of_layers(record) + size_of(local, folder);
    inventory_add(inventory, &item);
}

static void add_folder(struct local *local, const char *kind, const char *folder,
                       enum standing standing, struct buffer *inventory)
{
    inventory_add(inventory, &(struct item){.kind = kind,
                                            .name = path_of("%s", folder),
                                            .standing = standing,
                                            .created = time_of_change(folder),
                                            .size = size_of(local, folder)});
}

static void add_guest_layer(struct local *local, const char *folder, struct buffer *inventory)
{
    enum standing idle = equal(folder, local->guest_layer.text) ? STANDING_CACHED : STANDING_DEAD;
    add_folder(local, KIND_GUEST, folder, lock_is_held(folder) ? STANDING_LIVE : idle, inventory);
}

static void add_build(struct local *local, const char *folder, struct buffer *inventory)
{
    enum standing standing = buildah_is_running() ? STANDING_LIVE : STANDING_DEAD;
    add_folder(local, KIND_BUILD, folder, standing, inventory);
}

bool local_list(sbx_engine *engine, struct buffer *inventory, sbx_error *error)
{
    static const struct {
        const char *name;
        void (*add)(struct local *local, const char *folder, struct buffer *inventory);
    } parts[] = {
        {"runs", add_run}, {"work", add_build}, {"images", add_image}, {"guests", add_guest_layer}};

    struct local *local = local_of(engine);
    for (size_t i = 0; i < COUNT(parts); i++) {
        struct path part = path_of("%s/%s", local->store.text, parts[i].name);
        scoped_listing DIR *folders = opendir(part.text);
        for (const char *name; (name = listing_next(folders));)
            parts[i].add(local, path_of("%s/%s", part.text, name).text, inventory);
    }
    /* An interruption must not pass for a list. */
    return loop_sleep(engine->loop, 0, error);
}

static bool discard_build(struct local *local, const char *folder, sbx_error *error)
{
    buildah_tidy(local);
    return access(folder, F_OK) != 0 ||
           fail(error, SBX_LEFTOVERS, "buildah is at work, or cannot tidy its storage");
}

/* buildah refuses an image that it never finished, but the folder goes all the same. */
static bool discard_image(struct local *local, const char *name, sbx_error *error)
{
    struct image_facts facts = {0};
    bool was_finished = local_find_image(&local->engine, name, &facts, error);
    bool removed = local_remove_image(&local->engine, name, error);
    if (local_has_image_folder(local, name))
        return removed && fail(error, SBX_LEFTOVERS, "its folder is still there");
    if (!was_finished)
        buildah_tidy(local);
    return removed || !was_finished;
}

bool local_discard(sbx_engine *engine, const struct item *item, sbx_error *error)
{
    struct local *local = local_of(engine);
    if (equal(item->kind, KIND_IMAGE))
        return discard_image(local, item->name.text, error);
    if (equal(item->kind, KIND_GUEST))
        return store_remove_guest_layer(local, item->name.text, error);
    if (equal(item->kind, KIND_BUILD))
        return discard_build(local, item->name.text, error);
    return store_remove_dead_run(local, item->run, error);
}
