/* Graph rewriting. */
#ifndef QRT_PASSES_PASSES_H
#define QRT_PASSES_PASSES_H

#include "core/graph/graph.h"

/* For a graph that was put together from several, before it is optimised: keeps one of each set of
 * equal constants, and ties a head to the table that it is the transpose of. */
qrt_status share_weights(graph *g, qrt_error *error);

/* Folds constants and shape arithmetic, cancels what undoes itself, folds QDQ into annotations, and
 * fuses Linear, Conv, GELU, LayerNorm, Embedding and Attention. The result means the same as
 * before, and can be quantized, written or run. */
qrt_status graph_optimize(graph *g, qrt_error *error);

/* The layers that take in a BatchNormalization after them. */
typedef enum norm_folding {
    FOLD_INTO_ALL,
    FOLD_INTO_CONV,
    FOLD_INTO_LINEAR,
    FOLD_INTO_NONE
} norm_folding;

/* As users spell them; ends in NULL. */
extern const char *const norm_folding_names[];

qrt_status graph_optimize_with(graph *g, norm_folding folding, qrt_error *error);

/* The part of graph_optimize which fuses nothing. */
qrt_status graph_simplify(graph *g, qrt_error *error);

typedef struct near_miss {
    op_id as;
    const char *reason; /* NULL if the node was no candidate */
} near_miss;

/* Why a node that graph_optimize has left is not part of the fused op that it suggests. */
near_miss near_miss_at(const node *n);

/* After the first of these two, a graph can only be written. Each adds the Casts that it needs. */
qrt_status store_weights_as_halves(graph *g, qrt_error *error);
qrt_status take_int32_inputs(graph *g, qrt_error *error);

/* The passes below follow graph_optimize, in this order, and their result can only be run. Each
 * changes nothing unless the graph proves it safe. */

/* Marks as `relaxed` each Attention whose q, k and v all come from INT8 products. */
void relax_attention(graph *g);

/* Computes only the rows that a later node picks out, as a classifier picks row 0. */
qrt_status skip_dead_rows(graph *g, qrt_error *error);

/* Packs the unmasked tokens of a batch and computes those alone. With `padded_outputs_unspecified`,
 * outputs that have a row for each token may hold anything in the rows of masked tokens. */
qrt_status skip_padding(graph *g, bool padded_outputs_unspecified, qrt_error *error);

/* Spares the first `count` outputs the copy that puts packed rows back in their places. Those that
 * had one are marked in `packed` and become [1, tokens, ...], and Pack's `slots` the last output.
 */
void leave_outputs_packed(graph *g, size_t count, bool *packed);

#endif
