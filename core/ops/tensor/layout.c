/* Ops that reorder, repeat, join or divide whole tensors. */
#include "core/ops/elements.h"
#include "core/ops/kernel.h"
#include "core/ops/rule.h"

/* ---- Transpose ---- */

int64_t transpose_source(const node *n, int axis)
{
    const attribute *perm = node_attribute(n, "perm", ATTRIBUTE_INTS);
    return perm ? ((const int64_t *)perm->data)[axis] : n->inputs[0]->rank - 1 - axis;
}

static qrt_status infer_transpose(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[0];
    const attribute *perm = node_attribute(n, "perm", ATTRIBUTE_INTS);
    if (perm && perm->count != (size_t)x->rank)
        return FAIL(error, QRT_INVALID, "perm has %zu axes, but the input has %d", perm->count,
                    x->rank);
    dim_shape shape = {.rank = x->rank};
    bool taken[QRT_MAX_RANK] = {0};
    for (int i = 0; i < x->rank; i++) {
        int64_t source = transpose_source(n, i);
        if (source < 0 || source >= x->rank || taken[source])
            return FAIL(error, QRT_INVALID, "perm is not a permutation of %d axes", x->rank);
        taken[source] = true;
        shape.dims[i] = x->shape[source];
    }
    set_output(n, 0, x->type, &shape);
    move_elements(g, n, 1);
    return QRT_OK;
}

static qrt_status run_transpose(const kernel_call *call)
{
    const tensor *x = call->inputs;
    walk w = {0};
    for (int i = 0; i < x->rank; i++) {
        int source = (int)transpose_source(call->node, i);
        walk_add_axis(&w, x->shape[source], STRIDES(axis_stride(x, source)));
    }
    copy_walk(call->outputs, x, 0, &w);
    return QRT_OK;
}

const op_row op_transpose = {"Transpose", 0, 1, 1, 1, "perm", infer_transpose, run_transpose};

/* ---- Expand and Tile ---- */

static qrt_status infer_expand(graph *g, node *n, qrt_error *error)
{
    dim_shape shape = shape_of(n->inputs[0]), target;
    TRY(read_shape(g, n, n->inputs[1], &target, error));
    TRY(broadcast(n, &shape, &target, error));
    set_output(n, 0, n->inputs[0]->type, &shape);
    move_elements(g, n, 1);
    return QRT_OK;
}

static qrt_status run_expand(const kernel_call *call)
{
    walk w = broadcast_walk(call->outputs, call->inputs, NULL, NULL);
    copy_walk(call->outputs, call->inputs, 0, &w);
    return QRT_OK;
}

const op_row op_expand = {"Expand", 0, 2, 2, 1, NULL, infer_expand, run_expand};

static qrt_status infer_tile(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[0];
    dim_shape shape;
    TRY(read_shape(g, n, n->inputs[1], &shape, error));
    if (shape.rank != x->rank)
        return FAIL(error, QRT_INVALID, "has %d repeats for an input of rank %d", shape.rank,
                    x->rank);
    for (int i = 0; i < x->rank; i++)
        shape.dims[i] = dim_mul(shape.dims[i], x->shape[i]);
    set_output(n, 0, x->type, &shape);
    move_elements(g, n, 1);
    return QRT_OK;
}

static qrt_status run_tile(const kernel_call *call)
{
    const tensor *x = call->inputs, *y = call->outputs;
    walk w = {0};
    for (int i = 0; i < x->rank; i++) {
        walk_add_axis(&w, y->shape[i] / greatest_int(x->shape[i], 1), STRIDES(0));
        walk_add_axis(&w, x->shape[i], STRIDES(axis_stride(x, i)));
    }
    copy_walk(y, x, 0, &w);
    return QRT_OK;
}

const op_row op_tile = {"Tile", 0, 2, 2, 1, NULL, infer_tile, run_tile};

/* ---- Concat and Split ---- */

