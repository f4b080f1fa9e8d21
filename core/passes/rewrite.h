/* The local rewrite rules, by folder, and the matching helpers that they share. */
#ifndef QRT_PASSES_REWRITE_H
#define QRT_PASSES_REWRITE_H

#include "core/ops/builder.h"
#include "core/ops/nn/channels.h"

/* Tries to rewrite the graph at `n`, and returns whether it did. `b` builds before `n`, under the
 * same name. A failure goes in b->status. */
typedef bool (*rewrite_rule)(builder *b, node *n);

/* simplify/ */
bool fold_constants(builder *b, node *n);
bool fold_dequantized_constants(builder *b, node *n);
bool drop_no_ops(builder *b, node *n);
bool cancel_layout(builder *b, node *n);
bool merge_transposes(builder *b, node *n);
bool pick_before_transpose(builder *b, node *n);
bool transpose_columns(builder *b, node *n);
bool split_at_source(builder *b, node *n);
bool shrink_uniform_flags(builder *b, node *n);
bool sink_expand(builder *b, node *n);
bool index_whole_slices(builder *b, node *n);
bool look_up_by_head(builder *b, node *n);
bool drop_whole_scatter(builder *b, node *n);
bool unflatten_rows(builder *b, node *n);
bool settle_spectrum_phase(builder *b, node *n);
/* qdq/ */
bool dequantize_cast_weights(builder *b, node *n);
bool arrange_qdq_pairs(builder *b, node *n);
bool drop_qdq_between_layouts(builder *b, node *n);
bool drop_repeated_qdq(builder *b, node *n);
/* fuse/ */
bool fuse_gelu(builder *b, node *n);
bool fuse_layer_norm(builder *b, node *n);
bool fuse_rms_norm(builder *b, node *n);
bool fuse_group_norm(builder *b, node *n);
bool fuse_embedding(builder *b, node *n);
bool fuse_linear(builder *b, node *n);
bool fuse_row_scales(builder *b, node *n);
bool fuse_epilogue(builder *b, node *n);
bool fuse_recurrence(builder *b, node *n);
bool simplify_recurrence(builder *b, node *n);
bool fuse_attention(builder *b, node *n);
bool fuse_convolution(builder *b, node *n);
bool fuse_conv_activation(builder *b, node *n);
bool fuse_conv_pre_scale(builder *b, node *n);
bool fuse_conv_sum_qdq(builder *b, node *n);
bool fold_shift_into_conv(builder *b, node *n);
bool fold_norm_into_conv(builder *b, node *n);
bool fold_norm_into_linear(builder *b, node *n);

/* The stages of a Conv's epilogue, in order. A Conv can absorb only a later stage than it has. */
typedef enum conv_stage {
    CONV_SUMMED,
    CONV_QUANTIZED,
    CONV_ADDED,
    CONV_ACTIVATED,
    CONV_CLIPPED
} conv_stage;

/* The FP32 Conv that produces `v`, if `v` has exactly `readers` uses and the Conv has not yet
 * reached `stage`; else NULL. `v` may be NULL. */
node *conv_before(const value *v, int readers, conv_stage stage);

/* Makes a Conv quantize and dequantize its sums with the parameters of `quant`. */
void quantize_conv_sums(graph *g, node *conv, const qrt_quant *quant);

/* If `*x` is a tensor that was quantized with a scale for each row and dequantized again, sets it
 * to that tensor and returns the annotation. Otherwise returns NULL. */
const qrt_quant *take_rescaled_rows(graph *g, value **x);

/* The value of Linear's `activation` attribute that is equivalent to `n`, or NULL. */
const char *activation_name(const node *n);

/* If `v` is a mean of x that keeps its axes, over those that the function stands for, returns x. */
typedef const value *mean_matcher(const value *v);

/* If `n` is d / sqrt(mean(d * d) + epsilon), returns d; else NULL. */
value *normalised_by(mean_matcher *averaged, const node *n, double *epsilon);

