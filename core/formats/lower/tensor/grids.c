/* AffineGrid, which makes a grid for GridSample, and DeformConv, which is a GridSample and a Conv.
 */
#include "core/formats/lower/tensor/patches.h"
#include "core/ops/nn/channels.h"

static value *real_extent(builder *b, const dim *extent, const value *like)
{
    return build_cast(b, build_dim(b, extent, QRT_I64), like->type);
}

/* Maps positions in pixels to a grid's coordinates, which run from -1 to 1. */
static value *grid_coordinates(builder *b, value *positions, const dim *extent, bool align_corners)
{
    const dim *one = dim_constant(extent->table, 1), *last = dim_sub(extent, one);
    value *centred = BUILD(b, OP_SUB, times(b, positions, 2), real_extent(b, last, positions));
    return BUILD(b, OP_DIV, centred,
                 real_extent(b, align_corners ? dim_max(last, one) : extent, positions));
}

static value *picked(builder *b, value *x, int axis, int index)
{
    return BUILD_WITH(b, OP_GATHER, ATTRS(ATTR_INT("axis", axis)), x,
                      graph_scalar(b->graph, QRT_I64, index));
}

/* Sums each column of theta times its coordinate. The columns list the last axis first. */
static value *lower_affine_grid(source_node *src)
{
    builder *b = &src->builder;
    dim_table *dims = b->graph->dims;
    value *theta = source_required(src, 0);
    const bool align_corners = source_int(src, "align_corners", 0);
    const dim_shape size = source_shape(src, 1, 4, 5);
    if (!source_floats(src, theta))
        return theta;
    const int axes = size.rank - 2;
    const dim *shape[QRT_MAX_RANK] = {size.dims[0]};
    for (int i = 1; i <= axes; i++)
        shape[i] = dim_constant(dims, 1);
    shape[axes + 1] = dim_constant(dims, axes);
    shape[axes + 2] = dim_constant(dims, axes + 1);
    theta = build_reshape(b, theta, shape, axes + 3);
    value *grid = picked(b, theta, -1, axes);
    for (int column = 0; column < axes; column++) {
        const dim *extent = size.dims[size.rank - 1 - column];
        value *positions = build_cast(b, build_positions(b, extent, column + 1), theta->type);
        grid = plus(b, grid,
                    BUILD(b, OP_MUL, picked(b, theta, -1, column),
                          grid_coordinates(b, positions, extent, align_corners)));
    }
    return grid;
}

/* ---- DeformConv ---- */

enum { DEFORM_X, DEFORM_WEIGHT, DEFORM_OFFSETS, DEFORM_BIAS, DEFORM_MASK, DEFORM_INPUTS };

#define SHAPE(...) (const dim *[]){__VA_ARGS__}, (int)COUNT_OF(((const dim *[]){__VA_ARGS__}))

typedef struct deformation {
    window_lists window;
    const dim *images;  /* the batch size times the offset groups */
    const dim *size[2]; /* of the output */
    const dim *kernel[2];
} deformation;

/* The points to sample, as [images, rows, columns, kernel rows, kernel columns, (x, y)]. */
static value *deformed_grid(source_node *src, const deformation *d)
{
    builder *b = source_part(src, "grid");
    graph *g = b->graph;
    const value *x = source_required(src, DEFORM_X);
    value *offsets = build_reshape(b, source_required(src, DEFORM_OFFSETS),
                                   SHAPE(d->images, d->kernel[0], d->kernel[1],
                                         dim_constant(g->dims, 2), d->size[0], d->size[1]));
    offsets = build_transpose(b, offsets, (int64_t[]){3, 0, 4, 5, 1, 2});
    value *parts[2];
    for (int i = 0; i < 2; i++) {
        value *corners =
            times(b, build_positions(b, d->size[i], 3 - i), (double)d->window.strides[i]);
        value *taps =
            times(b, build_positions(b, d->kernel[i], 1 - i), (double)d->window.dilations[i]);
        value *regular = plus(b, corners, offset_by(b, taps, -(double)d->window.pads[i]));
        value *moved = plus(b, picked(b, offsets, 0, i), build_cast(b, regular, x->type));
        parts[!i] = BUILD(b, OP_UNSQUEEZE, grid_coordinates(b, moved, x->shape[2 + i], false),
                          graph_int64s(g, (int64_t[]){-1}, 1));
    }
    return build(b, OP_CONCAT, ATTRS(ATTR_INT("axis", -1)), parts, 2);
}

