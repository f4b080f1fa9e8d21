/* Finds the parts of an encoder-decoder graph that are needed to run it one token at a time. */
#ifndef QRT_PASSES_SPECIALIZE_MATCH_DECODER_H
#define QRT_PASSES_SPECIALIZE_MATCH_DECODER_H

#include "core/graph/seq2seq.h"
#include "core/ops/builder.h"

typedef struct decoder_layer {
    const node *self, *cross; /* its two Attention nodes */
} decoder_layer;

typedef struct decoder {
    graph *graph; /* a clone of the model's graph, which owns all the other fields */
    const dim *batch, *source_length, *target_length;
    LIST(decoder_layer) layers;
    value *key_bias; /* shared by all cross-attentions; hides what attention_mask hides */
    value *bias_row; /* [1, H, 1, T]: every self-attention's bias for the last token */
} decoder;

/* Fills in `result` from the optimised encoder-decoder graph `g`, which must outlast it. Fails with
 * QRT_UNSUPPORTED unless a token's logits depend only on that token, on the earlier keys and
 * values, and on their distances from the token. */
qrt_status match_decoder(arena *a, const graph *g, decoder *result, qrt_error *error);

/* Builds the slice of `v` at the last index of `axis`. The axis is kept, with extent 1. */
value *build_last_row(builder *b, value *v, int axis);

#endif
