#include "sandbox/sandbox.h"

#include "engine/guest.h"

#include <fcntl.h>
#include <stdlib.h>

static void free_sandbox(sbx_sandbox *sandbox)
{
    link_free(&sandbox->link);
    free(sandbox);
}

static void break_as_closed(struct link *link)
{
    sbx_error closed;
    error_set(&closed, SBX_CLOSED, "the sandbox is closed");
    link_break(link, &closed);
}

/* Only the engine's evidence makes a sandbox's death the model's doing. */
static void break_as_dead(struct link *link)
{
    struct death death = {0};
    sbx_error cause;
    link->engine->ops->explain_death(link->instance, &death);
    if (death.out_of_memory) {
        error_set(&cause, SBX_OUT_OF_MEMORY, "the sandbox was killed at its memory limit");
        cause.blame = SBX_BLAME_MODEL;
    } else {
        error_set(&cause, SBX_SANDBOX_LOST, "the sandbox is lost: %s", death.detail);
    }
    link_break(link, &cause);
}

/* The one place where a sandbox ends: closed, dead, or cancelled along with its engine. */
static void keep(void *argument)
{
    sbx_sandbox *sandbox = argument;
    struct link *link = &sandbox->link;
    sbx_error error;
    if (!link_start(link, &error))
        link_break(link, &error);
    while (link->failure.code == SBX_OK && !link->stream_ended)
        if (!condition_wait(link->engine->loop, &link->broken, INFINITY, &error))
            break_as_closed(link);
    if (link->failure.code == SBX_OK)
        break_as_dead(link);

    group_stop(&link->pumps);
    loop_shield(link->engine->loop);
    mutex_lock(link->engine->loop, &sandbox->packing, &error);
    mutex_unlock(&sandbox->packing);
    loop_unshield(link->engine->loop);
    if (!link->engine->ops->remove(link->instance, &error))
        sandbox->removal = error;
    sandbox->gone = true;
    condition_signal(&sandbox->went);
    if (sandbox->abandoned)
        free_sandbox(sandbox);
}

static bool ask(sbx_sandbox *sandbox, enum frame_type request, const struct buffer *payload,
                sbx_error *error)
{
    scoped_channel struct channel channel;
    return channel_open(&channel, &sandbox->link, request, payload, error) &&
           channel_await_done(&channel, error);
}

static void put_own_mounts(struct buffer *payload, const struct image_facts *image,
                           const sbx_sandbox_options *options)
{
    for (size_t i = 0; i < options->tmpfs_count; i++)
        put_text(payload, options->tmpfs[i].path);
    if (options->read_only)
        put_text(payload, GUEST_SPARE_HOME);
    for (const char *rest = image->volumes, *end; (end = strchr(rest, '\n')); rest = end + 1) {
        const struct path volume = path_of("%.*s", (int)(end - rest), rest);
        bool is_covered = false;
        for (size_t i = 0; i < options->mount_count; i++) {
            const char *target = options->mounts[i].target;
            is_covered |=
                is_within(volume.text, target) || equal(target, path_of("%s/", volume.text).text);
        }
        if (!is_covered)
            put_text(payload, volume.text);
    }
}

static bool restore(sbx_sandbox *sandbox, int archive, const struct image_facts *image,
                    const sbx_sandbox_options *options, sbx_error *error)
{
    const struct opening opening = working_folder_opening(image, options);
    scoped_buffer struct buffer payload = {0};
    put_text(&payload, opening.folder);
    put_number(&payload, opening.only_if_missing);
    put_own_mounts(&payload, image, options);
    return sandbox_restore(sandbox, archive, &payload, error);
}

static bool set_up(sbx_sandbox *sandbox, const struct image_facts *image,
                   const sbx_sandbox_options *options, sbx_error *error)
{
    const struct setup setup = {
        .cwd = options->cwd ? options->cwd : image->cwd,
        .disk = options->limits.disk,
        .volumes = image->volumes,
        .patience = GUEST_PATIENCE_SECONDS,
    };
    scoped_buffer struct buffer payload = {0};
    put_setup(&payload, &setup);
    put_own_mounts(&payload, image, options);
    if (ask(sandbox, FRAME_SETUP, &payload, error))
        return true;
    if (starts_with(error->message, GUEST_NO_USER))
        error->code = SBX_UNKNOWN_USER;
    /* No model has been near it yet. */
    if (error->blame == SBX_BLAME_MODEL)
        error->blame = SBX_BLAME_CALLER;
    return false;
}

static sbx_limits with_defaults(sbx_limits limits)
{
    return (sbx_limits){
        .pids = limits.pids ? limits.pids : 256,
        .memory = limits.memory ? limits.memory : 2 * GIB,
        .disk = limits.disk ? limits.disk : 4 * GIB,
        .cpus = limits.cpus > 0 ? limits.cpus : 1,
    };
}

