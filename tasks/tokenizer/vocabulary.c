#include "tasks/tokenizer/vocabulary.h"

#include <stdlib.h>

qrt_status vocabulary_add(vocabulary *v, arena *a, const char *path, span token, int32_t id,
                          qrt_error *error)
{
    if (token.size > MAX_TOKEN_BYTES)
        return FAIL(error, QRT_UNSUPPORTED, "%s: the token %s is longer than %d bytes", path,
                    span_quoted(token).text, MAX_TOKEN_BYTES);
    int32_t *kept = arena_copy(a, &id, sizeof id);
    map_put(a, &v->ids, token.data, token.size, kept);
    const span prefix = v->inner_prefix;
    if (prefix.size > 0 && token.size > prefix.size &&
        memcmp(token.data, prefix.data, prefix.size) == 0)
        map_put(a, &v->inner_ids, kept, sizeof *kept, kept);
    if (token.size > v->longest)
        v->longest = token.size;
    return QRT_OK;
}

qrt_status vocabulary_read(vocabulary *v, arena *a, const char *path, json_t *object,
                           qrt_error *error)
{
    if (!json_is_object(object))
        return FAIL(error, QRT_INVALID, "%s: the model has no \"vocab\" object", path);
    const char *key;
    json_t *number;
    json_object_foreach (object, key, number) {
        span token = span_of(key);
        int64_t id;
        if (!json_whole_number(number, &id) || id < 0 || id > INT32_MAX)
            return FAIL(error, QRT_INVALID, "%s: the id of %s is not a whole number from 0 to %d",
                        path, span_quoted(token).text, INT32_MAX);
        token.data = arena_text(a, token.data, token.size);
        TRY(vocabulary_add(v, a, path, token, (int32_t)id, error));
    }
    return QRT_OK;
}

static int by_id(const void *left, const void *right)
{
    const vocabulary_entry *l = left;
    const vocabulary_entry *r = right;
    return (l->id > r->id) - (l->id < r->id);
}

vocabulary_entry *vocabulary_entries(const vocabulary *v, arena *a)
{
    vocabulary_entry *entries = ARENA_NEW(a, vocabulary_entry, v->ids.count);
    size_t cursor = 0;
    for (size_t i = 0; i < v->ids.count; i++) {
        const void *key;
        entries[i].id = *(int32_t *)map_next(&v->ids, &cursor, &key, &entries[i].token.size);
        entries[i].token.data = key;
    }
    qsort(entries, v->ids.count, sizeof *entries, by_id);
    return entries;
}

int32_t vocabulary_find(const vocabulary *v, span token)
{
    const int32_t *id = map_get(&v->ids, token.data, token.size);
    return id ? *id : -1;
}
