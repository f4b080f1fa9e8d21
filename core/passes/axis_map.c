
#include "core/passes/rewrite.h"

static int only_if(bool condition, int axis)
{
    return condition ? axis : NO_AXIS;
}

/* The position of `axis` in a constant list of the axes of a tensor of `rank`, or -1. */
static int64_t position_in(const graph *g, const value *axes, int rank, int axis)
{
    for (int64_t i = 0; i < value_fixed_count(axes); i++) {
        const dim *listed = value_element(g, axes, i);
        if (!listed || dim_is(listed, axis) || dim_is(listed, axis - rank))
            return i;
    }
    return -1;
}

static bool is_reduced(const graph *g, const node *n, int axis)
{
    if (n->op == OP_ARG_MAX || n->op == OP_ARG_MIN)
        return axis == node_axis(n, 0);
    const value *axes = node_input(n, 1);
    if (!axes || value_fixed_count(axes) == 0)
        return !node_int(n, "noop_with_empty_axes", 0);
    return position_in(g, axes, n->inputs[0]->rank, axis) >= 0;
}

static int through_reduction(const graph *g, const node *n, int axis)
{
    int dropped = 0;
    for (int before = 0; before < axis && !node_int(n, "keepdims", 1); before++)
        dropped += is_reduced(g, n, before);
    return only_if(!is_reduced(g, n, axis), axis - dropped);
}

static int through_matmul(const node *n, int slot, int axis)
{
    const int rank = n->inputs[slot]->rank;
    const int summed = slot == 0 || rank == 1 ? rank - 1 : rank - 2;
    if (axis == summed)
        return NO_AXIS;
    if (n->inputs[!slot]->rank == 1)
        return axis - (axis > summed);
    return axis + n->outputs[0]->rank - rank;
}

static int through_transpose(const node *n, int axis)
{
    int result = 0;
    while (transpose_source(n, result) != axis)
        result++;
    return result;
}

/* A slice that keeps an axis's extent keeps its order too, unless it steps backwards. */
static bool slice_keeps_order(const graph *g, const node *n, int axis)
{
    const value *axes = node_input(n, SLICE_AXES), *steps = node_input(n, SLICE_STEPS);
    const int64_t at = axes ? position_in(g, axes, n->inputs[0]->rank, axis) : axis;
    if (!steps || at < 0 || at >= value_fixed_count(steps))
        return true;
    const dim *step = value_element(g, steps, at);
    return step && dim_is(step, 1);
}

static int through_gather(const node *n, int slot, int axis)
{
    const int picked = node_axis(n, 0);
    if (slot == 1)
        return picked + axis;
    return only_if(axis != picked, axis < picked ? axis : axis + n->inputs[1]->rank - 1);
}

static int through_gather_nd(const node *n, int slot, int axis)
{
    const value *indices = n->inputs[1];
    const int64_t batch_axes = node_int(n, "batch_dims", 0);
    if (slot == 1 || axis < batch_axes)
        return only_if(axis < indices->rank - 1, axis);
    return only_if(axis >= batch_axes + dim_fixed(indices->shape[indices->rank - 1]),
                   axis + n->outputs[0]->rank - n->inputs[0]->rank);
}

/* Only the axes that the indices do not address pass through. */
static int through_scatter_nd(const node *n, int slot, int axis)
{
    const value *indices = n->inputs[1];
    const int result = axis + n->outputs[0]->rank - n->inputs[slot]->rank;
    return only_if(slot != 1 && result >= dim_fixed(indices->shape[indices->rank - 1]), result);
}

/* The first output is [time, direction, batch, width]. */
static int through_recurrence(int slot, int axis)
{
    const bool has_batch = slot == RECURRENT_X || slot == RECURRENT_H || slot == RECURRENT_C;
    return only_if(slot == RECURRENT_LENGTHS || (has_batch && axis == 1), 2);
}

static int through_fused_recurrence(const node *n, int slot, int axis)
{
    const int batch = !node_int(n, "layout", 0);
    const bool is_state = slot == RECURRENCE_H || slot == RECURRENCE_C;
    return only_if(slot == RECURRENCE_LENGTHS || (is_state && axis == 1) ||
                       (slot == RECURRENCE_X && axis == batch),
                   batch);
}

