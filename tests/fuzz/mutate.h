/* Mutations that keep a file well formed, so that they reach what lies behind its parser. */
#ifndef QRT_TESTS_FUZZ_MUTATE_H
#define QRT_TESTS_FUZZ_MUTATE_H

#include "tests/fuzz/harness.h"

/* An input that is being changed in place. */
typedef struct mutation {
    uint8_t *data;
    size_t size, capacity;
    size_t begin, end; /* of the file to change */
    unsigned random;
} mutation;

/* Each returns false if it found nothing to change. */
bool mutate_protobuf(mutation *m);
bool mutate_text(mutation *m);

size_t random_below(mutation *m, size_t bound);

/* Mostly small, or close to `old`; sometimes at the edge of a type. */
int64_t random_integer(mutation *m, int64_t old);

/* Puts `with`, which may lie in the input, in the place of `size` bytes, if there is room. */
bool replace_bytes(mutation *m, size_t at, size_t size, bytes with);

/* Keeps a small part of this input, and returns one of the same `kind` that an earlier input had,
 * or else `part`. That is how one model's op or attribute gets into another. */
bytes trade_part(mutation *m, uint32_t kind, bytes part);

/* libFuzzer's own mutations, which use the dictionary, on these bytes alone. */
bool scramble_bytes(mutation *m, size_t at, size_t size);

#endif
