/* Each op's pair of functions, as op_lowering describes them. */
#ifndef QRT_CPU_STEPS_H
#define QRT_CPU_STEPS_H

#include "lower.h"

const char *claim_linear(const qrt_node *node);
bool lower_linear(lowering *l, const qrt_node *node);

/* The packed weights of every Linear that has been lowered. */
size_t product_weight_bytes(const lowering *l);
void pack_products(const lowering *l, char *memory, qrt_team *team);

const char *claim_convolution(const qrt_node *node);
bool lower_convolution(lowering *l, const qrt_node *node);

/* Likewise of every Conv, in whole cache lines. */
size_t convolution_weight_bytes(const lowering *l);
void pack_convolutions(const lowering *l, char *memory, qrt_team *team);

const char *claim_pool(const qrt_node *node);
bool lower_pool(lowering *l, const qrt_node *node);

const char *claim_resize(const qrt_node *node);
bool lower_resize(lowering *l, const qrt_node *node);

const char *claim_concat(const qrt_node *node);
bool lower_concat(lowering *l, const qrt_node *node);

/* Whether the node is a Concat along the last axis, whose parts may be written where they go. */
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

/* Has a step of its own for making an image channels-last, and leaves the rest to lower_transpose.
 */
bool lower_any_transpose(lowering *l, const qrt_node *node);

const char *claim_attention(const qrt_node *node);
bool lower_attention(lowering *l, const qrt_node *node);

const char *claim_cached_attention(const qrt_node *node);
bool lower_cached_attention(lowering *l, const qrt_node *node);

/* Whether an Attention is a decoder's, over the encoder's keys: few queries, packed on their own.
 */
bool is_cross_attention(const qrt_node *node);
bool lower_cross_attention(lowering *l, const qrt_node *node);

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

/* Adds a step, which belongs to the next node, that writes the codes of `input`. */
void lower_quantize(lowering *l, const qrt_operand *input, const coding *quantized);
/* The same in two steps, for a scale of the run's own. */
void lower_quantize_run(lowering *l, const qrt_operand *input, const coding *quantized);

const char *claim_matmul(const qrt_node *node);
bool lower_matmul(lowering *l, const qrt_node *node);

/* Takes a node whose inputs are all FP32. */
const char *claim_floats(const qrt_node *node);
bool lower_transpose(lowering *l, const qrt_node *node);

/* For every op that has a formula. */
const char *claim_elementwise(const qrt_node *node);
bool lower_elementwise(lowering *l, const qrt_node *node);

/* The function that an op, or Linear's `activation`, names in any letter case. */
bool find_unary(const char *name, unary_op *op);

#endif
