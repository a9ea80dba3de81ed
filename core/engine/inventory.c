#include "engine/inventory.h"

#include "base/cache.h"
#include "base/digest.h"
#include "base/file.h"

#include <stdio.h>
#include <stdlib.h>

struct item item_of(const char *kind, const char *name, const struct owner *self,
                    const cJSON *labels)
{
    struct item item = {
        .kind = kind,
        .name = path_of("%s", name),
        .pid = strtol(json_text(labels, LABEL_OWNER), NULL, 10),
        .standing = owner_standing(self, labels),
        .size = NAN,
    };
    snprintf(item.run, sizeof item.run, "%s", json_text(labels, LABEL_RUN));
    return item;
}

double time_of_change(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? seconds_of(status.st_mtim) : 0;
}

/* Empty if there is no cache folder. */
static struct path among_claims(const char *file)
{
    scoped_buffer struct buffer cache = {0};
    sbx_error has_none;
    return cache_folder(&cache, &has_none) ? path_of("%s/claims/%.32s", buffer_text(&cache), file)
                                           : (struct path){""};
}

bool claim_make(const char *kind, const char *name, const char *place, const char *run,
                sbx_error *error)
{
    const struct owner self = owner_self();
    scoped_json cJSON *claim = cJSON_CreateObject();
    cJSON_AddStringToObject(claim, "kind", kind);
    cJSON_AddStringToObject(claim, "name", name);
    cJSON_AddStringToObject(claim, "place", place);
    cJSON_AddStringToObject(claim, LABEL_RUN, run);
    owner_add_labels(&self, claim);

    scoped_buffer struct buffer text = {0};
    json_print(claim, &text);
    struct path path = among_claims(sha256(bytes_of(name)).hex);
    return buffer_check(&text, error) && make_parent_folders(path.text, error) &&
           path_write(path.text, buffer_bytes(&text), error);
}

void claim_drop(const char *name)
{
    unlink(among_claims(sha256(bytes_of(name)).hex).text);
}

void claims_list(const char *kind, const char *place, struct buffer *inventory)
{
    const struct owner self = owner_self();
    scoped_listing DIR *claims = opendir(among_claims("").text);
    for (const char *file; (file = listing_next(claims));) {
        struct path path = among_claims(file);
        scoped_json cJSON *claim = NULL;
        sbx_error half_written;
        json_load(path.text, &claim, &half_written);
        if (!equal(json_text(claim, "kind"), kind) || !equal(json_text(claim, "place"), place))
            continue;
        struct item item = item_of(kind, json_text(claim, "name"), &self, claim);
        item.created = time_of_change(path.text);
        inventory_add(inventory, &item);
    }
}
