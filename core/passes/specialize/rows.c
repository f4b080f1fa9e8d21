#include "core/passes/specialize/rows.h"

#include "core/passes/rewrite.h"

enum { ROW_AXES = 2 };

bool has_rows(token_layout layout, const value *v)
{
    return v->rank >= ROW_AXES && v->shape[0] == layout.batch && v->shape[1] == layout.sequence;
}

/* The rank that input `slot` is broadcast to, or 0 if it is not broadcast. */
static int broadcast_rank(const node *n, int slot)
{
    int rank = n->outputs[0]->rank;
    if (n->op == OP_EMBEDDING)
        return slot % 2 ? rank - 1 : 0;
    bool is_residual = n->op == OP_LINEAR && slot == LINEAR_RESIDUAL;
    bool is_affine = (n->op == OP_LAYER_NORM || n->op == OP_RMS_NORM) && slot > 0;
    return op_has(n->op, TRAIT_ELEMENTWISE) || is_residual || is_affine ? rank : 0;
}

static row_role broadcast_role(token_layout layout, const value *v, int rank)
{
    int missing = rank - v->rank;
    const dim *one = dim_constant(layout.batch->table, 1);
    const dim *batch = missing > 0 ? one : v->shape[0];
    const dim *sequence = missing > 1 ? one : v->shape[1 - missing];
    if (missing == 0 && has_rows(layout, v))
        return ROLE_ROWS;
    if (batch != one)
        return ROLE_MIXED;
    return sequence == one ? ROLE_SHARED : ROLE_POSITIONS;
}

row_role row_role_of(token_layout layout, const node *n, int slot)
{
    const value *v = n->inputs[slot];
    if (!v)
        return ROLE_SHARED;
    if (broadcast_rank(n, slot))
        return broadcast_role(layout, v, broadcast_rank(n, slot));
    bool is_data = n->op == OP_CONCAT || (slot == 0 && n->op != OP_EMBEDDING);
    if (!is_data)
        return ROLE_SHARED;
    return has_rows(layout, v) ? ROLE_ROWS : ROLE_MIXED;
}

static bool is_inner_axis(const node *n, int slot)
{
    for (int axis = ROW_AXES; axis < n->inputs[0]->rank; axis++)
        if (is_only_axis(node_input(n, slot), n->inputs[0]->rank, axis))
            return true;
    return false;
}

static bool keeps_rows_apart(const node *n)
{
    switch (n->op) {
    case OP_LINEAR:
        if (n->input_quant[LINEAR_X] && n->input_quant[LINEAR_X]->granularity == QRT_PER_RUN)
            return false;
        return n->outputs[0]->rank > ROW_AXES;
    case OP_EMBEDDING:
        return n->outputs[0]->rank > ROW_AXES;
    case OP_LAYER_NORM:
    case OP_RMS_NORM:
    case OP_SOFTMAX:
    case OP_LOG_SOFTMAX:
        return node_axis(n, -1) >= ROW_AXES;
    case OP_SPLIT:
    case OP_CONCAT:
    case OP_GATHER:
        return node_axis(n, 0) >= ROW_AXES;
    case OP_SLICE:
        return is_inner_axis(n, 3);
    case OP_REDUCE_MEAN:
    case OP_REDUCE_SUM:
    case OP_REDUCE_MAX:
    case OP_REDUCE_L2:
        return is_inner_axis(n, 1);
    case OP_QUANTIZE:
    case OP_DEQUANTIZE:
        return value_fixed_count(n->inputs[1]) == 1;
    default:
        return op_has(n->op, TRAIT_ELEMENTWISE) || op_has(n->op, TRAIT_VIEW);
    }
}

bool is_row_wise(token_layout layout, const node *n)
{
    if (!has_rows(layout, n->outputs[0]) || !keeps_rows_apart(n))
        return false;
    for (int slot = 0; slot < n->input_count; slot++)
        if (row_role_of(layout, n, slot) == ROLE_MIXED)
            return false;
    return true;
}

value *with_row_axes(builder *b, const node *n, int slot, value *v)
{
    if (v->rank >= broadcast_rank(n, slot))
        return v;
    const dim *shape[QRT_MAX_RANK] = {dim_constant(b->graph->dims, 1)};
    memcpy(shape + 1, v->shape, (size_t)v->rank * sizeof *shape);
    return build_reshape(b, v, shape, v->rank + 1);
}

void build_on_rows(builder *b, const node *n, value *const *inputs, value **results)
{
    const value *old = n->outputs[0];
    if (b->status == QRT_OK && op_has(n->op, TRAIT_VIEW)) {
        const dim *shape[QRT_MAX_RANK];
        for (int axis = 0; axis < old->rank; axis++)
            shape[axis] = axis < ROW_AXES ? inputs[0]->shape[axis] : old->shape[axis];
        results[old->id] = build_reshape(b, inputs[0], shape, old->rank);
        return;
    }
    const node *built = build_like(b, n, inputs);
    for (int i = 0; built && i < n->output_count; i++)
        results[n->outputs[i]->id] = built->outputs[i];
}
