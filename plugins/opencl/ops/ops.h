/* The ops that the plugin supports. */
#ifndef QRT_OPENCL_OPS_H
#define QRT_OPENCL_OPS_H

#include "ops/step.h"

/* Each family is a list that ends in a row with no name. */
extern const op attention_ops[], elementwise_ops[], pad_resize_ops[], lookup_ops[], matmul_ops[],
    movement_ops[], reduction_ops[], token_ops[], pool_ops[];

/* Linear and Conv each have two implementations, chosen by shapes and quantization. */
const op *linear_op_for(const qrt_node *node);
const op *conv_op_for(const qrt_node *node);

/* Sets `found` and returns NULL, or returns a static string that says why the node is declined. */
const char *op_claim(const hardware *h, const qrt_node *node, const op **found);

#endif
