/* Each op's claim and lower functions, as op_lowering in lower.h describes them. */
#ifndef QRT_CPU_STEPS_H
#define QRT_CPU_STEPS_H

#include "lower.h"

const char *claim_linear(const qrt_node *node);
bool lower_linear(lowering *l, const qrt_node *node);

/* Measure and pack the weights of every Linear that has been lowered. */
size_t gemm_weight_bytes(const lowering *l);
void pack_gemms(const lowering *l, char *memory, qrt_team *team);

const char *claim_convolution(const qrt_node *node);
bool lower_convolution(lowering *l, const qrt_node *node);

/* Likewise for every Conv. The size is a multiple of CACHE_LINE. */
size_t convolution_weight_bytes(const lowering *l);
void pack_convolutions(const lowering *l, char *memory, qrt_team *team);

const char *claim_pool(const qrt_node *node);
bool lower_pool(lowering *l, const qrt_node *node);

const char *claim_resize(const qrt_node *node);
bool lower_resize(lowering *l, const qrt_node *node);

/* Calls lower_pixel_list (steps/pixels/pixel_map.h) for a nearest Resize. */
slot_id lower_resized_pixels(lowering *l, const qrt_node *node);

const char *claim_concat(const qrt_node *node);
bool lower_concat(lowering *l, const qrt_node *node);

/* Whether the node is a Concat along the last axis, whose inputs may be written in place. */
bool joins_channels(const qrt_node *node);

const char *claim_slice(const qrt_node *node);
bool lower_slice(lowering *l, const qrt_node *node);

/* Whether the node is a Slice by constants that keeps all of the last axis, in order. */
bool slices_pixels(const qrt_node *node);

/* Whether it is a Pad by constants that only adds pixels: copies of others, or zeros. */
bool pads_pixels(const qrt_node *node);

const char *claim_split(const qrt_node *node);
bool lower_split(lowering *l, const qrt_node *node);

/* Uses a special step for a Transpose to channels-last, and lower_transpose for any other. */
bool lower_any_transpose(lowering *l, const qrt_node *node);

const char *claim_attention(const qrt_node *node);
bool lower_attention(lowering *l, const qrt_node *node);

const char *claim_cached_attention(const qrt_node *node);
bool lower_cached_attention(lowering *l, const qrt_node *node);

/* Whether an Attention is a decoder's cross-attention: few queries, packed apart from the keys. */
bool is_cross_attention(const qrt_node *node);
bool lower_cross_attention(lowering *l, const qrt_node *node);

const char *claim_recurrence(const qrt_node *node);
bool lower_recurrence(lowering *l, const qrt_node *node);

const char *claim_top_tokens(const qrt_node *node);
bool lower_top_tokens(lowering *l, const qrt_node *node);

const char *claim_grid_sample(const qrt_node *node);
bool lower_grid_sample(lowering *l, const qrt_node *node);

const char *claim_roi_align(const qrt_node *node);
bool lower_roi_align(lowering *l, const qrt_node *node);

/* For DFT and STFT. */
const char *claim_fourier(const qrt_node *node);
bool lower_fourier(lowering *l, const qrt_node *node);

const char *claim_random(const qrt_node *node);
bool lower_random(lowering *l, const qrt_node *node);

const char *claim_embedding(const qrt_node *node);
bool lower_embedding(lowering *l, const qrt_node *node);

/* These two serve RMSNormalization too. */
const char *claim_layer_norm(const qrt_node *node);
bool lower_layer_norm(lowering *l, const qrt_node *node);

const char *claim_gather_rows(const qrt_node *node);
bool lower_gather_rows(lowering *l, const qrt_node *node);

/* For a Mul of two tensors of one size, in rows of `width`. */
bool lower_gate(lowering *l, const qrt_node *node, size_t width);

/* Adds a step that quantizes `input`. The profile charges its time to the next node. */
void lower_quantize(lowering *l, const qrt_operand *input, const quantized_form *quantized);
/* Likewise for dynamic per-tensor quantization, which takes two steps. */
void lower_quantize_run(lowering *l, const qrt_operand *input, const quantized_form *quantized);

/* Returns `q` with the per-run scale and zero point for a tensor whose rows have these ranges. */
quantizer choose_run_params(quantizer q, const interval *ranges, size_t rows);

bool lower_matmul(lowering *l, const qrt_node *node);

/* Accepts any node whose inputs are all FP32. */
const char *claim_floats(const qrt_node *node);
bool lower_transpose(lowering *l, const qrt_node *node);

/* ---- The ops of steps/general.c ---- */

/* The row for an op that has a general kernel, or NULL. */
const op_lowering *find_general_op(const qrt_node *node);

bool lower_any_concat(lowering *l, const qrt_node *node);

/* These serve Split too. */
const char *claim_any_slice(const qrt_node *node);
bool lower_any_slice(lowering *l, const qrt_node *node);
bool lower_sliced_output(lowering *l, const qrt_node *node, size_t output);

/* Where a slice of an axis starts, given its `start`, which may be negative or out of range. */
size_t start_within(int64_t start, size_t length);

const char *claim_pad(const qrt_node *node);
bool lower_pad(lowering *l, const qrt_node *node);

/* For Expand and Tile. */
bool lower_repeat(lowering *l, const qrt_node *node);

const char *claim_fill(const qrt_node *node);
bool lower_constant_of_shape(lowering *l, const qrt_node *node);
bool lower_range(lowering *l, const qrt_node *node);

/* For Gather, GatherElements and GatherND, and for ScatterElements and ScatterND. */
bool lower_gather(lowering *l, const qrt_node *node);
const char *claim_scatter(const qrt_node *node);
bool lower_scatter(lowering *l, const qrt_node *node);

const char *claim_reduce(const qrt_node *node);
bool lower_reduce(lowering *l, const qrt_node *node);

/* Serves LogSoftmax too. */
bool lower_softmax(lowering *l, const qrt_node *node);

/* Accepts a first input of FP32, int32 or int64. */
const char *claim_numbers(const qrt_node *node);
bool lower_arg_max(lowering *l, const qrt_node *node);

const char *claim_cum_sum(const qrt_node *node);
bool lower_cum_sum(lowering *l, const qrt_node *node);

const char *claim_top_k(const qrt_node *node);
bool lower_top_k(lowering *l, const qrt_node *node);

const char *claim_group_norm(const qrt_node *node);
bool lower_group_norm(lowering *l, const qrt_node *node);

const char *claim_any_layer_norm(const qrt_node *node);
bool lower_any_layer_norm(lowering *l, const qrt_node *node);

const char *claim_any_resize(const qrt_node *node);
bool lower_any_resize(lowering *l, const qrt_node *node);

/* For every op that read_formula supports. */
const char *claim_elementwise(const qrt_node *node);
bool lower_elementwise(lowering *l, const qrt_node *node);

/* Looks up an op's name or Linear's `activation`, ignoring case. Returns false if unknown. */
bool find_unary(const char *name, unary_op *op);

#endif
