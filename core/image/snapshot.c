#include "image/snapshot.h"

#include "base/digest.h"
#include "base/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

struct lineage lineage_of(const sbx_image *image)
{
    if (image->snapshot)
        return image->snapshot->lineage;
    struct lineage lineage = {0};
    memcpy(lineage.image, image->name, sizeof lineage.image);
    memcpy(lineage.image_id, image->facts.id, sizeof lineage.image_id);
    return lineage;
}

/* It holds the image anew, so that whoever else does may close it. */
static bool hold_base(sbx_image *image, sbx_error *error)
{
    struct snapshot *self = image->snapshot;
    self->base = image_obtain(image->engine, self->lineage.image, NULL, NULL, error);
    if (!self->base)
        return false;
    if (!equal(self->base->facts.id, self->lineage.image_id))
        return fail(error, SBX_NO_IMAGE, "%s is no longer the image that the sandbox started from",
                    self->lineage.image);
    image->facts = self->base->facts;
    image->facts.name = image->name;
    image->facts.config = &image->config;
    snprintf(image->facts.id, sizeof image->facts.id, "sha256:%s",
             sha256(bytes_of(image->name)).hex);
    buffer_append(&image->config, buffer_bytes(&self->base->config));
    return buffer_check(&image->config, error);
}

sbx_image *snapshot_new(sbx_engine *engine, const struct lineage *lineage, sbx_error *error)
{
    sbx_image *image = allocate(sizeof *image, error);
    if (!image)
        return NULL;
    image->engine = engine;
    image->use_lock = -1;
    snprintf(image->name, sizeof image->name, "sbx-lua/snapshot:%s", random_uuid().text);
    image->snapshot = allocate(sizeof *image->snapshot, error);
    if (image->snapshot)
        *image->snapshot = (struct snapshot){.lineage = *lineage, .archive = -1};
    if (image->snapshot && hold_base(image, error))
        return image;
    sbx_image_free(image);
    return NULL;
}

sbx_image *snapshot_load(const sbx_image *image, const char *path, sbx_error *error)
{
    scoped_fd int archive = file_open_regular(path, O_RDONLY, error);
    if (archive < 0)
        return NULL;
    struct lineage lineage = lineage_of(image);
    lineage.most_size = (uint64_t)lseek(archive, 0, SEEK_END);
    lineage.may_differ = true;
    sbx_image *loaded = snapshot_new(image->engine, &lineage, error);
    if (loaded && lineage.most_size > 0)
        loaded->snapshot->archive = take_fd(&archive);
    return loaded;
}

const sbx_image *image_to_start(sbx_image *image, sbx_error *error)
{
    const struct snapshot *self = image->snapshot;
    if (!self)
        return image_with_guest(image, error);
    if (self->is_closed) {
        error_set(error, SBX_CLOSED, "the snapshot is closed");
        return NULL;
    }
    return self->is_in_engine ? image : image_with_guest(self->base, error);
}

bool snapshot_close(sbx_image *image, sbx_error *error)
{
    struct snapshot *self = image->snapshot;
    sbx_engine *engine = image->engine;
    if (self->is_closed)
        return true;
    self->is_closed = true;
    close_fd(&self->archive);
    loop_shield(engine->loop);
    bool removed = !self->is_in_engine || engine->closed ||
                   engine->ops->remove_image(engine, image->name, error);
    loop_unshield(engine->loop);
    if (!removed)
        return fail(error, SBX_LEFTOVERS, "cannot remove a snapshot: %s", error->message);
    return sbx_image_close(self->base, error);
}

void snapshot_free(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    close_fd(&snapshot->archive);
    sbx_image_free(snapshot->base);
    free(snapshot);
}
