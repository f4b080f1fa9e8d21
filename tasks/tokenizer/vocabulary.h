/* The ids of a model's tokens. A zeroed vocabulary is empty. */
#ifndef QRT_TASKS_VOCABULARY_H
#define QRT_TASKS_VOCABULARY_H

#include "core/base/json.h"
#include "core/base/map.h"
#include "core/base/span.h"

/* No token is longer, which keeps matching linear in the text. */
#define MAX_TOKEN_BYTES 1024

/* Of a file of tokens or merges. */
#define MAX_VOCABULARY_BYTES ((size_t)256 << 20)

typedef struct vocabulary_entry {
    span token;
    int32_t id;
} vocabulary_entry;

typedef struct vocabulary {
    map ids;           /* token to int32_t * */
    size_t longest;    /* the longest token's size, in bytes */
    span inner_prefix; /* marks the pieces that do not start a word; set before any is added */
    map inner_ids;     /* the ids of those pieces */
} vocabulary;

/* Borrows `token`. If a token is added twice, the last id wins. */
qrt_status vocabulary_add(vocabulary *v, arena *a, const char *path, span token, int32_t id,
                          qrt_error *error);

/* Copies the members of {"token": id, ...}. */
qrt_status vocabulary_read(vocabulary *v, arena *a, const char *path, json_t *object,
                           qrt_error *error);

/* All `v->ids.count` tokens, in the order of their ids. */
vocabulary_entry *vocabulary_entries(const vocabulary *v, arena *a);

/* The id, or -1. */
int32_t vocabulary_find(const vocabulary *v, span token);

#endif
