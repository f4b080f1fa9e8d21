/* Open addressing with linear probing, at most half full. An entry with no key is free. */
#include "core/base/map.h"

#include <string.h>

struct map_entry {
    const void *key;
    size_t key_bytes;
    uint64_t hash;
    void *item;
};

static uint64_t mix(uint64_t state, uint64_t word)
{
    state = (state ^ word) * 0x9E3779B97F4A7C15U;
    return state ^ (state >> 29);
}

uint64_t hash_bytes(const void *data, size_t bytes)
{
    const uint8_t *at = data;
    uint64_t state = bytes;
    uint64_t word = 0;
    for (; bytes >= sizeof word; bytes -= sizeof word, at += sizeof word) {
        memcpy(&word, at, sizeof word);
        state = mix(state, word);
    }
    word = 0;
    for (size_t i = 0; i < bytes; i++)
        word = word << 8 | at[i];
    return mix(mix(state, word), 0);
}

static struct map_entry *slot_for(const map *m, const void *key, size_t key_bytes, uint64_t hash)
{
    size_t mask = m->capacity - 1;
    for (size_t i = hash & mask;; i = (i + 1) & mask) {
        struct map_entry *entry = &m->entries[i];
        if (!entry->key || (entry->hash == hash && entry->key_bytes == key_bytes &&
                            memcmp(entry->key, key, key_bytes) == 0))
            return entry;
    }
}

void *map_get(const map *m, const void *key, size_t key_bytes)
{
    return m->count ? slot_for(m, key, key_bytes, hash_bytes(key, key_bytes))->item : NULL;
}

static void grow(arena *a, map *m)
{
    map grown = {.count = m->count, .capacity = m->capacity ? 2 * m->capacity : 16};
    grown.entries = ARENA_NEW(a, struct map_entry, grown.capacity);
    for (size_t i = 0; i < m->capacity; i++) {
        const struct map_entry *entry = &m->entries[i];
        if (entry->key)
            *slot_for(&grown, entry->key, entry->key_bytes, entry->hash) = *entry;
    }
    *m = grown;
}

void map_put(arena *a, map *m, const void *key, size_t key_bytes, void *item)
{
    if (2 * (m->count + 1) > m->capacity)
        grow(a, m);
    uint64_t hash = hash_bytes(key, key_bytes);
    struct map_entry *entry = slot_for(m, key, key_bytes, hash);
    m->count += !entry->key;
    *entry = (struct map_entry){key, key_bytes, hash, item};
}

void *map_next(const map *m, size_t *cursor, const void **key, size_t *key_bytes)
{
    while (*cursor < m->capacity) {
        const struct map_entry *entry = &m->entries[(*cursor)++];
        if (entry->key) {
            *key = entry->key;
            *key_bytes = entry->key_bytes;
            return entry->item;
        }
    }
    return NULL;
}
