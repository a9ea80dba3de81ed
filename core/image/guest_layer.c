/* The guest reaches a sandbox as a layer, which works with a read-only root and a remote engine. */
#include "image/image.h"

#include "base/digest.h"
#include "base/path.h"
#include "engine/guest.h"
#include "tree/tar.h"
#include "wire/message.h"

#include <stdio.h>

static bool build_on(sbx_engine *engine, const char *name, const char *base, bool by_buildkit,
                     sbx_error *error)
{
    scoped_buffer struct buffer layer = {0};
    scoped_buffer struct buffer dockerfile = {0};
    scoped_buffer struct buffer context = {0};
    buffer_printf(&dockerfile, "FROM %s\nADD layer.tar /\n", base);
    engine_label_image(engine, name, &dockerfile);
    if (!guest_pack_layer(&layer, error) || !buffer_check(&dockerfile, error))
        return false;

    const struct tar_member members[] = {
        {{.kind = ENTRY_FILE, .path = "Dockerfile", .mode = 0644}, buffer_bytes(&dockerfile)},
        {{.kind = ENTRY_FILE, .path = "layer.tar", .mode = 0644}, buffer_bytes(&layer)},
    };
    if (!tar_pack(members, COUNT(members), &context, error))
        return false;
    const struct build build = {
        .name = name,
        .context = buffer_bytes(&context),
        .dockerfile = "Dockerfile",
        .needs_buildkit = by_buildkit,
        .log = -1,
    };
    return engine->ops->build_image(engine, &build, error);
}

/*
 * On the containerd store, each step of the classic builder reads the whole image. BuildKit does
 * not, but its cache outlasts the run, and it takes no image by its id alone.
 */
static bool suits_buildkit(const sbx_image *base)
{
    return base->engine->has_containerd_store && !base->engine->ephemeral &&
           !strstr(base->name, "sha256:") && !strstr(base->facts.id, base->name);
}

static bool build_layer(sbx_engine *engine, const char *name, void *image, sbx_error *error)
{
    const sbx_image *base = image;
    if (suits_buildkit(base)) {
        if (build_on(engine, name, path_of("%s@%s", base->name, base->facts.id).text, true, error))
            return true;
        /* The name may have gone to another image meanwhile. */
        if (error->code != SBX_BUILD_FAILED)
            return fail_while(error, "cannot add the guest to %s", base->name);
    }
    return build_on(engine, name, base->facts.id, false, error) ||
           fail_while(error, "cannot add the guest to %s", base->name);
}

const sbx_image *image_with_guest(sbx_image *image, sbx_error *error)
{
    if (image->use_lock < 0) {
        error_set(error, SBX_CLOSED, "the image %s is closed", image->name);
        return NULL;
    }
    if (image->engine->brings_guest)
        return image;
    if (!mutex_lock(image->engine->loop, &image->adding_guest, error))
        return NULL;
    if (!image->with_guest) {
        char name[64];
        snprintf(name, sizeof name, "sbx-lua/guest:%.16s-%.16s",
                 sha256(bytes_of(image->facts.id)).hex,
                 sha256((sbx_bytes){guest_program, guest_program_size}).hex);
        image->with_guest = image_obtain(image->engine, name, build_layer, image, error);
    }
    mutex_unlock(&image->adding_guest);
    return image->with_guest;
}
