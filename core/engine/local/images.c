#include "engine/local/images.h"

#include "base/cache.h"
#include "base/digest.h"
#include "base/file.h"
#include "engine/images.h"
#include "engine/local/buildah.h"
#include "engine/local/layers.h"
#include "engine/local/users.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#define ATTEMPTS 4
#define BUILDAH_ERROR 125
#define LAST_WORDS 1000

/* Each script is given the image's name in buildah's storage, and its folder in ours. */

/* Finding an image then costs one read, where buildah takes a tenth of a second to start. */
#define RECORD                                                                                     \
    "buildah inspect --type image \"$image\" > \"$folder/new.json\"\n"                             \
    "mv \"$folder/new.json\" \"$folder/image.json\""

#define NAMED "image=$1 folder=$2; shift 2\n"

static const char pull_script[] = NAMED "buildah pull --quiet \"$image\"\n" RECORD;

static const char import_script[] = NAMED BUILDAH_IMPORT RECORD;

/* Copying the empty folder is a step that only makes a layer. */
#define BUILD(flags)                                                                               \
    "mkdir empty\n" BUILDAH_BUILD("--pull-never --build-context=sbx-empty=empty " flags)

static const char steps_script[] = NAMED BUILD("--layers") RECORD;

static const char at_once_script[] = NAMED BUILD(BUILDAH_AT_ONCE) RECORD;

/*
 * Another spelling of the name, or a forced build, can take the name from an image that sandboxes
 * stand on. So buildah gets a second name for it, made of its folder's hash and its id.
 */
#define PIN "localhost/sbx-lua/pin:"

static const char pin_script[] = NAMED "buildah tag \"$1\" \"" PIN "${folder##*/}-$1\"";

/*
 * Is given the pins. rmi goes on to the image's steps, and fails at one that a build is using,
 * whose container --force would remove. The folder goes last, since it is our only record.
 */
static const char remove_script[] =
    NAMED "rm -f \"$folder/image.json\" \"$folder\"/*.layers\n"
          "has() { buildah inspect --type image \"$1\" > /dev/null 2>&1; }\n"
          "for name in \"$@\" \"$image\"; do\n"
          "  buildah rmi \"$name\" || ! has \"$name\" || buildah rmi --force \"$name\"\n"
          "done\n"
          "rm -rf \"$folder\"";

/*
 * Is given all pins, since the first release removes an image's folder and leaves its pin. No
 * command removes the layers of an interrupted pull, so the last image takes the storage with it.
 */
static const char prune_script[] =
    "buildah rm --all\n"
    "for pin; do\n"
    "  hash=${pin##*:}; [ -d \"$SBX_STORE/images/${hash%-*}\" ] || buildah rmi \"$pin\"\n"
    "done\n"
    "buildah rmi --prune\n"
    "[ -n \"$(ls \"$SBX_STORE/images\")\" ] || rm -rf \"$SBX_STORE\"/storage/overlay*/*";

struct path local_image_folder(const struct local *local, const char *name)
{
    return path_of("%s/images/%.32s", local->store.text, sha256(bytes_of(name)).hex);
}

struct path local_full_name(const char *name)
{
    bool has_registry = starts_with(name, "localhost/") ||
                        (strchr(name, '/') && strcspn(name, ".:") < strcspn(name, "/"));
    return path_of("%s%s", has_registry ? "" : "docker.io/", name);
}

/* Whether the script failed, and buildah's own last words have this in them. */
static bool complains_of(const struct buildah_call *call, const char *sign)
{
    const char *said = buffer_text(&call->result.out);
    size_t size = buffer_size(&call->result.out), tail = smaller(size, LAST_WORDS);
    return call->result.code == BUILDAH_ERROR &&
           (memmem(said + size - tail, tail, sign, strlen(sign)) ||
            strstr(buffer_text(&call->result.err), sign));
}

/*
 * Fails with SBX_ENGINE if the script does. buildah looks through all its images for steps and
 * layers to use again, and gives up if another process removes one meanwhile.
 */
static bool call_buildah(struct local *local, struct buildah_call *call, sbx_error *error)
{
    struct path image = local_full_name(call->name);
    struct path folder = local_image_folder(local, call->name);
    bool ran = make_folders(folder.text, error) &&
               path_write(path_of("%s/name", folder.text).text, bytes_of(call->name), error);
    for (int attempt = 0; ran && attempt < ATTEMPTS; attempt++) {
        program_result_free(&call->result);
        ran = buildah_run(local, call, (const char *[]){image.text, folder.text, NULL}, error);
        if (!complains_of(call, " not known"))
            break;
    }
    if (call->script != remove_script &&
        access(path_of("%s/image.json", folder.text).text, F_OK) != 0)
        users_remove_folder(local, folder.text, &(sbx_error){0});
    return ran && buildah_succeeded(call, SBX_ENGINE, error);
}

const cJSON *record_config(const cJSON *record)
{
    return json_field(json_field(record, "OCIv1"), "config");
}

const char *record_id(const cJSON *record)
{
    return json_text(record, "FromImageID");
}

