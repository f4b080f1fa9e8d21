/* From a vector for each token to one for the text, as sentence-transformers defines it. */
#ifndef QRT_TASKS_EMBED_POOLING_H
#define QRT_TASKS_EMBED_POOLING_H

#include "core/base/memory.h"

typedef enum pooling_mode {
    POOL_CLS,
    POOL_MAX,
    POOL_MEAN,
    POOL_MEAN_SQRT_LENGTH,
    POOL_WEIGHTED_MEAN,
    POOL_LAST_TOKEN,
    POOLING_MODES
} pooling_mode;

/* A Dense module, or with no `weights` a Normalize. The numbers are FP32, and may be unaligned. */
typedef struct embedding_step {
    const void *weights; /* [width, the width before] */
    const void *bias;    /* [width], or NULL */
    size_t width;
    double (*activation)(double); /* or NULL */
} embedding_step;

typedef struct pooling {
    size_t token_width;
    pooling_mode modes[POOLING_MODES]; /* their results are joined in this order */
    size_t mode_count;
    bool leaves_out_prefix;
    LIST(embedding_step) steps;
    size_t width;  /* of the embedding */
    size_t widest; /* of it and all before it */
} pooling;

/* One text's vectors. */
typedef struct token_vectors {
    const void *data; /* [length, token_width] */
    qrt_type type;
    size_t length;
    const uint8_t *real; /* by position, 0 for padding; NULL if there is none */
    size_t prefix_tokens;
} token_vectors;

/* `work` has room for twice `widest` numbers. Returns the embedding, which is a part of it. */
double *pooling_apply(const pooling *p, const token_vectors *tokens, double *work);

#endif
