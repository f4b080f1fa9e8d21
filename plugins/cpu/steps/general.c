/* The ops whose kernels take any axes and, where that makes sense, any type. */
#include "steps/steps.h"

static const char *claim_any(const qrt_node *node)
{
    (void)node;
    return NULL;
}

static const op_lowering ops[] = {
    {"Concat", claim_any, lower_any_concat, false},
    {"Slice", claim_any_slice, lower_any_slice, false},
    {"Split", claim_any_slice, lower_any_slice, false},
    {"Transpose", claim_any, lower_transpose, false},
    {"Pad", claim_pad, lower_pad, false},
    {"Expand", claim_any, lower_repeat, false},
    {"Broadcast", claim_any, lower_repeat, false},
    {"Tile", claim_any, lower_repeat, false},
    {"ConstantOfShape", claim_fill, lower_constant_of_shape, false},
    {"Range", claim_fill, lower_range, false},
    {"Gather", claim_any, lower_gather, false},
    {"GatherElements", claim_any, lower_gather, false},
    {"GatherND", claim_any, lower_gather, false},
    {"ScatterElements", claim_scatter, lower_scatter, false},
    {"ScatterND", claim_scatter, lower_scatter, false},
    {"ReduceL2", claim_reduce, lower_reduce, false},
    {"ReduceMax", claim_reduce, lower_reduce, false},
    {"ReduceMean", claim_reduce, lower_reduce, false},
    {"ReduceMin", claim_reduce, lower_reduce, false},
    {"ReduceProd", claim_reduce, lower_reduce, false},
    {"ReduceSum", claim_reduce, lower_reduce, false},
    {"Softmax", claim_floats, lower_softmax, false},
    {"LogSoftmax", claim_floats, lower_softmax, false},
    {"ArgMax", claim_numbers, lower_arg_max, false},
    {"ArgMin", claim_numbers, lower_arg_max, false},
    {"CumSum", claim_cum_sum, lower_cum_sum, false},
    {"TopK", claim_top_k, lower_top_k, false},
    {"GroupNormalization", claim_group_norm, lower_group_norm, false},
    {"LayerNormalization", claim_any_layer_norm, lower_any_layer_norm, false},
    {"RMSNormalization", claim_any_layer_norm, lower_any_layer_norm, false},
    {"Resize", claim_any_resize, lower_any_resize, false},
};

const op_lowering *find_general_op(const qrt_node *node)
{
    for (size_t i = 0; i < sizeof ops / sizeof *ops; i++)
        if (is_op(node, ops[i].op))
            return &ops[i];
    return NULL;
}
