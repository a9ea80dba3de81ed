#include "engine/local/inventory.h"

#include "base/cache.h"
#include "base/file.h"
#include "engine/local/buildah.h"
#include "engine/local/cache.h"
#include "engine/local/users.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#define KIND_RUN "run"
#define KIND_SNAPSHOT "snapshot"
#define KIND_GUEST "guest layer"
#define KIND_BUILD "build folder"

/* A live run's folders come and go while they are looked at. */
static void add_if_there(const char *folder, const struct item *item, struct buffer *inventory)
{
    if (access(folder, F_OK) == 0)
        inventory_add(inventory, item);
}

static double time_of_birth(const char *path)
{
    struct statx status = {0};
    statx(AT_FDCWD, path, 0, STATX_BTIME | STATX_CTIME, &status);
    return (double)(status.stx_mask & STATX_BTIME ? status.stx_btime : status.stx_ctime).tv_sec;
}

static void add_contents(struct local *local, const char *folder, const char *prefix,
                         const char *kind, struct item item, struct buffer *inventory)
{
    item.kind = kind;
    scoped_listing DIR *contents = opendir(folder);
    for (const char *name; (name = listing_next(contents));) {
        if (!starts_with(name, prefix))
            continue;
        struct path path = path_of("%s/%s", folder, name);
        item.name = path_of("%s", name);
        item.created = time_of_birth(path.text);
        item.size = users_measure_folder(local, path.text);
        add_if_there(path.text, &item, inventory);
    }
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
        .pid = strtol(path_read(path_of("%s/owner", folder).text).text, NULL, 10),
        .created = time_of_change(path_of("%s/owner", folder).text),
        .size = NAN,
    };
    snprintf(item.run, sizeof item.run, "%s", run);
    add_if_there(folder, &item, inventory);

    add_contents(local, folder, SANDBOX_PREFIX, KIND_SANDBOX, item, inventory);
    add_contents(local, path_of("%s/snapshots", folder).text, "", KIND_SNAPSHOT, item, inventory);
}

static void add_folder(struct local *local, const char *kind, const char *folder,
                       enum standing standing, struct buffer *inventory)
{
    inventory_add(inventory, &(struct item){.kind = kind,
                                            .name = path_of("%s", folder),
                                            .standing = standing,
                                            .created = time_of_change(folder),
                                            .size = users_measure_folder(local, folder)});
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
    } parts[] = {{"runs", add_run}, {"work", add_build}, {"guests", add_guest_layer}};

    struct local *local = local_of(engine);
    for (size_t i = 0; i < COUNT(parts); i++) {
        struct path part = path_of("%s/%s", local->store.text, parts[i].name);
        scoped_listing DIR *folders = opendir(part.text);
        for (const char *name; (name = listing_next(folders));)
            parts[i].add(local, path_of("%s/%s", part.text, name).text, inventory);
    }
    return local_list_cache(engine, inventory, error);
}

static bool discard_build(struct local *local, const char *folder, sbx_error *error)
{
    buildah_tidy(local);
    return access(folder, F_OK) != 0 ||
           fail(error, SBX_LEFTOVERS, "buildah is at work, or cannot tidy its storage");
}

bool local_discard(sbx_engine *engine, const struct item *item, sbx_error *error)
{
    struct local *local = local_of(engine);
    if (cache_has_kind(item))
        return cache_discard(local, item, error);
    if (equal(item->kind, KIND_GUEST))
        return store_remove_guest_layer(local, item->name.text, error);
    if (equal(item->kind, KIND_BUILD))
        return discard_build(local, item->name.text, error);
    return store_remove_dead_run(local, item->run, error);
}
