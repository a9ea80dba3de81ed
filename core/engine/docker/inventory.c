#include "engine/docker/inventory.h"

#include "engine/docker/container.h"
#include "engine/docker/images.h"

bool list_containers(struct docker *docker, const char *label, bool with_sizes, cJSON **containers,
                     sbx_error *error)
{
    scoped_buffer struct buffer path = {0};
    scoped_json cJSON *filters = cJSON_CreateObject();
    json_add_list(filters, "label", (const char *[]){label, NULL});
    buffer_printf(&path, "/containers/json?all=1%s", with_sizes ? "&size=1" : "");
    api_query_json(&path, "filters", filters);
    return buffer_check(&path, error) &&
           api_call(docker, "GET", NULL, containers, error, "%s", buffer_text(&path));
}

/* Someone's own container made from one of our images has its labels, but not our name. */
const char *sandbox_name(const cJSON *container)
{
    const char *name = cJSON_GetStringValue(cJSON_GetArrayItem(json_field(container, "Names"), 0));
    return name && starts_with(name, "/" CONTAINER_PREFIX) ? name + 1 : NULL;
}

enum standing container_standing(const struct docker *docker, const cJSON *container)
{
    const struct owner *self = &docker->engine.owner;
    const cJSON *labels = json_field(container, "Labels");
    /* One that runs did not outlive a boot: its owner is on a twin of this machine. */
    if (!equal(json_text(labels, LABEL_HOST), self->host) &&
        equal(json_text(container, "State"), "running"))
        return STANDING_ELSEWHERE;
    return owner_standing(self, labels);
}

static void add_sandbox(struct docker *docker, const cJSON *container, struct buffer *inventory)
{
    const char *name = sandbox_name(container);
    if (!name)
        return;
    struct item item =
        item_of(KIND_SANDBOX, name, &docker->engine.owner, json_field(container, "Labels"));
    item.standing = container_standing(docker, container);
    item.created = json_number(container, "Created");
    item.size = json_number(container, "SizeRw");
    inventory_add(inventory, &item);
}

static cJSON *image_with_id(const cJSON *images, const char *id)
{
    cJSON *image;
    cJSON_ArrayForEach (image, images)
        if (equal(json_text(image, "Id"), id))
            return image;
    return NULL;
}

/* Our locks do not show what is used by other hosts and users, or by someone's own containers. */
static void mark_as_used(cJSON *images, const char *id)
{
    for (cJSON *image; (image = image_with_id(images, id)) && !json_field(image, "Used");) {
        cJSON_AddTrueToObject(image, "Used");
        id = json_text(image, "ParentId");
    }
}

/* Likewise an image built on one of ours has its labels, but not the name that they give. */
static bool has_tag(const cJSON *image, const char *name)
{
    const cJSON *tag;
    cJSON_ArrayForEach (tag, json_field(image, "RepoTags"))
        if (cJSON_IsString(tag) && equal(tag->valuestring, name))
            return true;
    return false;
}

static void add_image(const struct owner *self, const cJSON *image, struct buffer *inventory)
{
    const cJSON *labels = json_field(image, "Labels");
    const char *name = json_text(labels, LABEL_IMAGE);
    if (!has_tag(image, name))
        return;
    struct item item = item_of(KIND_IMAGE, name, self, labels);
    /* The first release gave its images no such label. */
    const char *machine = json_text(labels, LABEL_MACHINE);
    if (*machine && !equal(machine, self->machine))
        item.standing = STANDING_ELSEWHERE;
    else if (item.standing != STANDING_LIVE)
        item.standing = json_field(image, "Used") ? STANDING_LIVE : STANDING_CACHED;
    item.created = json_number(image, "Created");
    item.size = json_number(image, "Size");
    inventory_add(inventory, &item);
}

bool docker_list(sbx_engine *engine, struct buffer *inventory, sbx_error *error)
{
    struct docker *docker = docker_of(engine);
    scoped_json cJSON *images = NULL;
    scoped_json cJSON *containers = NULL;
    if (!api_call(docker, "GET", NULL, &images, error, "/images/json?all=1") ||
        !list_containers(docker, LABEL_HOST, true, &containers, error))
        return false;

    const cJSON *each;
    cJSON_ArrayForEach (each, containers) {
        add_sandbox(docker, each, inventory);
        if (!sandbox_name(each) || container_standing(docker, each) != STANDING_DEAD)
            mark_as_used(images, json_text(each, "ImageID"));
    }
    cJSON_ArrayForEach (each, images)
        add_image(&engine->owner, each, inventory);
    claims_list(KIND_BUILDER, engine->address, inventory);
    return true;
}

bool docker_discard(sbx_engine *engine, const struct item *item, sbx_error *error)
{
    const char *name = item->name.text;
    if (equal(item->kind, KIND_IMAGE))
        return docker_remove_image(engine, name, error);
    if (equal(item->kind, KIND_BUILDER))
        return discard_builder(docker_of(engine), name, error);
    return remove_container(docker_of(engine), name, error);
}
