/* From texts to texts, of which it keeps copies. A zeroed one is empty. */
#pragma once

#include <stdbool.h>

struct map {
    void *tree;
};

/* NULL if it has no such key. */
const char *map_find(const struct map *map, const char *key);

/* A key that it has already keeps its value. False if memory ran out. */
bool map_add(struct map *map, const char *key, const char *value);

void map_clear(struct map *map);
