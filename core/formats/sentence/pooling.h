/* sentence-transformers' steps from the tokens' vectors to a text's embedding, as graph nodes. */
#ifndef QRT_FORMATS_SENTENCE_POOLING_H
#define QRT_FORMATS_SENTENCE_POOLING_H

#include "core/graph/graph.h"

/* Modules pass tensors to each other by name, as "features". These three hold the tokens' vectors,
 * an embedding and a cross-encoder's scores. POOLED_NAME also starts the names of the added nodes.
 */
#define TOKENS_FEATURE "token_embeddings"
#define POOLED_NAME "sentence_embedding"
#define SCORES_FEATURE "scores"

typedef enum pooling_mode {
    POOL_CLS,
    POOL_MAX,
    POOL_MEAN,
    POOL_MEAN_SQRT_LENGTH,
    POOL_WEIGHTED_MEAN,
    POOL_LAST_TOKEN,
    POOLING_MODES
} pooling_mode;

typedef enum step_kind { STEP_DENSE, STEP_LAYER_NORM, STEP_NORMALIZE, STEP_TRUNCATE } step_kind;

/* A tensor that a step lacks has no data. */
typedef struct embedding_step {
    step_kind kind;
    tensor weight, bias;
    const char *activation; /* of a Dense: Linear's attribute, "sigmoid" or "softmax" */
    bool adds_input;        /* a Dense adds its input to its result... */
    tensor projection;      /* ...multiplied by this, if the two widths differ */
    size_t kept;            /* how many numbers STEP_TRUNCATE keeps */
} embedding_step;

typedef struct pooling {
    const char *name;                  /* of the result: POOLED_NAME or SCORES_FEATURE */
    pooling_mode modes[POOLING_MODES]; /* their results are concatenated in this order */
    size_t mode_count;                 /* 0 if the model's output has one vector for each sample */
    bool leaves_out_prefix;
    LIST(embedding_step) steps;
    size_t token_steps; /* how many of the steps come before the pooling */
    size_t width;       /* of the result */
} pooling;

typedef struct pooled_tokens {
    size_t output;   /* the index of the output that holds their vectors */
    value *mask;     /* [batch, sequence], not 0 where a token is pooled; NULL pools them all */
    bool numbered;   /* the mask holds each pooled token's place in its text, counted from 1 */
    bool from_first; /* POOL_CLS takes position 0, whatever the mask says */
} pooled_tokens;

/* Makes the result the graph's last output, in place of one that an earlier call added. The
 * graph borrows the steps' weights. A text with no pooled token pools to zeros. */
qrt_status pooling_append(graph *g, const pooling *p, pooled_tokens tokens, qrt_error *error);
void pooling_remove(graph *g); /* undoes that, if it was done */

/* The name of the output that pooling_append pooled, also in a saved model; NULL if there is none.
 * An exporter's own POOLED_NAME does not count. */
const char *pooling_source(const graph *g);

/* Whether pooling_append added a cross-encoder's scores, which are then the last output. */
bool pooling_gives_scores(const graph *g);

/* Whether `input` is [batch, sequence] for the [batch, sequence, width] tensor `vectors`. */
static inline bool input_follows_tokens(const value *input, const value *vectors)
{
    return input->rank == 2 && dim_resolve(input->shape[0]) == dim_resolve(vectors->shape[0]) &&
           dim_resolve(input->shape[1]) == dim_resolve(vectors->shape[1]);
}

static inline bool is_pooling_node(const node *n)
{
    return strncmp(n->name, POOLED_NAME "/", strlen(POOLED_NAME "/")) == 0;
}

#endif
