#include "base/json.h"

#include "base/file.h"

void json_add_list(cJSON *object, const char *name, const char *const *texts)
{
    cJSON *list = cJSON_AddArrayToObject(object, name);
    for (; texts && *texts; texts++)
        cJSON_AddItemToArray(list, cJSON_CreateString(*texts));
}

void json_add_settings(cJSON *object, const char *const *settings)
{
    for (; settings && *settings; settings++) {
        size_t length = strcspn(*settings, "=");
        scoped_buffer struct buffer name = {0};
        buffer_append(&name, (sbx_bytes){*settings, length});
        const char *value = *settings + length;
        cJSON_AddStringToObject(object, buffer_text(&name), *value ? value + 1 : "");
    }
}

void json_print(const cJSON *json, struct buffer *into)
{
    char *text = cJSON_PrintUnformatted(json);
    into->failed |= !text;
    if (text)
        buffer_append(into, bytes_of(text));
    cJSON_free(text);
}

bool json_load(const char *path, cJSON **json, sbx_error *error)
{
    scoped_buffer struct buffer text = {0};
    *json = NULL;
    if (!file_read(path, 16 * MIB, &text, error))
        return error->code == SBX_NOT_FOUND;
    if (strspn(buffer_text(&text), " \t\r\n") == buffer_size(&text))
        return true;
    *json = cJSON_Parse(buffer_text(&text));
    return *json || fail(error, SBX_INVALID, "%s is not valid JSON", path);
}