/* Converts FP16 and BF16 to FP32, except for the graph's inputs and outputs. */
qrt_status widen_halves(graph *g, qrt_error *error);

/* Moves elementwise nodes, Splits and Slices up to the Conv or pool that they wait for. */
void follow_producers(graph *g);

/* Gives the bodies of an If or a Loop, as constants, those of its inputs that are constants. */
qrt_status bind_constants(node *n, qrt_error *error);

/* Reorders nodes so that each elementwise one comes just before the one that it feeds. */
void order_chains(graph *g);

/* Merges nodes that compute the same thing. Returns whether there were any. */
bool merge_duplicates(graph *g);

/* Why a Softmax was not fused as Attention; NULL if it does not look like attention. */
const char *why_not_attention(const node *softmax);

/* The producer of `v` if it is an `op`, else NULL. `v` may be NULL. */
node *producer_of(const value *v, op_id op);

/* The same, but only if `v` has one use and is not a graph output. */
node *sole_producer(const value *v, op_id op);

/* The only consumer of `v`, if it is an `op` and `v` is not a graph output; else NULL. */
node *sole_consumer(const value *v, op_id op);

/* Whether `n`, which may be NULL, only moves or regroups axes: a Transpose or a view. */
bool is_layout(const node *n);

/* The tensor whose bytes `v` is a view of, or `v` itself. */
const value *past_views(const value *v);

/* If `*matrix` is a Transpose of a matrix, sets it to that matrix and returns true. */
bool past_transpose(value **matrix);

/* The input of a binary node that is not `v`. */
value *other_input(const node *n, const value *v);

/* Whether `v` is a constant with one element. */
bool is_scalar(const value *v, double *number);
bool is_number(const value *v, double number); /* and that element is `number` */

/* If `v` is `op`(x, number), or for Add and Mul also `op`(number, x), returns x; else NULL. */
const value *operand_with(const value *v, op_id op, float number);

/* Whether `v` is an FP32 constant that varies along the last axis of `like` and no other. */
bool is_channel_vector(const value *v, const value *like);

/* Reshapes such a constant to rank 1. */
value *as_vector(graph *g, value *v);

/* The node's attribute `axis`, counted from the front of its first input. */
int node_axis(const node *n, int64_t absent);

/* Whether `v` is a constant list of one axis, which is `axis` of a tensor of `rank`. */
bool is_only_axis(const value *v, int rank, int axis);

/* If `v` is the reduction `op` of x along its last axis, with keepdims, returns x; else NULL. */
const value *reduced_operand(const value *v, op_id op);

/* Builds a copy of `n` on other inputs. Returns NULL after a failure. */
node *build_like(builder *b, const node *n, value *const *inputs);

/* build_like, under the name of `n`, on its own inputs but for `v` in `slot`. */
node *build_with_input(builder *b, const node *n, int slot, value *v);

/* Replaces every use of `old`, and removes the nodes that only `old` needed. Always returns true,
 * so that a rule can end with it. */
bool replace_value(builder *b, value *old, value *replacement);

#define NO_AXIS (-1)

/* Returns the axis of the node's first output whose index i depends only on index i along `axis` of
 * input `slot`, provided that the two extents are equal. Returns NO_AXIS if the op combines or
 * reorders the indices, if it is a view, or if it has no rule here. */
int axis_through(const graph *g, const node *n, int slot, int axis);

/* Whether the graph has a Conv or a pool. */
bool has_windows(const graph *g);

/* Cancels the Transposes around convolutions and pools, on reading and on writing. Moves each
 * Transpose that puts channels in `order` past the nodes that work in either order, and
 * removes it where it meets its inverse. For CHANNELS_FIRST, also turns spatial reductions into
 * global pools. Nodes with ids from `first_made` on are treated like Convs and pools. */
qrt_status sink_transposes(graph *g, channel_order order, uint32_t first_made, qrt_error *error);

#endif
