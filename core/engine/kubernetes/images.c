#include "engine/kubernetes/images.h"

#include "base/digest.h"
#include "engine/guest.h"
#include "engine/images.h"

#include <ctype.h>
#include <sys/utsname.h>

#define READABLE_PART_OF_TAG 80

/*
 * A registry cannot set a tag only if it is free. So a maker looks, sets it at once, and then waits
 * out any other who looked in between, before it reads which image stands.
 */
#define SECONDS_TO_SETTLE 2

static struct path tag_of(const char *name)
{
    struct path tag = path_of("%.*s-%.12s", READABLE_PART_OF_TAG, name, sha256(bytes_of(name)).hex);
    for (char *at = tag.text; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == tag.text || !strchr(".-", *at)))
            *at = '_';
    return tag;
}

static struct path tag_with_guest(const struct digest *image)
{
    return path_of("guest-%.16s-%.16s", strchr(image->text, ':') + 1,
                   sha256((sbx_bytes){guest_program, guest_program_size}).hex);
}

/* The same image and guest give the same digest, so any number may do this at once. */
static bool push_with_guest(struct registry *registry, const char *tag, cJSON *manifest,
                            cJSON *config, struct digest *digest, sbx_error *error)
{
    scoped_buffer struct buffer layer = {0};
    scoped_buffer struct buffer config_text = {0};
    cJSON *layers = json_field(manifest, "layers");
    cJSON *ids = json_field(json_field(config, "rootfs"), "diff_ids");
    if (!cJSON_IsArray(layers) || !cJSON_IsArray(ids))
        return fail(error, SBX_ENGINE, "it has no list of layers");
    if (!guest_pack_layer(&layer, error))
        return false;
    cJSON_AddItemToArray(ids, cJSON_CreateString(digest_of(buffer_bytes(&layer)).text));
    cJSON_DeleteItemFromObject(config, "history");
    json_print(config, &config_text);

    cJSON *descriptor = cJSON_CreateObject();
    cJSON_AddItemToArray(layers, descriptor);
    cJSON_DeleteItemFromObject(manifest, "config");
    return buffer_check(&config_text, error) &&
           registry_put_blob(registry, LAYER_TYPE, buffer_bytes(&layer), descriptor, error) &&
           registry_put_blob(registry, CONFIG_TYPE, buffer_bytes(&config_text),
                             cJSON_AddObjectToObject(manifest, "config"), error) &&
           registry_put_manifest(registry, tag, manifest, digest, error);
}

/* It may change the manifest and the config. */
static bool find_with_guest(struct registry *registry, const struct digest *image, cJSON *manifest,
                            cJSON *config, struct image_facts *facts, sbx_error *error)
{
    const struct path tag = tag_with_guest(image);
    struct digest digest;
    if (!registry_get_manifest(registry, tag.text, NULL, &digest, error) &&
        (error->code != SBX_NOT_FOUND ||
         !push_with_guest(registry, tag.text, manifest, config, &digest, error))) {
        if (error->code == SBX_NOT_FOUND)
            error->code = SBX_ENGINE;
        return false;
    }
    snprintf(facts->reference, sizeof facts->reference, "%s@%s", registry->name, digest.text);
    return true;
}

static bool read_facts(const cJSON *manifest, const cJSON *config, struct image_facts *facts,
                       sbx_error *error)
{
    scoped_json cJSON *settings = cJSON_Duplicate(json_field(config, "config"), true);
    const char *check = json_text(json_field(manifest, "annotations"), ANNOTATION_HEALTHCHECK);
    if (*check && !json_field(settings, "Healthcheck"))
        cJSON_AddItemToObject(settings, "Healthcheck", cJSON_Parse(check));
    scoped_buffer struct buffer volumes = {0};
    const cJSON *volume;
    cJSON_ArrayForEach (volume, json_field(settings, "Volumes"))
        buffer_printf(&volumes, "%s\n", volume->string ? volume->string : "");
    return facts_from_config(facts, json_text(json_field(manifest, "config"), "digest"), settings,
                             error) &&
           copy_fact(facts->volumes, sizeof facts->volumes, buffer_text(&volumes), error);
}

