#include "engine/local/layers.h"

#include "base/file.h"
#include "engine/local/users.h"

#include <errno.h>
#include <ftw.h>
#include <stdlib.h>
#include <sys/xattr.h>

#define LAYERS "storage/overlay"
#define TRUSTED_OPAQUE "trusted.overlay.opaque"
#define USER_OPAQUE "user.overlay.opaque"
#define LARGEST_LIST GIB
#define FOLDERS_KEPT_OPEN 32

/* The catalog */

static int compare_layers(const void *one, const void *other)
{
    return strcmp(((const struct layer *)one)->id, ((const struct layer *)other)->id);
}

static struct layer *find_layer(const struct catalog *catalog, const char *id)
{
    return bsearch(&(struct layer){.id = id}, catalog->layers, catalog->layer_count,
                   sizeof(struct layer), compare_layers);
}

static bool load_list(const struct local *local, const char *kind, cJSON **list, sbx_error *error)
{
    const struct path file = path_of("%s/" LAYERS "-%s/%s.json", local->store.text, kind, kind);
    scoped_buffer struct buffer text = {0};
    if (!file_read(file.text, LARGEST_LIST, &text, error))
        return error->code == SBX_NOT_FOUND;
    *list = cJSON_Parse(buffer_text(&text));
    return *list || buffer_size(&text) == 0 ||
           fail(error, SBX_ENGINE, "%s is not valid JSON", file.text);
}

/* Images are read first, since an image is listed only after its layers. */
bool catalog_load(const struct local *local, struct catalog *catalog, sbx_error *error)
{
    if (!load_list(local, "images", &catalog->images, error) ||
        !load_list(local, "layers", &catalog->layer_list, error))
        return false;
    size_t count = (size_t)cJSON_GetArraySize(catalog->layer_list);
    catalog->layers = allocate((count + 1) * sizeof(struct layer), error);
    if (!catalog->layers)
        return false;
    const cJSON *entry;
    cJSON_ArrayForEach (entry, catalog->layer_list)
        catalog->layers[catalog->layer_count++] =
            (struct layer){.id = json_text(entry, "id"), .size = json_number(entry, "diff-size")};
    qsort(catalog->layers, count, sizeof(struct layer), compare_layers);
    cJSON_ArrayForEach (entry, catalog->layer_list)
        find_layer(catalog, json_text(entry, "id"))->parent =
            find_layer(catalog, json_text(entry, "parent"));
    return true;
}

void catalog_free(struct catalog *catalog)
{
    cJSON_Delete(catalog->images);
    cJSON_Delete(catalog->layer_list);
    free(catalog->layers);
}

const cJSON *catalog_image(const struct catalog *catalog, const char *id)
{
    const cJSON *image;
    cJSON_ArrayForEach (image, catalog->images)
        if (equal(json_text(image, "id"), id))
            return image;
    return NULL;
}

struct layer *catalog_top_layer(const struct catalog *catalog, const cJSON *image)
{
    return find_layer(catalog, json_text(image, "layer"));
}

/*
 * Opaque folders, which hide what lower layers have at their path. Root's buildah marks them with
 * a trusted attribute, but an overlay in a user namespace can read only a user's.
 */

static bool buildah_marks_as_trusted(const struct local *local)
{
    return setxattr(local->run_folder.text, "trusted.sbx", "", 0, 0) == 0;
}

/* A build copies a user's mark to later layers like any attribute, and there it must go. */
static int translate_mark(const char *path, const struct stat *status, int type, struct FTW *place)
{
    if (type != FTW_D)
        return type == FTW_DNR || type == FTW_NS ? -1 : 0;
    char mark = '\0';
    if (lgetxattr(path, TRUSTED_OPAQUE, &mark, 1) == 1 && mark == 'y')
        return lsetxattr(path, USER_OPAQUE, &mark, 1, 0);
    if (lgetxattr(path, USER_OPAQUE, NULL, 0) < 0)
        return 0;
    return lremovexattr(path, USER_OPAQUE) == 0 || errno == ENODATA ? 0 : -1;
}

static bool translate_marks(const void *folder)
{
    return nftw(folder, translate_mark, FOLDERS_KEPT_OPEN, FTW_PHYS) == 0;
}

/* The note that it is done lies beside the layer's files, and goes with them. */
static bool translate_once(struct local *local, const char *id, sbx_error *error)
{
    const struct path note = path_of("%s/" LAYERS "/%s/sbx-translated", local->store.text, id);
    const struct path files = path_of("%s/" LAYERS "/%s/diff", local->store.text, id);
    return access(note.text, F_OK) == 0 || (users_call(local, translate_marks, files.text, error) &&
                                            path_write(note.text, bytes_of(""), error));
}

bool layers_prepare(struct local *local, const char *image_id, struct buffer *lines,
                    sbx_error *error)
{
    scoped_catalog struct catalog catalog = {0};
    if (!catalog_load(local, &catalog, error))
        return false;
    const cJSON *image = catalog_image(&catalog, image_id);
    const struct layer *layer = catalog_top_layer(&catalog, image);
    if (!image || (!layer && *json_text(image, "layer")))
        return fail(error, SBX_ENGINE, "buildah's storage has lost it; run `clean --images`");
    bool needs_translation = buildah_marks_as_trusted(local);
    for (; layer; layer = layer->parent) {
        if (needs_translation && !translate_once(local, layer->id, error))
            return false;
        buffer_printf(lines, LAYERS "/%s/diff\n", layer->id);
    }
    return buffer_check(lines, error);
}
