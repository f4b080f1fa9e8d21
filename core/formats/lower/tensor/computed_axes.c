/* Ops whose axes, or whose steps, are computed from data. The graph's ops need constant ones, so
 * these are rewritten to treat every axis alike, with computed extents that leave most unchanged.
 */
#include "core/formats/lower/source_node.h"
#include "core/ops/elements.h"

#define ALONG_VECTOR ATTRS(ATTR_INT("axis", 0))

static value *every_axis(builder *b, int rank)
{
    return build_positions(b, dim_constant(b->graph->dims, rank), 0);
}

static value *filled(builder *b, int64_t number, int count)
{
    int64_t numbers[2 * QRT_MAX_RANK];
    for (int i = 0; i < count; i++)
        numbers[i] = number;
    return graph_int64s(b->graph, numbers, count);
}

static value *as_list(builder *b, value *v)
{
    return along_axis(b, build_cast(b, v, QRT_I64), 0, 1);
}

/* An element for each of `rank` axes: that of `given` where `axes` lists it, and otherwise
 * `absent`. An axis that is out of range fails the run. */
static value *by_axis(builder *b, value *axes, value *given, int64_t absent, int rank)
{
    return BUILD(b, OP_SCATTER_ELEMENTS, filled(b, absent, rank), as_list(b, axes),
                 as_list(b, given));
}

/* The number of axes in input 1. Fails, returning 0, unless it is fixed and at most `most`. */
static int count_axes(source_node *src, int most)
{
    const int64_t count = value_fixed_count(source_required(src, 1));
    if (count >= 0 && count <= most)
        return (int)count;
    source_fail(src, QRT_UNSUPPORTED, "needs a fixed number of axes, up to %d", most);
    return 0;
}

/* Whether input 1 lists each of `rank` axes. */
static value *listed_axes(source_node *src, int rank)
{
    builder *b = &src->builder;
    value *ones = filled(b, 1, count_axes(src, rank));
    return build_cast(b, by_axis(b, source_required(src, 1), ones, 0, rank), QRT_BOOL);
}

static value *reshaped(builder *b, value *x, value *shape)
{
    return BUILD_WITH(b, OP_RESHAPE, ATTRS(ATTR_INT("allowzero", 1)), x, shape);
}

/* ---- Squeeze, Unsqueeze and reductions ---- */

/* The shape of input 0 without the listed axes. */
static value *remaining_shape(source_node *src, value *listed)
{
    builder *b = &src->builder;
    value *x = source_required(src, 0);
    const int64_t left = x->rank - count_axes(src, x->rank);
    if (left == 0)
        return filled(b, 0, 0);
    value *order = BUILD(b, OP_WHERE, listed, filled(b, x->rank, 1), every_axis(b, x->rank));
    const node *first = build_node(b, OP_TOP_K, ATTRS(ATTR_INT("largest", 0)),
                                   VALUES(order, filled(b, left, 1)), NULL, 2);
    return BUILD(b, OP_GATHER, BUILD(b, OP_SHAPE, x), first ? first->outputs[0] : order);
}

static value *squeeze_computed(source_node *src)
{
    value *x = source_required(src, 0);
    return reshaped(&src->builder, x, remaining_shape(src, listed_axes(src, x->rank)));
}

static value *unsqueeze_computed(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_required(src, 0);
    const int rank = x->rank + count_axes(src, QRT_MAX_RANK - x->rank);
    value *is_old = build_cast(b, BUILD(b, OP_NOT, listed_axes(src, rank)), QRT_I64);
    value *sources =
        BUILD(b, OP_MUL, BUILD(b, OP_CUM_SUM, is_old, number_like(b, is_old, 0)), is_old);
    value *extents = BUILD_WITH(b, OP_CONCAT, ALONG_VECTOR, filled(b, 1, 1), BUILD(b, OP_SHAPE, x));
    return reshaped(b, x, BUILD(b, OP_GATHER, extents, sources));
}

/* Each axis in turn is split into a part that is reduced and a part that is kept. One is of size 1.
 */
static value *reduce_computed(source_node *src)
{
    builder *b = &src->builder;
    dim_table *dims = b->graph->dims;
    value *x = source_required(src, 0), *listed = listed_axes(src, x->rank);
    const op_id op = op_find(src->op);
    source_ignore(src, "noop_with_empty_axes");
    value *shape = BUILD(b, OP_SHAPE, x), *one = filled(b, 1, 1);
    const dim_shape reduced =
        shape_of(BUILD(b, OP_CONSTANT_OF_SHAPE, BUILD(b, OP_WHERE, listed, shape, one)));
    const dim_shape kept =
        shape_of(BUILD(b, OP_CONSTANT_OF_SHAPE, BUILD(b, OP_WHERE, listed, one, shape)));
    if (!source_ok(src))
        return x;
    const bool has_fractions =
        (op == OP_REDUCE_MEAN || op == OP_REDUCE_L2) && !type_is_float(x->type);
    value *y = has_fractions ? build_cast(b, x, QRT_F64) : x;
    for (int i = 0; i < x->rank; i++) {
        const dim *after =
            dim_mul(kept.dims[i], dim_product(dims, x->shape + i + 1, x->rank - i - 1));
        const dim *parts[] = {dim_product(dims, kept.dims, i), reduced.dims[i], after};
        y = BUILD(b, op, build_reshape(b, y, parts, COUNT_OF(parts)), one);
    }
    y = build_cast(b, y, x->type);
    return source_int(src, "keepdims", 1) ? build_reshape(b, y, kept.dims, kept.rank)
                                          : reshaped(b, y, remaining_shape(src, listed));
}

