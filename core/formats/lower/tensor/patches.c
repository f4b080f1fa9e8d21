/* Ops that put windows back into an image, crop it, or pool it by a norm. */
#include "core/formats/lower/tensor/patches.h"

/* An unread list attribute with `count` entries from `least` up, which are `least` by default. */
static void take_window_list(source_node *src, const char *name, int count, int64_t least,
                             int64_t *list)
{
    const attribute given = source_take(src, name, ATTRIBUTE_INTS);
    qrt_error why;
    const bool valid =
        given.name && source_check(src, check_window_list(&given, count, least, &why), &why);
    for (int i = 0; i < count; i++)
        list[i] = valid ? ((const int64_t *)given.data)[i] : least;
}

window_lists source_window(source_node *src, int axes)
{
    window_lists w = {0};
    take_window_list(src, "kernel_shape", axes, 1, w.sizes);
    take_window_list(src, "strides", axes, 1, w.strides);
    take_window_list(src, "dilations", axes, 1, w.dilations);
    take_window_list(src, "pads", 2 * axes, 0, w.pads);
    return w;
}

const dim *window_count(const window_lists *w, int axis, const dim *padded, const dim *size)
{
    dim_table *dims = padded->table;
    const dim *one = dim_constant(dims, 1);
    const dim *reach = dim_mul(dim_sub(size, one), dim_constant(dims, w->dilations[axis]));
    const dim *spare = dim_sub(dim_sub(padded, one), reach);
    return dim_add(dim_div(spare, dim_constant(dims, w->strides[axis])), one);
}

static value *zeros_like(builder *b, const value *like, const dim *const *shape, int rank)
{
    return BUILD(b, OP_EXPAND, number_like(b, like, 0), build_dims(b, shape, rank));
}

/* Extends flat pixel numbers by an axis of `extent`, along which they take `count` steps. */
static value *numbers_along(builder *b, value *numbers, const dim *extent, const dim *count,
                            int64_t step)
{
    value *rows = BUILD(b, OP_MUL, along_axis(b, numbers, 0, 2), build_dim(b, extent, QRT_I64));
    return plus(b, rows, times(b, build_positions(b, count, 0), (double)step));
}

/* Adds each column's elements to their pixels of the padded image, for all channels at once. */
static value *lower_col_to_image(source_node *src)
{
    builder *b = &src->builder;
    graph *g = b->graph;
    value *x = source_required(src, 0);
    const dim_shape image = source_shape(src, 1, 1, MAX_SPATIAL_AXES);
    const int axes = image.rank;
    const dim_shape block = source_shape(src, 2, axes, axes);
    if (!source_rank(src, x, 3, 3))
        return x;
    const window_lists w = source_window(src, axes);
    const dim *shape[2 + MAX_SPATIAL_AXES] = {
        x->shape[0], dim_div(x->shape[1], dim_product(g->dims, block.dims, axes))};
    value *taps = graph_scalar(g, QRT_I64, 0), *corners = taps;
    for (int i = 0; i < axes; i++) {
        const dim *padded =
            dim_add(image.dims[i], dim_constant(g->dims, w.pads[i] + w.pads[axes + i]));
        taps = numbers_along(b, taps, padded, block.dims[i], w.dilations[i]);
        corners = numbers_along(b, corners, padded, window_count(&w, i, padded, block.dims[i]),
                                w.strides[i]);
        shape[2 + i] = padded;
    }
    const dim *planes = dim_mul(shape[0], shape[1]);
    value *pixels = plus(b, along_axis(b, taps, 0, 3), along_axis(b, corners, 1, 3));
    value *columns =
        build_reshape(b, x, (const dim *[]){planes, value_count(g, taps), x->shape[2]}, 3);
    value *empty =
        zeros_like(b, x, (const dim *[]){dim_product(g->dims, shape + 2, axes), planes}, 2);
    value *y = BUILD_WITH(b, OP_SCATTER_ND, ATTRS(ATTR_TEXT("reduction", "add")), empty, pixels,
                          build_transpose(b, columns, (int64_t[]){1, 2, 0}));
    y = build_reshape(b, BUILD(b, OP_TRANSPOSE, y), shape, 2 + axes);
    for (int i = 0; i < axes; i++) {
        const dim *start = dim_constant(g->dims, w.pads[i]);
        y = build_slice(b, y, 2 + i, start, dim_add(start, image.dims[i]));
    }
    return y;
}