/* For ops whose other inputs are parameters, not data. */
static int through_first_input(const graph *g, const node *n, int axis)
{
    switch (n->op) {
    case OP_SOFTMAX:
    case OP_LOG_SOFTMAX:
    case OP_TOP_K:
        return only_if(axis != node_axis(n, -1), axis);
    case OP_SPLIT:
        return only_if(axis != node_axis(n, 0), axis);
    case OP_CUM_SUM:
    case OP_CUM_PROD:
        return only_if(position_in(g, n->inputs[1], n->inputs[0]->rank, axis) < 0, axis);
    case OP_REDUCE_MEAN:
    case OP_REDUCE_SUM:
    case OP_REDUCE_MAX:
    case OP_REDUCE_MIN:
    case OP_REDUCE_PROD:
    case OP_REDUCE_L2:
    case OP_ARG_MAX:
    case OP_ARG_MIN:
        return through_reduction(g, n, axis);
    case OP_TRANSPOSE:
        return through_transpose(n, axis);
    case OP_SLICE:
        return only_if(slice_keeps_order(g, n, axis), axis);
    case OP_PAD: {
        const dim *before = value_element(g, n->inputs[1], axis);
        return only_if(before && dim_is(before, 0), axis);
    }
    case OP_EXPAND:
    case OP_BROADCAST:
        return axis + n->outputs[0]->rank - n->inputs[0]->rank;
    case OP_QUANTIZE:
    case OP_DEQUANTIZE:
        return only_if(value_fixed_count(n->inputs[1]) == 1 || axis != node_axis(n, 1), axis);
    case OP_MAX_POOL: /* whose indices count from the start of the batch */
        return only_if(axis == 0 && (n->output_count == 1 ||
                                     n->outputs[1]->use_count + n->outputs[1]->output_count == 0),
                       0);
    case OP_AVERAGE_POOL:
    case OP_GROUP_NORM:
        return only_if(axis == 0, 0);
    case OP_TILE:
    case OP_RESIZE:
    case OP_DYNAMIC_QUANTIZE:
        return axis;
    default:
        return NO_AXIS;
    }
}

int axis_through(const graph *g, const node *n, int slot, int axis)
{
    const int rank = n->inputs[slot]->rank;
    const int broadcast = axis + n->outputs[0]->rank - rank;
    switch (n->op) {
    case OP_LINEAR:
        return only_if((slot == LINEAR_X && axis < rank - 1) || slot == LINEAR_RESIDUAL, broadcast);
    case OP_CONV:
        return only_if((slot == CONV_X || slot == CONV_RESIDUAL) && broadcast == 0, 0);
    case OP_GRID_SAMPLE:
    case OP_STFT:
        return only_if(axis == 0 && (slot == 0 || n->op == OP_GRID_SAMPLE), 0);
    case OP_DFT:
        return only_if(slot == DFT_X && axis != node_axis(n, 1) && axis < rank - 1, axis);
    case OP_ATTENTION:
        return only_if(slot <= ATTENTION_BIAS && axis == 0, 0);
    case OP_EMBEDDING:
        return only_if(slot % 2 == 1, broadcast - 1);
    case OP_LAYER_NORM:
    case OP_RMS_NORM:
        return only_if(broadcast < node_axis(n, -1), broadcast);
    case OP_MATMUL:
    case OP_MATMUL_INTEGER:
        return slot < 2 ? through_matmul(n, slot, axis) : NO_AXIS;
    case OP_GEMM:
        if (slot == 0)
            return only_if(axis == (node_int(n, "transA", 0) != 0), 0);
        return slot == 1 ? only_if(axis == !node_int(n, "transB", 0), 1) : broadcast;
    case OP_CONCAT:
    case OP_SCATTER_ELEMENTS:
        return only_if(axis != node_axis(n, 0), axis);
    case OP_GATHER_ELEMENTS:
        return only_if(slot == 1 || axis != node_axis(n, 0), axis);
    case OP_GATHER:
        return through_gather(n, slot, axis);
    case OP_GATHER_ND:
        return through_gather_nd(n, slot, axis);
    case OP_SCATTER_ND:
        return through_scatter_nd(n, slot, axis);
    case OP_RNN:
    case OP_GRU:
    case OP_LSTM:
        return through_recurrence(slot, axis);
    case OP_RECURRENCE:
        return through_fused_recurrence(n, slot, axis);
    default:
        if (op_has(n->op, TRAIT_ELEMENTWISE))
            return broadcast;
        return slot == 0 ? through_first_input(g, n, axis) : NO_AXIS;
    }
}
