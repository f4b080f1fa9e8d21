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
 * of a sentence side by side and the sentences in order. L counts a row's tokens, latest included.
 *     in   STEP_TOKENS       int64 [R, 1]        each row's latest token
 *          STEP_ENTRIES      int32 [R, L]        each row's cache entries, for CachedAttention
 *          STEP_BIAS         float32 [1, H, 1, L]  see step_bias_table
 *          STEP_ROW_OFFSETS  int32 [B + 1]       sentence b owns rows offsets[b] to offsets[b + 1]
 *          STEP_KEY_OFFSETS  int32 [B + 1]       the same, for prepare's N tokens
 *          STEP_BANNED       int32 [R, M]        the tokens that TopTokens must not choose
 *          STEP_TOP          uint8 [K]           only K is used: the tokens wanted for each row
 *          STEP_SPAN         uint8 [X]           only X is used: a sentence's most tokens or rows
 *          then prepare's outputs, in their order and under their names (resident)
 *          then each layer's cache, float32 [C, width] (resident, written in place)
 *     out  STEP_SCORES       float32 [R, K]      log-probabilities, best first
 *          STEP_IDS          int32 [R, K]
 *          STEP_LOGITS       float32 [R, 1, V]   resident, so that it leaves a device only on
 * demand
 *
 * Both graphs are already packed, so skip_padding and skip_dead_rows do not run on them. */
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

enum { STEP_SCORES, STEP_IDS, STEP_LOGITS, STEP_OUTPUTS };

typedef struct step_graphs {
    graph *prepare, *step;
    graph *bias; /* for step_bias_table */
    size_t heads;
} step_graphs;

/* Builds the graphs in `a` from the optimised, float or quantized graph `g`. They share the weights
 * of `g`, which is unchanged and must outlast them. With `keep_padding` the encoder also computes
 * masked tokens. Fails with QRT_UNSUPPORTED, naming the node, if the decoder cannot be stepped. */
qrt_status build_step_graphs(arena *a, const graph *g, bool keep_padding, step_graphs *result,
                             qrt_error *error);

/* Fills `table`, [H, length], with the position bias of the last of `length` tokens. The bias
 * depends on distance alone, so for any L up to `length`, STEP_BIAS is the last L numbers of each
 * head. Allocates only in a child of `scratch`. Thread-safe. */
qrt_status step_bias_table(arena *scratch, const step_graphs *d, size_t length, float *table,
                           qrt_error *error);

#endif
