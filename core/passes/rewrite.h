/* Local rewrites, and the matching that they share. */
#ifndef QRT_PASSES_REWRITE_H
#define QRT_PASSES_REWRITE_H

#include "core/ops/builder.h"

/* Looks at one node, with `b` set to build before it under its name. Returns whether it changed
 * the graph. A failure goes in b->status. */
typedef bool (*rewrite_rule)(builder *b, node *n);

bool fold_constants(builder *b, node *n);
bool fold_dequantized_constants(builder *b, node *n);
bool dequantize_spelled_weights(builder *b, node *n);
bool drop_no_ops(builder *b, node *n);
bool cancel_layout(builder *b, node *n);
bool merge_transposes(builder *b, node *n);
bool pick_before_transpose(builder *b, node *n);
bool shrink_uniform_flags(builder *b, node *n);
bool sink_expand(builder *b, node *n);
bool look_up_by_head(builder *b, node *n);
bool drop_whole_scatter(builder *b, node *n);
bool arrange_qdq_pairs(builder *b, node *n);
bool fuse_gelu(builder *b, node *n);
bool fuse_layer_norm(builder *b, node *n);
bool fuse_rms_norm(builder *b, node *n);
bool fuse_embedding(builder *b, node *n);
bool unflatten_rows(builder *b, node *n);
bool fuse_linear(builder *b, node *n);
bool fuse_row_scales(builder *b, node *n);
bool fuse_epilogue(builder *b, node *n);
bool fuse_attention(builder *b, node *n);
bool fuse_convolution(builder *b, node *n);
bool fuse_conv_activation(builder *b, node *n);
bool fuse_conv_pre_scale(builder *b, node *n);
bool fuse_rounded_sums(builder *b, node *n);
bool fold_shift_into_conv(builder *b, node *n);
bool fold_norm_into_conv(builder *b, node *n);
bool fold_norm_into_linear(builder *b, node *n);

/* How far a Conv's epilogue goes. It can take in only what comes later. */
typedef enum conv_stage {
    CONV_SUMMED,
    CONV_ROUNDED,
    CONV_ADDED,
    CONV_ACTIVATED,
    CONV_CLIPPED
} conv_stage;

/* The FP32 Conv that makes `v`, which may be NULL, for `readers` nodes alone, if it has yet to
 * reach `stage`. */
node *conv_before(const value *v, int readers, conv_stage stage);

/* Makes a Conv round its sums as an activation with this annotation would be. */
void round_conv_sums(graph *g, node *conv, const qrt_quant *grid);

/* The `activation` of a Linear that does what the node does, or NULL. */
const char *activation_name(const node *n);

/* Turns FP16 and BF16 into FP32, but for the graph's inputs and outputs. */
qrt_status widen_halves(graph *g, qrt_error *error);

/* Makes one node of those that compute the same thing. Returns whether there were any. */
bool merge_duplicates(graph *g);

/* Why a Softmax was not fused as attention; NULL if it does not look like any. */
const char *why_not_attention(const node *softmax);

/* The node that makes `v` if it is an `op`, else NULL. `v` may be NULL. */
node *producer_of(const value *v, op_id op);

/* The same, if one node alone reads `v` and it is no output of the graph. */
node *sole_producer(const value *v, op_id op);

/* The one node that reads `v`, if it is an `op` and `v` is no output of the graph. */
node *sole_consumer(const value *v, op_id op);

/* Whether `n`, which may be NULL, only moves or regroups axes: a Transpose or a view. */
bool is_layout(const node *n);

/* The tensor whose bytes `v` is a view of, or `v` itself. */
const value *past_views(const value *v);

/* If `*matrix` is the transpose of another, makes it that one and returns true. */
bool past_transpose(value **matrix);

/* The input of a binary node that is not `v`. */
value *other_input(const node *n, const value *v);

/* Whether `v` is a constant with one element. */
bool is_scalar(const value *v, double *number);

/* Whether `v` is an FP32 constant that varies along the last axis of `like` and no other. */
bool is_channel_vector(const value *v, const value *like);

/* Such a constant as a plain vector. */
value *as_vector(graph *g, value *v);

/* The node's attribute `axis`, counted from the front of its first input. */
int node_axis(const node *n, int64_t absent);

/* Whether `v` is a constant list of one axis, which is `axis` of a tensor of `rank`. */
bool is_only_axis(const value *v, int rank, int axis);

/* A node like `n` on other inputs; NULL after a failure. */
node *build_like(builder *b, const node *n, value *const *inputs);

/* Makes every reader of `old` read `replacement`, and removes what only `old` needed. Returns true,
 * so that a rule can end with it. */
bool replace_value(builder *b, value *old, value *replacement);

#endif
