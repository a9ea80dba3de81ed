#include "engine/docker/container.h"

#include "base/digest.h"
#include "engine/guest.h"
#include "tree/tar.h"
#include "wire/network.h"

#include <stdlib.h>

#define HOSTS "127.0.0.1\tlocalhost sandbox\n::1\tlocalhost ip6-localhost ip6-loopback\n"

/*
 * Docker spends over half of a start on managing a network that is only loopback. Told not to, it
 * still makes the namespace, but leaves /etc/hosts to us, which takes a root that is ours to write.
 */
static bool can_skip_networking(const struct docker *docker, const sbx_sandbox_options *options)
{
    bool can = !docker->is_podman && !options->network && !options->read_only;
    for (size_t i = 0; i < options->mount_count; i++)
        can &= !starts_with(options->mounts[i].target, "/etc");
    for (size_t i = 0; i < options->tmpfs_count; i++)
        can &= !starts_with(options->tmpfs[i].path, "/etc");
    return can;
}

/* Forgets the opening's folder if it is there and may stay as it is. */
static bool check_opening(struct container *self, struct opening *opening, sbx_error *error)
{
    if (!opening->folder || !opening->only_if_missing)
        return true;
    scoped_buffer struct buffer path = {0};
    buffer_printf(&path, "/containers/%s/archive", self->instance.name);
    api_query(&path, "path", opening->folder);
    if (!api_call(self->docker, "HEAD", NULL, NULL, error, "%s", buffer_text(&path)))
        return error->code == SBX_NOT_FOUND;
    opening->folder = NULL;
    return true;
}

static bool put_files(struct container *self, const struct tar_member *members, size_t count,
                      sbx_error *error)
{
    scoped_buffer struct buffer archive = {0};
    scoped_buffer struct buffer path = {0};
    if (!tar_pack(members, count, &archive, error))
        return false;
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

/* Adds what the guest may lack the right to make. */
static bool furnish(struct container *self, struct opening opening, bool with_hosts,
                    bool with_name_server, sbx_error *error)
{
    if (!check_opening(self, &opening, error))
        return false;
    struct tar_member members[3];
    size_t count = 0;
    if (opening.folder)
        members[count++] =
            (struct tar_member){{.kind = ENTRY_FOLDER, .path = opening.folder + 1, .mode = 01777}};
    if (with_hosts)
        members[count++] = (struct tar_member){
            {.kind = ENTRY_FILE, .path = "etc/hosts", .mode = 0644}, bytes_of(HOSTS)};
    if (with_name_server)
        members[count++] =
            (struct tar_member){{.kind = ENTRY_FILE, .path = "etc/resolv.conf", .mode = 0644},
                                bytes_of("nameserver " ROUTED_NAME_SERVER "\n")};
    return count == 0 || put_files(self, members, count, error);
}

static bool create(struct container *self, const struct image_facts *image,
                   const sbx_sandbox_options *options, const struct sandbox_settings *settings,
                   sbx_error *error)
{
    bool skips_networking = can_skip_networking(self->docker, options);
    scoped_json cJSON *definition = container_definition(self->docker, image, options, settings);
    cJSON_AddBoolToObject(definition, "NetworkDisabled", skips_networking);
    /* A request dropped half-way could still make the container after we have looked for it. */
    loop_shield(self->docker->engine.loop);
    bool created = api_call(self->docker, "POST", definition, NULL, error,
                            "/containers/create?name=%s", self->instance.name);
    loop_unshield(self->docker->engine.loop);
    /* With no network, Podman leaves the image's own, which the guest then cannot change. */
    bool lacks_name_server = self->docker->is_podman && settings->routed && options->read_only;
    return created && furnish(self, working_folder_opening(image, options), skips_networking,
                              lacks_name_server, error);
}

/* Docker and Podman say it alike. */
static bool is_about_user(const sbx_error *error)
{
    return strstr(error->message, "no matching entries in ") ||
           strstr(error->message, "unable to find user ");
}

struct instance *container_start(sbx_engine *engine, const struct image_facts *image,
                                 const sbx_sandbox_options *options,
                                 const struct sandbox_settings *settings, sbx_error *error)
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
    if (create(self, image, options, settings, error) &&
        attach_open(&self->attachment, docker, name, error) &&
        api_call(docker, "POST", NULL, NULL, error, "/containers/%s/start", name))
        return &self->instance;

    if (is_about_user(error))
        error_set(error, SBX_UNKNOWN_USER, GUEST_NO_USER " '%s'", user_of(image, options));
    else if (error->code == SBX_NOT_FOUND)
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

/* A path that is too long for the engine may fill the message, and push out the cause. */
static bool blame_for_changes(sbx_error *error)
{
    bool is_cut = strlen(error->message) == sizeof error->message - 1;
    if (error->code == SBX_ENGINE && (is_cut || strstr(error->message, "file name too long")))
        error_set(error, SBX_BAD_PATH, "a path is too long for the engine");
    else if (error->code == SBX_TOO_LARGE)
        error_set(error, SBX_TOO_MANY, "too many files have changed");
    else
        return false;
    error->blame = SBX_BLAME_MODEL;
    return false;
}

bool container_list_changes(struct instance *instance, struct buffer *paths, sbx_error *error)
{
    scoped_json cJSON *changes = NULL;
    if (!api_call(((struct container *)instance)->docker, "GET", NULL, &changes, error,
                  "/containers/%s/changes", instance->name))
        return blame_for_changes(error);
    const cJSON *change;
    cJSON_ArrayForEach (change, changes)
        put_text(paths, json_text(change, "Path"));
    return buffer_check(paths, error);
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
