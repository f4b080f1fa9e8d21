/* Ops that give the same elements another shape. */
#include "core/graph/assumptions.h"
#include "core/ops/elements.h"
#include "core/ops/kernel.h"
#include "core/ops/rule.h"

static qrt_status set_view(graph *g, node *n, const dim_shape *shape)
{
    const value *x = n->inputs[0];
    set_output(n, 0, x->type, shape);
    carry_elements(g, x, n->outputs[0]);
    return QRT_OK;
}

static qrt_status run_view(const kernel_call *call)
{
    if (call->outputs->data != call->inputs->data)
        copy_elements(call->outputs, 0, call->inputs, 0, tensor_count(call->outputs));
    return QRT_OK;
}

static qrt_status infer_identity(graph *g, node *n, qrt_error *error)
{
    (void)error;
    dim_shape shape = shape_of(n->inputs[0]);
    return set_view(g, n, &shape);
}

/* A symbolic extent that turns out to be 0 would also copy the input's, so assume that it is not.
 * For extents that are measured at run time, see computed_shapes.c. */
static void assume_no_copy(const node *n, const dim *own, const dim *target)
{
    if (own != target && target->low <= 0)
        dim_assume_at_most(ASSUME_NOTHING, dim_min(own, dim_constant(own->table, 1)), target,
                           n->name);
}

/* Reads Reshape's target, resolving zeros. A -1 becomes 1, and `open` is its axis (else -1). */
static qrt_status read_target(graph *g, const node *n, dim_shape *shape, int *open,
                              qrt_error *error)
{
    const value *x = n->inputs[0];
    TRY(read_dims(g, n->inputs[1], QRT_MAX_RANK, shape->dims, &shape->rank, error));
    *open = -1;
    for (int i = 0; i < shape->rank; i++) {
        if (dim_is(shape->dims[i], -1)) {
            if (*open >= 0)
                return FAIL(error, QRT_INVALID, "the new shape has -1 twice");
            *open = i;
            shape->dims[i] = dim_constant(g->dims, 1);
        } else if (dim_is(shape->dims[i], 0) && !node_int(n, "allowzero", 0)) {
            if (i >= x->rank)
                return FAIL(error, QRT_INVALID,
                            "the new shape copies axis %d of a tensor of rank %d", i, x->rank);
            shape->dims[i] = x->shape[i];
        } else if (i < x->rank && !node_int(n, "allowzero", 0)) {
            assume_no_copy(n, dim_resolve(x->shape[i]), shape->dims[i]);
        }
        TRY(require_at_least(n, shape->dims[i], 0, "an extent", error));
    }
    return QRT_OK;
}

static qrt_status infer_reshape(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[0];
    dim_shape shape;
    int open;
    TRY(read_target(g, n, &shape, &open, error));
    const dim *count = dim_resolve(value_count(g, x));
    if (open >= 0) {
        const dim *rest = dim_resolve(dim_product(g->dims, shape.dims, shape.rank));
        if (dim_is(rest, 0))
            return FAIL(error, QRT_INVALID, "the new shape has both -1 and an extent of 0");
        shape.dims[open] = dim_div(count, rest);
    }
    if (!dim_require_equal(count, dim_product(g->dims, shape.dims, shape.rank), n->name))
        return FAIL(error, QRT_INVALID, "cannot reshape %s to %s",
                    extents_text(x->shape, x->rank).text,
                    extents_text(shape.dims, shape.rank).text);
    return set_view(g, n, &shape);
}

static qrt_status infer_flatten(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[0];
    int axis = x->rank;
    if (node_int(n, "axis", 1) != x->rank)
        TRY(read_axis(n, 1, x->rank, &axis, error));
    dim_shape shape = {2,
                       {dim_product(g->dims, x->shape, axis),
                        dim_product(g->dims, x->shape + axis, x->rank - axis)}};
    return set_view(g, n, &shape);
}

static qrt_status find_unit_axes(graph *g, const value *x, axis_list *axes, qrt_error *error)
{
    for (int i = 0; i < x->rank; i++) {
        const dim *unit = decide_zero(dim_sub(dim_resolve(x->shape[i]), dim_constant(g->dims, 1)));
        if (!unit)
            return FAIL(error, QRT_UNSUPPORTED,
                        "needs explicit axes, since the dimension %s may or may not be 1",
                        extent_text(x->shape[i]).text);
        axes->has[i] = unit->value;
    }
    return QRT_OK;
}

static qrt_status infer_squeeze(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[0];
    axis_list axes;
    TRY(read_axes(g, node_input(n, 1), x->rank, &axes, error));
    if (axes.count == 0)
        TRY(find_unit_axes(g, x, &axes, error));
    dim_shape shape = {0};
    for (int i = 0; i < x->rank; i++) {
        if (!axes.has[i])
            shape.dims[shape.rank++] = x->shape[i];
        else if (!dim_require_equal(x->shape[i], dim_constant(g->dims, 1), n->name))
            return FAIL(error, QRT_INVALID, "cannot squeeze axis %d of %s", i,
                        extents_text(x->shape, x->rank).text);
    }
    return set_view(g, n, &shape);
}

static qrt_status infer_unsqueeze(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[0];
    dim_shape added;
    TRY(read_dims(g, n->inputs[1], QRT_MAX_RANK, added.dims, &added.rank, error));
    dim_shape shape = {.rank = x->rank + added.rank};
    if (shape.rank > QRT_MAX_RANK)
        return FAIL(error, QRT_UNSUPPORTED, "the output would have more than %d axes",
                    QRT_MAX_RANK);
    axis_list axes;
    TRY(read_axes(g, n->inputs[1], shape.rank, &axes, error));
    for (int i = 0, old = 0; i < shape.rank; i++)
        shape.dims[i] = axes.has[i] ? dim_constant(g->dims, 1) : x->shape[old++];
    return set_view(g, n, &shape);
}

static qrt_status infer_default(graph *g, node *n, qrt_error *error)
{
    (void)g, (void)error;
    const dim_shape shape = shape_of(n->inputs[0]);
    set_output(n, 0, n->inputs[0]->type, &shape);
    return QRT_OK;
}

const op_row op_default = {"Default", TRAIT_OWN, 1, 1, 1, "index", infer_default, run_view};
const op_row op_identity = {"Identity", TRAIT_VIEW, 1, 1, 1, NULL, infer_identity, run_view};
const op_row op_reshape = {"Reshape", TRAIT_VIEW, 2, 2, 1, "allowzero", infer_reshape, run_view};
const op_row op_flatten = {"Flatten", TRAIT_VIEW, 1, 1, 1, "axis", infer_flatten, run_view};
const op_row op_squeeze = {"Squeeze", TRAIT_VIEW, 1, 2, 1, NULL, infer_squeeze, run_view};
const op_row op_unsqueeze = {"Unsqueeze", TRAIT_VIEW, 2, 2, 1, NULL, infer_unsqueeze, run_view};
