/* The passes over a whole graph. They are made of the local rules that rewrite.h lists.
 *
 * simplify/ folds constants and removes redundant ops; qdq/ turns QDQ pairs (a QuantizeLinear and
 * its DequantizeLinear) into annotations; fuse/ builds the fused ops, with qdq/; specialize/
 * prepares an optimised graph for one way of running, with simplify/. */
#ifndef QRT_PASSES_PASSES_H
#define QRT_PASSES_PASSES_H

#include "core/graph/graph.h"

/* Keeps one copy of each set of equal constants, and ties an output head to the embedding table
 * that it is the transpose of. Run it on a graph joined from several files, before
 * graph_optimize. */
qrt_status share_weights(graph *g, qrt_error *error);

/* Folds constants and shape arithmetic, cancels inverse ops, folds QDQ pairs into annotations, and
 * fuses Linear, Conv, GELU, LayerNorm, Embedding and Attention. The result computes the same
 * function, and can be quantized, written or run. */
qrt_status graph_optimize(graph *g, qrt_error *error);

/* The kinds of layer into which a following BatchNormalization is folded. */
typedef enum norm_folding {
    FOLD_INTO_ALL,
    FOLD_INTO_CONV,
    FOLD_INTO_LINEAR,
    FOLD_INTO_NONE
} norm_folding;

/* The option's values, indexed by norm_folding and NULL-terminated. */
extern const char *const norm_folding_names[];

qrt_status graph_optimize_with(graph *g, norm_folding folding, qrt_error *error);

/* The part of graph_optimize which fuses nothing. */
qrt_status graph_simplify(graph *g, qrt_error *error);

typedef struct near_miss {
    op_id as;
    const char *reason; /* NULL if the node was no candidate */
} near_miss;

/* For a node left unfused by graph_optimize: which fused op it resembles, and why it is not one. */
near_miss near_miss_at(const node *n);

/* These add Casts to store narrower types. A graph with FP16 weights can only be written. */
qrt_status store_weights_as_halves(graph *g, qrt_error *error);
qrt_status take_int32_inputs(graph *g, qrt_error *error);

/* specialize/: these follow graph_optimize, in this order, and their result can only be run. Each
 * changes the graph only where it can prove that the outputs stay the same. */

/* Every graph that qrt has quantized has this property. In a saved model it holds the recipe. */
#define RECIPE_PROPERTY "qrt.recipe"

/* In a graph that qrt has quantized, marks as `relaxed` each Attention whose q, k and v come
 * from INT8 layers, by way of any other ops, and from no float layer, and each Recurrence in INT8.
 * Any other graph is marked as `exact`. Bodies go by the main graph. */
void choose_approximations(graph *g);

/* Lets a Loop extend in place each carried value to which its body only concatenates rows. */
void append_in_loops(graph *g);

/* Computes only the rows that a later node picks out, as a classifier picks row 0. */
qrt_status skip_dead_rows(graph *g, qrt_error *error);

/* Packs the unmasked tokens of a batch and computes those alone. With `padded_outputs_unspecified`,
 * outputs that have a row for each token may hold anything in the rows of masked tokens. */
qrt_status skip_padding(graph *g, bool padded_outputs_unspecified, qrt_error *error);

/* Replaces each chain of copies that rearranges the rows of one tensor with one GatherRows. */
qrt_status gather_moved_rows(graph *g, qrt_error *error);

/* Removes the final unpacking copy from the first `count` outputs. Each output that had one becomes
 * [1, tokens, ...] and is marked in `packed`. Pack's `slots` is appended as the last output. */
void leave_outputs_packed(graph *g, size_t count, bool *packed);

#endif
