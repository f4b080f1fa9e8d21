/* The two graphs that generate text, derived from an encoder-decoder graph (graph/seq2seq.h).
 *
 * `prepare` runs once for a batch of B sentences:
 *     in   input_ids, attention_mask   int64 [B, S]; each row of the mask is ones, at least one,
 *                                      and then zeros
 *     out  2 * layers resident tensors float32 [1, N, width]: each layer's cross-attention keys and
 *                                      values for the N unmasked tokens, sentence after sentence.
 *                                      A request gives them room for B * S
 *
 * `step` runs once for each token, on the R live rows: all beams of all unfinished sentences, those
 * of a sentence side by side and the sentences in order. L counts a row's tokens, this one too.
 *     in   STEP_TOKENS       int64 [R, 1]        each row's latest token
 *          STEP_ENTRIES      int32 [R, L]        CachedAttention's
 *          STEP_BIAS         float32 [1, H, 1, L]  see step_bias_table
 *          STEP_ROW_OFFSETS  int32 [B + 1]       sentence b owns rows [b] up to [b + 1]
 *          STEP_KEY_OFFSETS  int32 [B + 1]       and those of prepare's N tokens
 *          STEP_BANNED       int32 [R, M]        TopTokens's
 *          STEP_TOP          uint8 [K]           unread: K tokens are wanted for each row
 *          STEP_SPAN         uint8 [X]           unread: no sentence has over X tokens or rows
 *          then prepare's outputs, in their order and under their names (resident)
 *          then each layer's cache, float32 [C, width] (resident, written in place)
 *     out  STEP_SCORES       float32 [R, K]      log-probabilities, best first
 *          STEP_IDS          int32 [R, K]
 *
 * Both are packed already, so no further pass skips their padding or their dead rows. */
#ifndef QRT_PASSES_SPECIALIZE_BUILD_STEP_H
#define QRT_PASSES_SPECIALIZE_BUILD_STEP_H

#include "core/graph/seq2seq.h"

enum {
    STEP_TOKENS,
    STEP_ENTRIES,
    STEP_BIAS,
    STEP_ROW_OFFSETS,
    STEP_KEY_OFFSETS,
    STEP_BANNED,
    STEP_TOP,
    STEP_SPAN,
    STEP_FIRST_RESIDENT
};

enum { STEP_SCORES, STEP_IDS, STEP_OUTPUTS };

typedef struct decoding {
    graph *prepare, *step;
    graph *bias; /* for step_bias_table */
    size_t heads;
} decoding;

/* `g` is optimised, quantized or not, and is not changed. The results belong to `a` and share g's
 * weights, so `g` must outlast them. With `keep_padding` the encoder computes masked tokens too. A
 * decoder that cannot be run a token at a time is QRT_UNSUPPORTED, with the node and the reason. */
qrt_status build_step_graphs(arena *a, const graph *g, bool keep_padding, decoding *result,
                             qrt_error *error);

/* Fills `table`, [H, length], with the position bias of a row's token number `length`. The bias
 * follows distance alone, so for any L up to `length`, STEP_BIAS is the last L numbers of each
 * head. Uses only a child of `scratch`; thread-safe. */
qrt_status step_bias_table(arena *scratch, const decoding *d, size_t length, float *table,
                           qrt_error *error);

#endif
