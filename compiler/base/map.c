/* Chained hashing. */
#include "base/map.h"

#include <string.h>
#include <xxhash.h>

typedef struct MapEntry {
    struct MapEntry *next;
    void *value;
    uint64_t hash;
    size_t length;
    char key[];
} MapEntry;

static MapEntry *search(const Map *map, uint64_t hash, const void *key, size_t length)
{
    MapEntry *entry = map->bucket_count ? map->buckets[hash & (map->bucket_count - 1)] : NULL;
    while (entry && (entry->hash != hash || entry->length != length || memcmp(entry->key, key, length) != 0))
        entry = entry->next;
    return entry;
}

static void insert(Map *map, MapEntry *entry)
{
    MapEntry **bucket = &map->buckets[entry->hash & (map->bucket_count - 1)];
    entry->next = *bucket;
    *bucket = entry;
}

static void grow(Map *map)
{
    Map old = *map;
    size_t bucket_count = MAX(16, 4 * old.bucket_count);
    map->buckets = NEW_ARRAY(map->arena, MapEntry *, bucket_count);
    map->bucket_count = bucket_count;
    for (size_t i = 0; i < old.bucket_count; i++) {
        for (MapEntry *entry = old.buckets[i], *next; entry; entry = next) {
            next = entry->next;
            insert(map, entry);
        }
    }
}

void **map_place(Map *map, const void *key, size_t length)
{
    uint64_t hash = XXH3_64bits(key, length);
    MapEntry *entry = search(map, hash, key, length);
    if (!entry) {
        if (map->count >= map->bucket_count)
            grow(map);
        entry = arena_allocate(map->arena, 1, sizeof *entry + length);
        entry->hash = hash;
        entry->length = length;
        memcpy(entry->key, key, length);
        insert(map, entry);
        map->count++;
    }
    return &entry->value;
}

void *map_find(const Map *map, const void *key, size_t length)
{
    const MapEntry *entry = search(map, XXH3_64bits(key, length), key, length);
    return entry ? entry->value : NULL;
}

void **map_place_text(Map *map, const char *key)
{
    return map_place(map, key, strlen(key));
}

void *map_find_text(const Map *map, const char *key)
{
    return map_find(map, key, strlen(key));
}