/* CumSum and CumProd. The result along every axis is computed, and one is picked. */
static value *accumulate_computed(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_required(src, 0), *results[QRT_MAX_RANK];
    const attribute *attributes = source_take_rest(src);
    if (!source_rank(src, x, 1, QRT_MAX_RANK - 1))
        return x;
    for (int axis = 0; axis < x->rank; axis++) {
        value *along =
            BUILD_WITH(b, op_find(src->op), attributes, x, graph_scalar(b->graph, QRT_I64, axis));
        results[axis] = BUILD(b, OP_UNSQUEEZE, along, filled(b, 0, 1));
    }
    return BUILD(b, OP_GATHER, build(b, OP_CONCAT, ALONG_VECTOR, results, x->rank),
                 build_reshape(b, source_required(src, 1), NULL, 0));
}

/* ---- Pad and Slice ---- */

enum { PAD_AXES = PAD_INPUTS };

static value *pad_computed(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_required(src, PAD_X), *axes = source_required(src, PAD_AXES), *sides[2];
    const dim *shape[] = {dim_constant(b->graph->dims, 2), value_count(b->graph, axes)};
    value *amounts = build_reshape(b, source_required(src, PAD_AMOUNTS), shape, 2);
    for (int i = 0; i < 2; i++)
        sides[i] = by_axis(b, axes, BUILD(b, OP_GATHER, amounts, filled(b, i, 1)), 0, x->rank);
    return source_delegate(
        src, "Pad",
        VALUES(x, build(b, OP_CONCAT, ALONG_VECTOR, sides, 2), source_input(src, PAD_FILLING)));
}

/* Counts a negative bound from the end, and clamps it to [low, high]. */
static value *clamped_bounds(builder *b, value *bounds, value *shape, value *low, value *high)
{
    value *from_end = build_cast(b, BUILD(b, OP_LESS, bounds, filled(b, 0, 1)), QRT_I64);
    bounds = plus(b, bounds, BUILD(b, OP_MUL, from_end, shape));
    return BUILD(b, OP_MIN, BUILD(b, OP_MAX, bounds, low), high);
}

/* A Gather of a Range along each axis. */
static value *slice_computed(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_required(src, SLICE_X), *starts = source_required(src, SLICE_STARTS);
    value *axes = source_input(src, SLICE_AXES), *steps = source_input(src, SLICE_STEPS);
    const int rank = x->rank, count = count_axes(src, rank);
    axes = axes ? axes : every_axis(b, count);
    steps = by_axis(b, axes, steps ? steps : filled(b, 1, count), 1, rank);
    value *shape = BUILD(b, OP_SHAPE, x), *zero = filled(b, 0, 1);
    value *back = BUILD(b, OP_NEG, build_cast(b, BUILD(b, OP_LESS, steps, zero), QRT_I64));
    value *last = plus(b, shape, back);
    value *ends = by_axis(b, axes, source_required(src, SLICE_ENDS), INT64_MAX, rank);
    value *range[] = {clamped_bounds(b, by_axis(b, axes, starts, 0, rank), shape, zero, last),
                      clamped_bounds(b, ends, shape, back, last), steps};
    for (int axis = 0; axis < rank; axis++) {
        value *own[COUNT_OF(range)];
        for (size_t i = 0; i < COUNT_OF(range); i++)
            own[i] = BUILD(b, OP_GATHER, range[i], graph_scalar(b->graph, QRT_I64, axis));
        x = BUILD_WITH(b, OP_GATHER, ATTRS(ATTR_INT("axis", axis)), x,
                       build(b, OP_RANGE, NULL, own, COUNT_OF(own)));
    }
    return x;
}

/* ---- Choosing ---- */

static bool is_computed(const source_node *src, size_t slot)
{
    const graph *g = src->builder.graph;
    const value *v = source_input(src, slot);
    if (!v || v->data || value_fixed_count(v) == 0)
        return false;
    bool constant = known_elements(g, v) > 0;
    for (int i = 0; constant && i < known_elements(g, v); i++)
        constant = value_element(g, v, i)->kind == DIM_CONSTANT;
    return !constant;
}

const lowered_op *computed_axes_lowering(const source_node *src, op_id op)
{
    static const lowered_op squeeze = {"", 2, 2, 1, squeeze_computed, NULL};
    static const lowered_op unsqueeze = {"", 2, 2, 1, unsqueeze_computed, NULL};
    static const lowered_op reduce = {"", 2, 2, 1, reduce_computed, NULL};
    static const lowered_op accumulate = {"", 2, 2, 1, accumulate_computed, NULL};
    static const lowered_op pad = {"", 2, PAD_AXES + 1, 1, pad_computed, NULL};
    static const lowered_op slice = {"", 3, SLICE_INPUTS, 1, slice_computed, NULL};
    if (op == OP_SLICE)
        return is_computed(src, SLICE_AXES) || is_computed(src, SLICE_STEPS) ? &slice : NULL;
    if (!is_computed(src, op == OP_PAD ? PAD_AXES : 1))
        return NULL;
    switch (op) {
    case OP_SQUEEZE:
        return &squeeze;
    case OP_UNSQUEEZE:
        return &unsqueeze;
    case OP_CUM_SUM:
    case OP_CUM_PROD:
        return &accumulate;
    case OP_PAD:
        return &pad;
    case OP_REDUCE_MEAN:
    case OP_REDUCE_SUM:
    case OP_REDUCE_MAX:
    case OP_REDUCE_MIN:
    case OP_REDUCE_PROD:
    case OP_REDUCE_L2:
        return &reduce;
    default:
        return NULL;
    }
}
