/* sentence-transformers' steps from the tokens' vectors to a text's embedding, as graph nodes. */
#ifndef QRT_FORMATS_SENTENCE_POOLING_H
#define QRT_FORMATS_SENTENCE_POOLING_H

#include "core/graph/graph.h"

/* The name of the output that pooling_append adds, and the start of its nodes' names. */
#define POOLED_NAME "sentence_embedding"

typedef enum pooling_mode {
    POOL_CLS,
    POOL_MAX,
    POOL_MEAN,
    POOL_MEAN_SQRT_LENGTH,
    POOL_WEIGHTED_MEAN,
    POOL_LAST_TOKEN,
    POOLING_MODES
} pooling_mode;

/* A Dense module, or a Normalize if `activation` is NULL. */
typedef struct embedding_step {
    tensor weight, bias;    /* the bias has no data if there is none */
    const char *activation; /* as Linear's attribute */
} embedding_step;

typedef struct pooling {
    pooling_mode modes[POOLING_MODES]; /* their results are concatenated in this order */
    size_t mode_count;
    bool leaves_out_prefix;
    LIST(embedding_step) steps;
    size_t width; /* of the embedding */
} pooling;

typedef struct pooled_tokens {
    size_t output;   /* the index of the [batch, sequence, width] output that holds their vectors */
    value *mask;     /* [batch, sequence], not 0 where a token is pooled; NULL pools them all */
    bool numbered;   /* the mask holds each pooled token's place in its text, counted from 1 */
    bool from_first; /* position 0 is always pooled */
} pooled_tokens;

/* Makes the embedding the graph's last output, in place of one that an earlier call added. The
 * graph borrows the Dense weights. A text with no pooled token pools to zeros. */
qrt_status pooling_append(graph *g, const pooling *p, pooled_tokens tokens, qrt_error *error);
void pooling_remove(graph *g); /* undoes that, if it was done */

/* The name of the output that pooling_append pooled, also in a saved model; NULL if there is none.
 * An exporter's own POOLED_NAME does not count. */
const char *pooling_source(const graph *g);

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