/* Volumes are ordinary folders of the overlay here. */
bool record_facts(const cJSON *record, const char *id, struct image_facts *facts, sbx_error *error)
{
    /* As the image has it, since buildah's own reading can lose the health check. */
    scoped_json cJSON *original = cJSON_Parse(json_text(record, "Config"));
    const cJSON *config = original ? json_field(original, "config") : record_config(record);
    return facts_from_config(facts, id, config, error);
}

static bool load_record(const char *folder, const char *name, cJSON **record, sbx_error *error)
{
    return json_load(path_of("%s/image.json", folder).text, record, error) &&
           (*record || fail(error, SBX_NO_IMAGE, "the engine has no image %s", name));
}

/* The time of its name's file tells when it was last wanted. */
bool local_find_image(sbx_engine *engine, const char *name, struct image_facts *facts,
                      sbx_error *error)
{
    const struct path folder = local_image_folder(local_of(engine), name);
    scoped_json cJSON *record = NULL;
    utimensat(AT_FDCWD, path_of("%s/name", folder.text).text, NULL, 0);
    return load_record(folder.text, name, &record, error) &&
           record_facts(record, record_id(record), facts, error);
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
    scoped_call struct buildah_call call = {
        .script = build->keeps_steps ? steps_script : at_once_script, .name = build->name};
    bool built =
        buildah_give_build(&call, build, error) && call_buildah(local_of(engine), &call, error);
    /* buildah cannot go step by step from a base that lacks the history of its layers. */
    if (!built && call.script == steps_script && complains_of(&call, "history lists")) {
        call.script = at_once_script;
        built = call_buildah(local_of(engine), &call, error);
    }
    scoped_buffer struct buffer log_end = {0};
    record_build_output(build, &log_end, buffer_bytes(&call.result.out));
    if (!built && error->code == SBX_ENGINE) {
        error->code = SBX_BUILD_FAILED;
        quote_build_log(&log_end, error);
    }
    return built;
}

/* The words belong to the catalog. */
static void add_names(const struct catalog *catalog, const char *prefix, struct buffer *words)
{
    const cJSON *image, *name;
    cJSON_ArrayForEach (image, catalog->images)
        cJSON_ArrayForEach (name, json_field(image, "names"))
            if (cJSON_IsString(name) && starts_with(name->valuestring, prefix))
                add_word(words, name->valuestring);
}

bool local_remove_image(sbx_engine *engine, const char *name, sbx_error *error)
{
    struct local *local = local_of(engine);
    const struct path folder = local_image_folder(local, name);
    scoped_fd int unheld = open(folder.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (unheld < 0)
        return errno == ENOENT || fail_errno(error, "%s", folder.text);
    if (flock(unheld, LOCK_EX | LOCK_NB) != 0)
        return fail(error, SBX_LEFTOVERS, "a sandbox or a snapshot stands on it");
    scoped_catalog struct catalog catalog = {0};
    scoped_call struct buildah_call call = {.script = remove_script, .name = name};
    if (!catalog_load(local, &catalog, error))
        return false;
    add_names(&catalog, path_of(PIN "%s-", strrchr(folder.text, '/') + 1).text, &call.words);
    /* Two removals at once could each leave to the other the layers that they share. */
    scoped_fd int removing = lock_open("the local engine's removals", error);
    return removing >= 0 && lock_take(engine->loop, removing, LOCK_EX, error) &&
           call_buildah(local, &call, error);
}

bool local_prune_images(struct local *local, sbx_error *error)
{
    scoped_catalog struct catalog catalog = {0};
    scoped_call struct buildah_call call = {.script = prune_script};
    if (!catalog_load(local, &catalog, error))
        return false;
    add_names(&catalog, PIN, &call.words);
    return buildah_run_alone(local, &call, error);
}

/* The list appears in one step, and last, so that its being there shows that all is done. */
static bool list_layers(struct local *local, const char *name, const char *id, const char *list,
                        sbx_error *error)
{
    scoped_fd int listing = lock_open(list, error);
    if (listing < 0 || !lock_take(local->engine.loop, listing, LOCK_EX, error))
        return false;
    if (access(list, F_OK) == 0)
        return true;
    scoped_buffer struct buffer lines = {0};
    scoped_call struct buildah_call call = {.script = pin_script, .name = name};
    add_word(&call.words, id);
    const struct path draft = path_of("%s.new", list);
    return layers_prepare(local, id, &lines, error) && call_buildah(local, &call, error) &&
           path_write(draft.text, buffer_bytes(&lines), error) &&
           (rename(draft.text, list) == 0 || fail_errno(error, "%s", list));
}

int local_open_image(struct local *local, const char *name, cJSON **record, struct buffer *layers,
                     sbx_error *error)
{
    const struct path folder = local_image_folder(local, name);
    scoped_fd int held = open(folder.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (held < 0 && errno != ENOENT) {
        error_set_errno(error, "%s", folder.text);
        return -1;
    }
    if ((held >= 0 && !lock_take(local->engine.loop, held, LOCK_SH, error)) ||
        !load_record(folder.text, name, record, error))
        return -1;
    const struct path list = path_of("%s/%s.layers", folder.text, record_id(*record));
    if ((access(list.text, F_OK) == 0 ||
         list_layers(local, name, record_id(*record), list.text, error)) &&
        file_read(list.text, MIB, layers, error))
        return take_fd(&held);
    error_wrap(error, "cannot prepare the layers of %s", name);
    return -1;
}
