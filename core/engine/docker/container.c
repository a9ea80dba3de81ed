#include "engine/docker/container.h"

#include "base/digest.h"
#include "engine/guest.h"
#include "tree/tar.h"

#include <stdlib.h>

static bool open_folder(struct container *self, struct opening opening, sbx_error *error)
{
    const char *folder = opening.folder;
    scoped_buffer struct buffer path = {0};
    buffer_printf(&path, "/containers/%s/archive", self->instance.name);
    api_query(&path, "path", folder);
    if (opening.only_if_missing &&
        api_call(self->docker, "HEAD", NULL, NULL, error, "%s", buffer_text(&path)))
        return true;
    if (opening.only_if_missing && error->code != SBX_NOT_FOUND)
        return false;

    scoped_buffer struct buffer archive = {0};
    const struct tar_member member = {{.kind = ENTRY_FOLDER, .path = folder + 1, .mode = 01777}};
    if (!tar_pack(&member, 1, &archive, error))
        return false;
    buffer_clear(&path);
    buffer_printf(&path, "/containers/%s/archive?path=/&noOverwriteDirNonDir=1",
                  self->instance.name);
    struct http_request request = {
        .method = "PUT",
        .url = buffer_text(&path),
        .headers = (const char *[]){"Content-Type: application/x-tar", NULL},
        .body = buffer_bytes(&archive),
        .timeout = API_TIMEOUT,
    };
    scoped_http struct http_call *call = api_open(self->docker, request, error);
    return call != NULL;
}

static bool create(struct container *self, const struct image_facts *image,
                   const sbx_sandbox_options *options, sbx_error *error)
{
    scoped_json cJSON *definition = container_definition(&self->docker->engine, image, options);
    /* A request dropped half-way could still make the container after we have looked for it. */
    loop_shield(self->docker->engine.loop);
    bool created = api_call(self->docker, "POST", definition, NULL, error,
                            "/containers/create?name=%s", self->instance.name);
    loop_unshield(self->docker->engine.loop);

    struct opening opening = working_folder_opening(image, options);
    return created && (!opening.folder || open_folder(self, opening, error));
}

struct instance *container_start(sbx_engine *engine, const struct image_facts *image,
                                 const sbx_sandbox_options *options, sbx_error *error)
{
    struct docker *docker = docker_of(engine);
    struct container *self = events_subscribe(docker, error) ? allocate(sizeof *self, error) : NULL;
    if (!self)
        return NULL;
    self->docker = docker;
    char *name = self->instance.name;
    snprintf(name, sizeof self->instance.name, CONTAINER_PREFIX "%s", random_uuid().text);
    LIST_INSERT_HEAD(&docker->containers, self, link);

    /* Attached before it starts, so that it never runs without a stream whose end stops it. */
    if (create(self, image, options, error) &&
        attach_open(&self->attachment, docker, name, error) &&
        api_call(docker, "POST", NULL, NULL, error, "/containers/%s/start", name))
        return &self->instance;

    if (error->code == SBX_NOT_FOUND)
        error->code = SBX_ENGINE;
    sbx_error swept_later;
    container_remove(&self->instance, &swept_later);
    return NULL;
}

bool container_read(struct instance *instance, struct buffer *into, sbx_error *error)
{
    return attach_read(&((struct container *)instance)->attachment, into, error);
}

bool container_write(struct instance *instance, sbx_bytes bytes, sbx_error *error)
{
    return connection_write(&((struct container *)instance)->attachment.connection, bytes, error);
}

bool container_remove(struct instance *instance, sbx_error *error)
{
    struct container *self = (struct container *)instance;
    attach_close(&self->attachment);
    LIST_REMOVE(self, link);
    bool removed = remove_container(self->docker, instance->name, error);
    free(self);
    return removed;
}