static void remember(struct cluster *cluster, const char *name, const cJSON *manifest,
                     const struct digest *digest)
{
    const cJSON *annotations = json_field(manifest, "annotations");
    cJSON_DeleteItemFromObjectCaseSensitive(cluster->images, name);
    cJSON *known = cJSON_AddObjectToObject(cluster->images, name);
    cJSON_AddStringToObject(known, ANNOTATION_USERS, json_text(annotations, ANNOTATION_USERS));
    cJSON_AddStringToObject(known, ANNOTATION_GROUPS, json_text(annotations, ANNOTATION_GROUPS));
    cJSON_AddStringToObject(known, ANNOTATION_BASE,
                            path_of("%s@%s", cluster->registry.name, digest->text).text);
}

bool cluster_find_image(sbx_engine *engine, const char *name, struct image_facts *facts,
                        sbx_error *error)
{
    struct registry *registry = &cluster_of(engine)->registry;
    scoped_json cJSON *manifest = NULL;
    scoped_json cJSON *config = NULL;
    struct digest digest;
    if (!registry_get_manifest(registry, tag_of(name).text, &manifest, &digest, error) ||
        !registry_get_config(registry, manifest, &config, error))
        return error->code == SBX_NOT_FOUND &&
               fail(error, SBX_NO_IMAGE, "the registry %s has no image %s", registry->name, name);
    remember(cluster_of(engine), name, manifest, &digest);
    return read_facts(manifest, config, facts, error) &&
           (find_with_guest(registry, &digest, manifest, config, facts, error) ||
            fail_while(error, "cannot add the guest to %s", name));
}

static const char *own_architecture(struct utsname *system)
{
    uname(system);
    return equal(system->machine, "x86_64")    ? "amd64"
           : equal(system->machine, "aarch64") ? "arm64"
                                               : system->machine;
}

bool images_find_guest_alone(struct cluster *cluster, struct image_facts *facts, sbx_error *error)
{
    scoped_json cJSON *manifest =
        cJSON_Parse("{\"schemaVersion\": 2, \"mediaType\": \"" MANIFEST_TYPE "\", \"layers\": []}");
    scoped_json cJSON *config =
        cJSON_Parse("{\"os\": \"linux\", \"rootfs\": {\"type\": \"layers\", \"diff_ids\": []}}");
    cJSON_AddStringToObject(config, "architecture", own_architecture(&(struct utsname){0}));
    const struct digest nothing = digest_of(bytes_of(""));
    *facts = (struct image_facts){.name = "the guest"};
    return find_with_guest(&cluster->registry, &nothing, manifest, config, facts, error);
}

static bool look_up_tag(struct registry *registry, const char *tag, struct digest *digest,
                        sbx_error *error)
{
    *digest = (struct digest){""};
    return registry_get_manifest(registry, tag, NULL, digest, error) ||
           error->code == SBX_NOT_FOUND;
}

bool images_look_up(struct cluster *cluster, const char *name, struct digest *digest,
                    sbx_error *error)
{
    return look_up_tag(&cluster->registry, tag_of(name).text, digest, error);
}

bool images_publish(struct cluster *cluster, const char *name, const cJSON *manifest,
                    const struct digest *before, sbx_error *error)
{
    struct digest standing;
    if (!images_look_up(cluster, name, &standing, error))
        return false;
    bool is_free = !*standing.text || equal(standing.text, before->text);
    return (!is_free || registry_put_manifest(&cluster->registry, tag_of(name).text, manifest,
                                              &standing, error)) &&
           loop_sleep(cluster->engine.loop, SECONDS_TO_SETTLE, error);
}

static bool remove_tag(struct registry *registry, const char *tag, sbx_error *error)
{
    struct digest digest;
    return look_up_tag(registry, tag, &digest, error) &&
           (!*digest.text || registry_delete_manifest(registry, &digest, error) ||
            error->code == SBX_NOT_FOUND);
}

bool cluster_remove_image(sbx_engine *engine, const char *name, sbx_error *error)
{
    struct cluster *cluster = cluster_of(engine);
    struct digest digest;
    cJSON_DeleteItemFromObjectCaseSensitive(cluster->images, name);
    if (!images_look_up(cluster, name, &digest, error))
        return false;
    return !*digest.text ||
           (remove_tag(&cluster->registry, tag_with_guest(&digest).text, error) &&
            remove_tag(&cluster->registry, tag_of(name).text, error) &&
            images_look_up(cluster, name, &digest, error) &&
            (!*digest.text || fail(error, SBX_LEFTOVERS, "the registry still has it")));
}
