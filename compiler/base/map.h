/* A hash map from byte strings to pointers, in an arena. Start one as `Map map = {arena}`. */
#ifndef HONE_BASE_MAP_H
#define HONE_BASE_MAP_H

#include "base/arena.h"

typedef struct {
    Arena *arena;
    struct MapEntry **buckets;
    size_t bucket_count, count;
} Map;

/* The place of a key's value, which is NULL when the key is new. The key is copied, and the place
 * never moves. Clear a struct with memset before using it as a key, for its padding counts. */
void **map_place(Map *map, const void *key, size_t length);

/* A key's value, or NULL. */
void *map_find(const Map *map, const void *key, size_t length);

void **map_place_text(Map *map, const char *key);
void *map_find_text(const Map *map, const char *key);

#endif
