/* A hash table from byte strings to pointers. A zeroed map is empty. */
#ifndef QRT_BASE_MAP_H
#define QRT_BASE_MAP_H

#include "core/base/memory.h"

typedef struct map {
    struct map_entry *entries;
    size_t count, capacity;
} map;

/* NULL if absent. Thread-safe as long as no thread calls map_put. */
void *map_get(const map *m, const void *key, size_t key_bytes);

/* Adds or replaces. Borrows `key`, which must last as long as the map. */
void map_put(arena *a, map *m, const void *key, size_t key_bytes, void *item);

/* Gives the items and their keys in no particular order, and then NULL. `*cursor` starts at 0. */
void *map_next(const map *m, size_t *cursor, const void **key, size_t *key_bytes);

uint64_t hash_bytes(const void *data, size_t bytes);

#endif
