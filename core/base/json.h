/* Short ways to read and build JSON. A missing value reads as empty. */
#pragma once

#include "base/buffer.h"

#include <cjson/cJSON.h>

#define scoped_json __attribute__((cleanup(json_delete_scoped)))

static inline void json_delete_scoped(cJSON **json)
{
    cJSON_Delete(*json);
}

static inline cJSON *json_field(const cJSON *object, const char *name)
{
    return cJSON_GetObjectItemCaseSensitive(object, name);
}

static inline const char *json_text(const cJSON *object, const char *name)
{
    const char *text = cJSON_GetStringValue(json_field(object, name));
    return text ? text : "";
}

static inline double json_number(const cJSON *object, const char *name)
{
    const cJSON *number = json_field(object, name);
    return cJSON_IsNumber(number) ? number->valuedouble : 0;
}

void json_add_list(cJSON *object, const char *name, const char *const *texts);

/* Adds each "name=value" as a field. */
void json_add_settings(cJSON *object, const char *const *settings);

void json_print(const cJSON *json, struct buffer *into);

/* A file that does not exist gives NULL in `json`, and is no failure. */
bool json_load(const char *path, cJSON **json, sbx_error *error);
