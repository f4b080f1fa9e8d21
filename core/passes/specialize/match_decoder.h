/* The parts of an encoder-decoder graph that running it a token at a time turns on. */
#ifndef QRT_PASSES_SPECIALIZE_MATCH_DECODER_H
#define QRT_PASSES_SPECIALIZE_MATCH_DECODER_H

#include "core/graph/seq2seq.h"
#include "core/ops/builder.h"

typedef struct decoder_layer {
    const node *self, *cross; /* its two Attention nodes */
} decoder_layer;

typedef struct decoder {
    graph *graph; /* a copy of the model's, to which all else here belongs */
    const dim *batch, *source_length, *target_length;
    LIST(decoder_layer) layers;
    value *key_bias; /* of every cross-attention; it masks what the attention mask does */
    value *bias_row; /* [1, H, 1, T]: every self-attention's bias for the last token */
} decoder;

/* Finds them in an optimised graph for which graph_is_seq2seq holds, and checks that a token's
 * logits follow from that token, the earlier keys and values, and their distances. Otherwise the
 * result is QRT_UNSUPPORTED. `g` must outlast it. */
qrt_status match_decoder(arena *a, const graph *g, decoder *result, qrt_error *error);

/* The last index along `axis`, which stays as an axis of extent 1. */
value *build_last_row(builder *b, value *v, int axis);

#endif