/* What each tap reads, as [images, output pixels, taps, channels of an offset group]. */
static value *sample_taps(source_node *src, const deformation *d, const dim *channels)
{
    value *x = source_required(src, DEFORM_X), *mask = source_input(src, DEFORM_MASK);
    const dim *pixels = dim_mul(d->size[0], d->size[1]),
              *taps = dim_mul(d->kernel[0], d->kernel[1]);
    value *grid = deformed_grid(src, d);
    builder *b = source_part(src, "sample");
    dim_table *dims = b->graph->dims;
    x = build_in_order(b, CHANNELS_LAST,
                       build_reshape(b, x, SHAPE(d->images, channels, x->shape[2], x->shape[3])));
    value *y = BUILD(b, OP_GRID_SAMPLE, x,
                     build_reshape(b, grid, SHAPE(d->images, pixels, taps, dim_constant(dims, 2))));
    if (!mask)
        return y;
    mask = build_reshape(b, mask, SHAPE(d->images, taps, pixels, dim_constant(dims, 1)));
    return BUILD(b, OP_MUL, y, build_transpose(b, mask, (int64_t[]){0, 2, 1, 3}));
}

/* The sampled taps become the channels of a 1 x 1 Conv, in the order [group, tap, channel]. */
static value *lower_deform_conv(source_node *src)
{
    dim_table *dims = src->builder.graph->dims;
    value *x = source_required(src, DEFORM_X), *weight = source_required(src, DEFORM_WEIGHT);
    const int64_t groups = source_int(src, "group", 1);
    const dim *parts = dim_constant(dims, source_int(src, "offset_group", 1));
    if (!source_floats(src, x) || !source_rank(src, x, 4, 4) || !source_rank(src, weight, 4, 4))
        return x;
    if (groups < 1 || parts->value < 1)
        return source_fail(src, QRT_INVALID, "needs a group and an offset_group above 0");
    deformation d = {source_window(src, 2), dim_mul(x->shape[0], parts),
                     .kernel = {weight->shape[2], weight->shape[3]}};
    for (int i = 0; i < 2; i++) {
        const dim *padding = dim_constant(dims, d.window.pads[i] + d.window.pads[2 + i]);
        d.size[i] = window_count(&d.window, i, dim_add(x->shape[2 + i], padding), d.kernel[i]);
    }
    const dim *batch = x->shape[0], *channels = dim_div(x->shape[1], parts),
              *one = dim_constant(dims, 1);
    const dim *pixels = dim_mul(d.size[0], d.size[1]), *taps = dim_mul(d.kernel[0], d.kernel[1]);
    value *y = sample_taps(src, &d, channels);
    builder *b = source_part(src, "columns");
    y = build_transpose(b, build_reshape(b, y, SHAPE(batch, parts, pixels, taps, channels)),
                        (int64_t[]){0, 2, 3, 1, 4});
    y = build_reshape(b, y,
                      SHAPE(batch, pixels, taps, dim_constant(dims, groups), weight->shape[1]));
    y = build_transpose(b, y, (int64_t[]){0, 1, 3, 2, 4});
    y = build_reshape(b, y, SHAPE(batch, d.size[0], d.size[1], dim_mul(taps, x->shape[1])));
    value *flat = build_reshape(b, build_in_order(b, CHANNELS_LAST, weight),
                                SHAPE(weight->shape[0], dim_mul(taps, weight->shape[1]), one, one));
    y = BUILD_WITH(source_part(src, NULL), OP_CONV, ATTRS(ATTR_INT("group", groups)), y, flat,
                   source_input(src, DEFORM_BIAS), NULL);
    return source_ok(src) ? build_in_order(source_part(src, "channels_first"), CHANNELS_FIRST, y)
                          : y;
}

const lowered_op grid_ops[] = {
    {"AffineGrid", 2, 2, 1, lower_affine_grid, NULL},
    {"DeformConv", 3, DEFORM_INPUTS, 1, lower_deform_conv, "two spatial axes"},
    {0},
};
