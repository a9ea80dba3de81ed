#include "engine/engine.h"

#include "base/digest.h"
#include "engine/docker/docker.h"
#include "engine/local/local.h"

#include <stdio.h>

const char *sbx_version(void)
{
    return SBX_VERSION;
}

sbx_engine *sbx_engine_open(sbx_loop *loop, const sbx_engine_options *options, sbx_error *error)
{
    sbx_engine common = {
        .loop = loop,
        .ephemeral = options->ephemeral,
        .allow_unenforced = options->allow_unenforced,
        .sandboxes = {.loop = loop},
        .owner = owner_self(),
    };
    snprintf(common.run, sizeof common.run, "%s", random_uuid().text);

    const char *name = options->name ? options->name : "auto";
    if (equal(name, "docker") || (equal(name, "auto") && docker_is_at_hand()))
        return docker_open(&common, error);
    if (!equal(name, "local") && !equal(name, "auto")) {
        error_set(error, SBX_INVALID, "there is no engine called '%s'; use auto, docker or local",
                  name);
        return NULL;
    }
    sbx_engine *engine = local_open(&common, error);
    if (!engine && equal(name, "auto") && error->code != SBX_CANCELLED)
        error_wrap(error, "no Docker engine answers, and the local engine cannot run");
    return engine;
}

bool engine_check_open(const sbx_engine *engine, sbx_error *error)
{
    return !engine->closed || fail(error, SBX_CLOSED, "the engine is closed");
}

const char *limit_name(enum limit limit)
{
    return limit == LIMIT_PIDS ? "pids" : limit == LIMIT_MEMORY ? "memory" : "cpus";
}

bool engine_check_limits(const sbx_engine *engine, const char *mend, sbx_error *error)
{
    scoped_buffer struct buffer names = {0};
    for (unsigned limit = 1; limit < ALL_LIMITS; limit <<= 1)
        if (engine->unenforced & limit)
            buffer_printf(&names, "%s%s", buffer_size(&names) ? " or " : "", limit_name(limit));
    return !engine->unenforced || engine->allow_unenforced ||
           fail(error, SBX_UNSUPPORTED,
                "the engine at %s cannot enforce a %s limit; %s, or do without by "
                "--allow-unenforced (SBX_ALLOW_UNENFORCED=1)",
                engine->address, buffer_text(&names), mend);
}

void engine_label_image(const sbx_engine *engine, const char *name, struct buffer *dockerfile)
{
    buffer_printf(dockerfile,
                  "LABEL " LABEL_IMAGE "=%s " LABEL_RUN "=%s " LABEL_HOST "=%s " LABEL_OWNER "=%s",
                  name, engine->run, engine->owner.host, engine->owner.process);
}

bool sbx_engine_close(sbx_engine *engine, sbx_error *error)
{
    if (engine->closed)
        return true;
    engine->closed = true;
    scoped_buffer struct buffer leftovers = {0};
    loop_shield(engine->loop);
    group_stop(&engine->sandboxes);
    engine->ops->close(engine, &leftovers);
    loop_unshield(engine->loop);
    return buffer_size(&leftovers) == 0 ||
           fail(error, SBX_LEFTOVERS, "cleaning up (label " LABEL_RUN "=%s) left these behind:%s",
                engine->run, buffer_text(&leftovers));
}

void sbx_engine_free(sbx_engine *engine)
{
    sbx_error unheard;
    if (!engine)
        return;
    sbx_engine_close(engine, &unheard);
    engine->ops->free(engine);
}
