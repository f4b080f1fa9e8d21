/* Reads the weights of Linear and Conv, which core leaves in the model's file. */
#ifndef QRT_CPU_WEIGHT_READER_H
#define QRT_CPU_WEIGHT_READER_H

#include "qrt/plugin.h"

#include <stdatomic.h>

/* The first failure among the readers of one program. */
typedef struct read_outcome {
    _Atomic qrt_status status;
    qrt_error *error;
} read_outcome;

/* One thread's. It reuses its buffer, which so stays in the cache. */
typedef struct weight_reader {
    const qrt_host *host;
    read_outcome *outcome;
    void *buffer;
    size_t capacity;
} weight_reader;

/* Returns `count` elements of `weight` from index `first`, which are valid until the next call and
 * may be unaligned. Returns NULL if this or any other reader has failed. */
const void *read_weights(weight_reader *r, const qrt_operand *weight, size_t first, size_t count);

void weight_reader_release(weight_reader *r);

#endif
