/* Explains why nodes of an optimised graph that resemble a fused op were not fused. */
#include "core/passes/passes.h"
#include "core/passes/rewrite.h"

static const char *why_not_linear(const node *n)
{
    const node *dequantize = producer_of(n->inputs[1], OP_DEQUANTIZE);
    if (!past_views(dequantize ? dequantize->inputs[0] : n->inputs[1])->data)
        return NULL;
    if (n->op == OP_MATMUL_INTEGER)
        return "qrt does not recognise how its result is scaled";
    if (n->outputs[0]->type != QRT_F32)
        return "its result is not FP32";
    return n->op == OP_GEMM ? "it has transA, alpha or beta" : "its weights are not a matrix";
}

static bool is_root_of_mean(const node *n)
{
    const node *sum = producer_of(n->inputs[0], OP_ADD);
    return sum && (producer_of(sum->inputs[0], OP_REDUCE_MEAN) ||
                   producer_of(sum->inputs[1], OP_REDUCE_MEAN));
}

near_miss near_miss_at(const node *n)
{
    switch (n->op) {
    case OP_SOFTMAX:
        return (near_miss){OP_ATTENTION, why_not_attention(n)};
    case OP_MATMUL:
    case OP_MATMUL_INTEGER:
    case OP_GEMM:
        return (near_miss){OP_LINEAR, why_not_linear(n)};
    case OP_ERF:
        return (near_miss){OP_GELU, "the expression around it does not give GELU's values"};
    case OP_SQRT:
        return (near_miss){OP_LAYER_NORM, is_root_of_mean(n)
                                              ? "expected (x - mean) / sqrt(variance + eps) over a "
                                                "fixed last axis"
                                              : NULL};
    default:
        return (near_miss){0};
    }
}
