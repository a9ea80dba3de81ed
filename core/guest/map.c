/* Each item is its key, a NUL and its value. */
#include "guest/map.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int by_key(const void *one, const void *other)
{
    return strcmp(one, other);
}

const char *map_find(const struct map *map, const char *key)
{
    const char *const *item = tfind(key, &map->tree, by_key);
    return item ? *item + strlen(key) + 1 : NULL;
}

bool map_add(struct map *map, const char *key, const char *value)
{
    char *item;
    if (map_find(map, key))
        return true;
    if (asprintf(&item, "%s%c%s", key, '\0', value) < 0)
        return false;
    if (tsearch(item, &map->tree, by_key))
        return true;
    free(item);
    return false;
}

void map_clear(struct map *map)
{
    tdestroy(map->tree, free);
    map->tree = NULL;
}
