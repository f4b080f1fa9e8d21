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

const char *claim_concat(const qrt_node *node);
bool lower_concat(lowering *l, const qrt_node *node);

/* Whether the node is a Concat along the last axis, whose inputs may be written in place. */
bool joins_channels(const qrt_node *node);

const char *claim_slice(const qrt_node *node);
bool lower_slice(lowering *l, const qrt_node *node);

const char *claim_split(const qrt_node *node);
bool lower_split(lowering *l, const qrt_node *node);

const char *claim_pad(const qrt_node *node);
bool lower_pad(lowering *l, const qrt_node *node);

/* For ReduceMean and ReduceSum. */
const char *claim_reduce(const qrt_node *node);
bool lower_reduce(lowering *l, const qrt_node *node);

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

const char *claim_embedding(const qrt_node *node);
bool lower_embedding(lowering *l, const qrt_node *node);

/* These two serve RMSNormalization too. */
const char *claim_layer_norm(const qrt_node *node);
bool lower_layer_norm(lowering *l, const qrt_node *node);

const char *claim_gather(const qrt_node *node);
bool lower_gather(lowering *l, const qrt_node *node);

const char *claim_gather_rows(const qrt_node *node);
bool lower_gather_rows(lowering *l, const qrt_node *node);

/* These two serve LogSoftmax too. */
const char *claim_softmax(const qrt_node *node);
bool lower_softmax(lowering *l, const qrt_node *node);

/* For a Mul of two tensors of one size, in rows of `width`. */
bool lower_gate(lowering *l, const qrt_node *node, size_t width);

/* Adds a step that quantizes `input`. The profile charges its time to the next node. */
void lower_quantize(lowering *l, const qrt_operand *input, const quantized_form *quantized);
/* Likewise for dynamic per-tensor quantization, which takes two steps. */
void lower_quantize_run(lowering *l, const qrt_operand *input, const quantized_form *quantized);

const char *claim_matmul(const qrt_node *node);
bool lower_matmul(lowering *l, const qrt_node *node);

/* Accepts any node whose inputs are all FP32. */
const char *claim_floats(const qrt_node *node);
bool lower_transpose(lowering *l, const qrt_node *node);

/* For every op that read_formula supports. */
const char *claim_elementwise(const qrt_node *node);
bool lower_elementwise(lowering *l, const qrt_node *node);

/* Looks up an op's name or Linear's `activation`, ignoring case. Returns false if unknown. */
bool find_unary(const char *name, unary_op *op);

#endif