static value *lower_max_unpool(source_node *src)
{
    enum { X, INDICES, SHAPE };
    builder *b = &src->builder;
    dim_table *dims = b->graph->dims;
    value *x = source_required(src, X);
    if (!source_peek(src, "kernel_shape"))
        source_fail(src, QRT_INVALID, "attribute \"kernel_shape\" is missing");
    if (!source_rank(src, x, 3, 2 + MAX_SPATIAL_AXES))
        return x;
    const int axes = x->rank - 2;
    const window_lists w = source_window(src, axes);
    dim_shape shape = shape_of(x);
    for (int i = 0; i < axes; i++)
        shape.dims[2 + i] =
            dim_add(dim_mul(shape.dims[2 + i], dim_constant(dims, w.strides[i])),
                    dim_constant(dims, w.sizes[i] - w.strides[i] - w.pads[i] - w.pads[axes + i]));
    if (source_input(src, SHAPE))
        shape = source_shape(src, SHAPE, x->rank, x->rank);
    const dim *count = dim_product(dims, shape.dims, shape.rank);
    value *y = BUILD(b, OP_SCATTER_ELEMENTS, zeros_like(b, x, &count, 1),
                     along_axis(b, source_required(src, INDICES), 0, 1), along_axis(b, x, 0, 1));
    return build_reshape(b, y, shape.dims, shape.rank);
}

static value *lower_center_crop_pad(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_required(src, 0);
    const attribute axes = source_take(src, "axes", ATTRIBUTE_INTS);
    const int rank = x->rank, count = axes.name ? (int)axes.count : rank;
    const dim_shape wanted = source_shape(src, 1, count, count);
    const dim *zero = dim_constant(b->graph->dims, 0), *two = dim_constant(b->graph->dims, 2);
    const dim *pads[2 * QRT_MAX_RANK];
    for (int i = 0; i < 2 * rank; i++)
        pads[i] = zero;
    dim_shape shape = shape_of(x);
    for (int i = 0; i < wanted.rank && source_ok(src); i++) {
        const int64_t given = axes.name ? ((const int64_t *)axes.data)[i] : i;
        if (given < -rank || given >= rank)
            return source_fail(src, QRT_INVALID, "axis %lld is out of range", (long long)given);
        const int axis = (int)(given + rank) % rank;
        const dim *kept = dim_min(shape.dims[axis], wanted.dims[i]);
        const dim *start = dim_div(dim_sub(shape.dims[axis], kept), two);
        x = build_slice(b, x, axis, start, dim_add(start, kept));
        pads[axis] = dim_div(dim_sub(wanted.dims[i], kept), two);
        pads[rank + axis] = dim_sub(dim_sub(wanted.dims[i], kept), pads[axis]);
        shape.dims[axis] = wanted.dims[i];
    }
    return build_reshape(b, BUILD(b, OP_PAD, x, build_dims(b, pads, 2 * rank)), shape.dims, rank);
}

/* LpPool and GlobalLpPool. The sum of the powers is their mean, times the window's size. */
static value *lower_lp_pool(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_required(src, 0);
    const double p = (double)source_int(src, "p", 2);
    const attribute *kernel = source_peek(src, "kernel_shape");
    const bool global = strcmp(src->op, "GlobalLpPool") == 0;
    if (!source_floats(src, x) || !source_rank(src, x, 3, QRT_MAX_RANK))
        return x;
    const dim *size = dim_product(b->graph->dims, x->shape + 2, global ? x->rank - 2 : 0);
    for (size_t i = 0; kernel && kernel->kind == ATTRIBUTE_INTS && i < kernel->count; i++)
        size = dim_mul(size, dim_constant(size->table, ((const int64_t *)kernel->data)[i]));
    source_refuse_flag(src, "ceil_mode");
    const attribute with_padding = ATTR_INT("count_include_pad", 1);
    if (!global)
        LIST_PUSH(src->scratch, src->attributes, with_padding);
    value *powers = BUILD(b, OP_POW, BUILD(b, OP_ABS, x), number_like(b, x, p));
    value *mean =
        source_delegate(src, global ? "GlobalAveragePool" : "AveragePool", VALUES(powers));
    value *sum = BUILD(b, OP_MUL, mean, build_cast(b, build_dim(b, size, QRT_I64), x->type));
    return BUILD(b, OP_POW, sum, number_like(b, x, 1 / p));
}

const lowered_op patch_ops[] = {
    {"Col2Im", 3, 3, 1, lower_col_to_image, "one to three spatial axes"},
    {"MaxUnpool", 2, 3, 1, lower_max_unpool, "one to three spatial axes"},
    {"CenterCropPad", 2, 2, 1, lower_center_crop_pad, NULL},
    {"LpPool", 1, 1, 1, lower_lp_pool, "one to three spatial axes; without `ceil_mode`"},
    {"GlobalLpPool", 1, 1, 1, lower_lp_pool, NULL},
    {0},
};
