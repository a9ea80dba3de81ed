#include "engine/local/held.h"

#include "base/digest.h"
#include "base/file.h"
#include "base/program.h"
#include "engine/local/images.h"
#include "engine/local/upper.h"
#include "engine/local/users.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#define SECONDS_TO_REMOVE 3600

static struct held_image *snapshot_named(const struct local *local, const char *name)
{
    struct held_image *snapshot;
    LIST_FOREACH (snapshot, &local->snapshots, link)
        if (equal(snapshot->name, name))
            return snapshot;
    return NULL;
}

struct held_image *held_image_open(struct local *local, const char *name, sbx_error *error)
{
    struct held_image *image = snapshot_named(local, name);
    if (image) {
        image->holders++;
        return image;
    }
    image = allocate(sizeof *image, error);
    if (!image)
        return NULL;
    image->local = local;
    image->holders = 1;
    image->lock = local_open_image(local, name, &image->record, &image->layers, error);
    if (image->lock < 0) {
        held_image_release(image);
        return NULL;
    }
    image->env = json_field(record_config(image->record), "Env");
    image->volumes = json_field(record_config(image->record), "Volumes");
    return image;
}

void held_image_release(struct held_image *image)
{
    while (image && --image->holders == 0) {
        struct held_image *parent = image->parent;
        if (parent)
            users_remove_folder(image->local, image->top.text, &(sbx_error){0});
        close_fd(&image->lock);
        cJSON_Delete(image->record);
        buffer_free(&image->layers);
        free(image);
        image = parent;
    }
}

bool held_image_find(sbx_engine *engine, const char *name, struct image_facts *facts,
                     sbx_error *error)
{
    const struct held_image *image = snapshot_named(local_of(engine), name);
    if (!image)
        return local_find_image(engine, name, facts, error);
    while (image->parent)
        image = image->parent;
    return record_facts(image->record, sha256(bytes_of(name)).hex, facts, error);
}

static void drop_name(struct held_image *snapshot)
{
    LIST_REMOVE(snapshot, link);
    held_image_release(snapshot);
}

bool held_image_remove(sbx_engine *engine, const char *name, sbx_error *error)
{
    struct held_image *snapshot = snapshot_named(local_of(engine), name);
    if (!snapshot)
        return local_remove_image(engine, name, error);
    drop_name(snapshot);
    return true;
}

/* Snapshots */

static struct path snapshots_folder(const struct local *local)
{
    return path_of("%s/snapshots", local->run_folder.text);
}

/* It removes all the run's snapshots when its input ends, as that does however the host dies. */
static bool start_remover(struct local *local, sbx_error *error)
{
    const struct path folder = snapshots_folder(local);
    const struct program program = {
        .argv = (const char *[]){"sh", "-c", "read -r _; exec rm -rf -- \"$0\"", folder.text, NULL},
        .cwd = "/",
        .fate = FATE_ENDS_BY_ITSELF,
        .prepare = users_prepare,
        .context = local,
    };
    scoped_pair int input[2] = {-1, -1};
    scoped_fd int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (nowhere < 0 || pipe2(input, O_CLOEXEC) != 0)
        return fail_errno(error, "cannot start sh");
    if (!make_folders(folder.text, error))
        return false;
    local->remover = program_start(&program, (int[]){input[0], nowhere, nowhere}, 3, error);
    local->remover_input = take_fd(&input[1]);
    if (local->remover < 0)
        close_fd(&local->remover_input);
    return local->remover > 0;
}

static size_t count_lines(const struct buffer *text)
{
    size_t count = 0;
    for (const char *rest = buffer_text(text); (rest = strchr(rest, '\n')); rest++)
        count++;
    return count;
}

bool snapshot_make(struct held_image *image, const char *sandbox, const char *name,
                   sbx_error *error)
{
    struct local *local = image->local;
    if (count_lines(&image->layers) >= MOST_LAYERS)
        return fail(error, SBX_TOO_LARGE,
                    "an image and the snapshots on top of it can have only %d layers", MOST_LAYERS);
    if (local->remover <= 0 && !start_remover(local, error))
        return false;
    struct held_image *snapshot = allocate(sizeof *snapshot, error);
    if (!snapshot)
        return false;
    *snapshot = (struct held_image){
        .local = local,
        .holders = 1,
        .env = image->env,
        .volumes = image->volumes,
        .lock = -1,
        .parent = image,
        .top = path_of("%s/%s", snapshots_folder(local).text, random_uuid().text),
    };
    image->holders++;
    snprintf(snapshot->name, sizeof snapshot->name, "%s", name);
    buffer_printf(&snapshot->layers, "%s\n%s", snapshot->top.text + strlen(local->store.text) + 1,
                  buffer_text(&image->layers));
    const struct path upper = path_of("%s/%s", local->run_folder.text, sandbox);
    if (!buffer_check(&snapshot->layers, error) ||
        !users_call(local, upper_copy, &(struct upper_copy){upper.text, snapshot->top.text},
                    error)) {
        held_image_release(snapshot);
        return fail_while(error, "cannot copy the sandbox's files");
    }
    LIST_INSERT_HEAD(&local->snapshots, snapshot, link);
    return true;
}

void snapshots_close(struct local *local)
{
    while (!LIST_EMPTY(&local->snapshots))
        drop_name(LIST_FIRST(&local->snapshots));
    if (local->remover <= 0)
        return;
    sbx_loop *loop = local->engine.loop;
    close_fd(&local->remover_input);
    loop_shield(loop);
    if (!program_await(loop, local->remover, SECONDS_TO_REMOVE, &(int){0}, &(sbx_error){0}))
        program_stop(loop, local->remover);
    loop_unshield(loop);
    local->remover = 0;
}