static bool start(sbx_sandbox *sandbox, sbx_image *image, const sbx_sandbox_options *options,
                  const struct sandbox_settings *settings, sbx_error *error)
{
    struct link *link = &sandbox->link;
    sbx_engine *engine = image->engine;
    if (options->cwd && *options->cwd != '/')
        return fail(error, SBX_INVALID, "the working folder '%s' must start with /", options->cwd);
    const sbx_image *layered =
        engine_check_open(engine, error) ? image_to_start(image, error) : NULL;
    if (!layered)
        return false;
    link->engine = engine;
    link->pumps.loop = engine->loop;
    link->instance = engine->ops->start(engine, &layered->facts, options, settings, error);
    if (!link->instance)
        return false;
    sandbox->identity = *link->instance;
    if (engine_check_open(engine, error) && group_start(&engine->sandboxes, keep, sandbox, error))
        return true;
    engine->ops->remove(link->instance, &sandbox->removal);
    return false;
}

sbx_sandbox *sandbox_open(sbx_image *image, const sbx_sandbox_options *options,
                          const struct sandbox_settings *settings, sbx_error *error)
{
    /* The snapshot may be closed while this waits. */
    struct sandbox_settings chosen = *settings;
    chosen.restores = image->snapshot && image->snapshot->archive >= 0;
    scoped_fd int archive =
        chosen.restores ? fcntl(image->snapshot->archive, F_DUPFD_CLOEXEC, 0) : -1;
    sbx_sandbox *sandbox = allocate(sizeof *sandbox, error);
    if (!sandbox)
        return NULL;
    sbx_sandbox_options complete = *options;
    complete.limits = with_defaults(options->limits);
    sandbox->lineage = lineage_of(image);
    sandbox->lineage.may_differ |= !options->read_only;
    sandbox->lineage.most_size += 2 * (complete.limits.disk + complete.limits.memory);
    sandbox->gone = !start(sandbox, image, &complete, &chosen, error);
    if (!sandbox->gone &&
        (!chosen.restores || restore(sandbox, archive, &image->facts, &complete, error)) &&
        set_up(sandbox, &image->facts, &complete, error))
        return sandbox;

    sbx_error swept_later;
    sbx_sandbox_close(sandbox, &swept_later);
    free_sandbox(sandbox);
    error_wrap(error, "cannot start a sandbox");
    return NULL;
}

static bool read_setting(const char *setting, struct sandbox_settings *settings, sbx_error *error)
{
    if (equal(setting, "capabilities=container"))
        settings->capabilities = true;
    else if (equal(setting, "capabilities=none"))
        settings->capabilities = false;
    else
        return fail(error, SBX_INVALID, "a sandbox has no setting '%s'", setting);
    return true;
}

sbx_sandbox *sbx_sandbox_open_with(sbx_image *image, const sbx_sandbox_options *options,
                                   const char *const *settings, sbx_error *error)
{
    struct sandbox_settings read = {0};
    for (; settings && *settings; settings++)
        if (!read_setting(*settings, &read, error))
            return NULL;
    return sandbox_open(image, options, &read, error);
}

sbx_sandbox *sbx_sandbox_open(sbx_image *image, const sbx_sandbox_options *options,
                              sbx_error *error)
{
    return sbx_sandbox_open_with(image, options, NULL, error);
}

bool sbx_sandbox_close(sbx_sandbox *sandbox, sbx_error *error)
{
    break_as_closed(&sandbox->link);
    while (!sandbox->gone) {
        sbx_loop *loop = sandbox->link.engine->loop;
        loop_shield(loop);
        condition_wait(loop, &sandbox->went, INFINITY, error);
        loop_unshield(loop);
    }
    *error = sandbox->removal;
    sandbox->removal.code = SBX_OK;
    return error->code == SBX_OK;
}

void sbx_sandbox_free(sbx_sandbox *sandbox)
{
    if (!sandbox)
        return;
    break_as_closed(&sandbox->link);
    sandbox->abandoned = true;
    if (sandbox->gone)
        free_sandbox(sandbox);
}

bool sbx_sandbox_pause(sbx_sandbox *sandbox, sbx_error *error)
{
    return ask(sandbox, FRAME_PAUSE, &(struct buffer){0}, error);
}

bool sbx_sandbox_resume(sbx_sandbox *sandbox, sbx_error *error)
{
    return ask(sandbox, FRAME_RESUME, &(struct buffer){0}, error);
}

bool sbx_sandbox_kill_all(sbx_sandbox *sandbox, sbx_error *error)
{
    return ask(sandbox, FRAME_KILL_ALL, &(struct buffer){0}, error);
}
