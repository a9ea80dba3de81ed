#include "engine/local/images.h"

#include "base/cache.h"
#include "base/digest.h"
#include "base/file.h"
#include "engine/images.h"
#include "engine/local/buildah.h"
#include "engine/local/users.h"

#include <sys/file.h>

/* Each script is given the image's name in buildah's storage, and its folder in ours. */

/* Finding an image then costs one read, where buildah takes a tenth of a second to start. */
#define RECORD                                                                                     \
    "buildah inspect --type image \"$image\" > \"$folder/new.json\"\n"                             \
    "mv \"$folder/new.json\" \"$folder/image.json\""

#define NAMED "image=$1 folder=$2; shift 2\n"

static const char pull_script[] = NAMED "buildah pull --quiet \"$image\"\n" RECORD;

static const char import_script[] = NAMED BUILDAH_IMPORT RECORD;

static const char build_script[] = NAMED BUILDAH_BUILD("--pull-never") RECORD;

static const char unpack_script[] = NAMED "container=$(buildah from --pull-never \"$image\")\n"
                                          "mounted=$(buildah mount \"$container\")\n"
                                          "cp -a \"$mounted\" root\n"
                                          "buildah rm \"$container\"\n"
                                          "mv root \"$folder/root\"";

/* The folder goes last, since it is our only record of what buildah holds. */
static const char remove_script[] =
    NAMED "rm -f \"$folder/image.json\"\n"
          "if buildah inspect --type image \"$image\"; then buildah rmi --force \"$image\"; fi\n"
          "rm -rf \"$folder\"";

static struct path folder_of(const struct local *local, const char *name)
{
    return path_of("%s/images/%.32s", local->store.text, sha256(bytes_of(name)).hex);
}

struct path local_full_name(const char *name)
{
    bool has_registry = starts_with(name, "localhost/") ||
                        (strchr(name, '/') && strcspn(name, ".:") < strcspn(name, "/"));
    return path_of("%s%s", has_registry ? "" : "docker.io/", name);
}

/* Fails with SBX_ENGINE if the script does. */
static bool call_buildah(struct local *local, struct buildah_call *call, sbx_error *error)
{
    struct path image = local_full_name(call->name);
    struct path folder = folder_of(local, call->name);
    bool ran = make_folders(folder.text, error) &&
               path_write(path_of("%s/name", folder.text).text, bytes_of(call->name), error) &&
               buildah_run(local, call, (const char *[]){image.text, folder.text, NULL}, error);
    if (call->script != remove_script &&
        access(path_of("%s/image.json", folder.text).text, F_OK) != 0)
        users_remove_folder(local, folder.text, &(sbx_error){0});
    return ran && buildah_succeeded(call, SBX_ENGINE, error);
}

static const cJSON *config_in(const cJSON *record)
{
    return json_field(json_field(record, "OCIv1"), "config");
}

static bool load_record(const struct local *local, const char *name, cJSON **record,
                        sbx_error *error)
{
    return json_load(path_of("%s/image.json", folder_of(local, name).text).text, record, error) &&
           (*record || fail(error, SBX_NO_IMAGE, "the engine has no image %s", name));
}

/* Volumes are ordinary folders of the overlay here. */
bool local_find_image(sbx_engine *engine, const char *name, struct image_facts *facts,
                      sbx_error *error)
{
    scoped_json cJSON *record = NULL;
    if (!load_record(local_of(engine), name, &record, error))
        return false;
    /* As the image has it, since buildah's own reading can lose the health check. */
    scoped_json cJSON *original = cJSON_Parse(json_text(record, "Config"));
    const cJSON *config = original ? json_field(original, "config") : config_in(record);
    return facts_from_config(facts, json_text(record, "FromImageID"), config, error);
}

bool local_pull_image(sbx_engine *engine, const char *name, sbx_error *error)
{
    scoped_call struct buildah_call call = {.script = pull_script, .name = name};
    return call_buildah(local_of(engine), &call, error) ||
           (error->code == SBX_ENGINE &&
            explain_failed_pull(error->message, "buildah login", error));
}

bool local_import_image(sbx_engine *engine, const char *name, const char *tar_path,
                        sbx_error *error)
{
    scoped_call struct buildah_call call = {.script = import_script, .name = name};
    return buildah_give_archive(&call, tar_path, error) &&
           call_buildah(local_of(engine), &call, error);
}

bool local_build_image(sbx_engine *engine, const struct build *build, sbx_error *error)
{
    scoped_call struct buildah_call call = {.script = build_script, .name = build->name};
    bool built =
        buildah_give_build(&call, build, error) && call_buildah(local_of(engine), &call, error);
    scoped_buffer struct buffer log_end = {0};
    record_build_output(build, &log_end, buffer_bytes(&call.result.out));
    if (!built && error->code == SBX_ENGINE) {
        error->code = SBX_BUILD_FAILED;
        quote_build_log(&log_end, error);
    }
    return built;
}

bool local_remove_image(sbx_engine *engine, const char *name, sbx_error *error)
{
    scoped_call struct buildah_call call = {.script = remove_script, .name = name};
    return call_buildah(local_of(engine), &call, error);
}

bool local_has_image_folder(const struct local *local, const char *name)
{
    return access(folder_of(local, name).text, F_OK) == 0;
}

bool local_unpack_image(struct local *local, const char *name, struct unpacked *image,
                        sbx_error *error)
{
    image->root = path_of("%s/root", folder_of(local, name).text);
    if (!load_record(local, name, &image->record, error))
        return false;
    image->env = json_field(config_in(image->record), "Env");
    image->volumes = json_field(config_in(image->record), "Volumes");
    if (access(image->root.text, F_OK) == 0)
        return true;
    scoped_fd int unpacking = lock_open(image->root.text, error);
    scoped_call struct buildah_call call = {.script = unpack_script, .name = name};
    return unpacking >= 0 && lock_take(local->engine.loop, unpacking, LOCK_EX, error) &&
           (access(image->root.text, F_OK) == 0 || call_buildah(local, &call, error) ||
            fail_while(error, "cannot unpack %s", name));
}