static qrt_status infer_concat(graph *g, node *n, qrt_error *error)
{
    const value *first = n->inputs[0];
    if (!node_attribute(n, "axis", ATTRIBUTE_INT))
        return FAIL(error, QRT_INVALID, "attribute \"axis\" is missing");
    int axis;
    TRY(read_axis(n, 0, first->rank, &axis, error));
    dim_shape shape = shape_of(first);
    const dim *total = first->shape[axis];
    for (int i = 1; i < n->input_count; i++) {
        const value *part = n->inputs[i];
        if (!part)
            return FAIL(error, QRT_INVALID, "input %d is missing", i);
        TRY(require_same_type(part, first, error));
        TRY(require_rank(part, first->rank, first->rank, error));
        shape.dims[axis] = part->shape[axis];
        TRY(require_shape(n, part, &shape, error));
        total = dim_add(total, part->shape[axis]);
    }
    shape.dims[axis] = total;
    set_output(n, 0, first->type, &shape);
    move_elements(g, n, n->input_count);
    return QRT_OK;
}

/* Copies between a tensor and the parts that make it up along the node's axis. */
static void copy_parts(const node *n, const tensor *whole, const tensor *parts, int part_count)
{
    int axis = axis_from_front(node_int(n, "axis", 0), whole->rank);
    int64_t groups = tensor_count(whole) ? extent_product(whole, 0, axis) : 0;
    int64_t position = 0;
    for (int64_t group = 0; group < groups; group++)
        for (const tensor *part = parts; part < parts + part_count; part++) {
            int64_t length = extent_product(part, axis, part->rank);
            if (n->op == OP_CONCAT)
                copy_elements(whole, position, part, group * length, length);
            else
                copy_elements(part, group * length, whole, position, length);
            position += length;
        }
}

static qrt_status run_concat(const kernel_call *call)
{
    copy_parts(call->node, call->outputs, call->inputs, call->node->input_count);
    return QRT_OK;
}

const op_row op_concat = {"Concat", 0, 1, ANY_NUMBER, 1, "axis", infer_concat, run_concat};

static qrt_status read_part_lengths(graph *g, const node *n, const dim *extent, const dim **lengths,
                                    qrt_error *error)
{
    int parts = n->output_count;
    int64_t declared = node_int(n, "num_outputs", parts);
    if (declared != parts)
        return FAIL(error, QRT_INVALID, "num_outputs is %lld, but there are %d outputs",
                    (long long)declared, parts);
    if (node_input(n, 1)) {
        int count;
        TRY(read_dims(g, n->inputs[1], parts, lengths, &count, error));
        if (count != parts)
            return FAIL(error, QRT_INVALID, "has %d split sizes for %d outputs", count, parts);
        return QRT_OK;
    }
    const dim *length = dim_div_exact(extent, dim_constant(g->dims, parts));
    if (!length)
        length = count_steps(dim_constant(g->dims, 0), extent, parts);
    for (int i = 0; i < parts; i++)
        lengths[i] = length;
    /* Only num_outputs lets the last part be shorter. */
    if (node_attribute(n, "num_outputs", ATTRIBUTE_INT))
        lengths[parts - 1] = dim_sub(extent, dim_mul(length, dim_constant(g->dims, parts - 1)));
    return QRT_OK;
}

static qrt_status infer_split(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[0];
    int axis;
    TRY(read_axis(n, 0, x->rank, &axis, error));
    const dim **lengths = ARENA_NEW(g->arena, const dim *, n->output_count);
    TRY(read_part_lengths(g, n, x->shape[axis], lengths, error));
    dim_shape shape = shape_of(x);
    const dim *total = dim_constant(g->dims, 0);
    for (int i = 0; i < n->output_count; i++) {
        TRY(require_at_least(n, lengths[i], 0, "the length of a part", error));
        total = dim_add(total, lengths[i]);
        shape.dims[axis] = lengths[i];
        set_output(n, i, x->type, &shape);
    }
    TRY(require_equal(n, x->shape[axis], total, "the axis and the sum of the splits", error));
    move_elements(g, n, 1);
    return QRT_OK;
}

static qrt_status run_split(const kernel_call *call)
{
    copy_parts(call->node, call->inputs, call->outputs, call->node->output_count);
    return QRT_OK;
}

const op_row op_split = {"Split", 0, 1, 2, ANY_NUMBER, "axis num_outputs", infer_split, run_split};
