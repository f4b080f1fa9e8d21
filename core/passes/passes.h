/* Graph rewriting. */
#ifndef QRT_PASSES_PASSES_H
#define QRT_PASSES_PASSES_H

#include "core/graph/graph.h"

/* For a graph that was put together from several, before it is optimised: keeps one of each set of
 * equal constants, and ties a head to the table that it is the transpose of. */
qrt_status share_weights(graph *g, qrt_error *error);

/* Folds constants and shape arithmetic, cancels what undoes itself, folds QDQ into annotations, and
 * fuses Linear, GELU, LayerNorm, Embedding and Attention. The result means the same as before,
 * and can be quantized, written or run. */
qrt_status graph_optimize(graph *g, qrt_error *error);

/* The passes below follow graph_optimize, in this order, and their result can only be run. Each
 * changes nothing unless the graph proves it safe. */

/* Marks as `relaxed` each Attention whose q, k and v all come from INT8 products. */
void relax_attention(graph *g);

/* Computes only the rows that a later node picks out, as a classifier picks row 0. */
qrt_status skip_dead_rows(graph *g, qrt_error *error);

/* Packs the unmasked tokens of a batch and computes those alone. With `padded_outputs_unspecified`,
 * outputs that have a row for each token may hold anything in the rows of masked tokens. */
qrt_status skip_padding(graph *g, bool padded_outputs_unspecified, qrt_error *error);

#endif
