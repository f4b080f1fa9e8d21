/* Layers that reshape, slice and concatenate. */
#include "core/formats/openvino/layers.h"

static value *lower_shape_of(source_node *src)
{
    builder *b = &src->builder;
    return build_cast(b, BUILD(b, OP_SHAPE, source_input(src, 0)),
                      layer_type(src, "output_type", QRT_I64));
}

static value *lower_reshape(source_node *src)
{
    const bool literal_zeros = !layer_flag(src, "special_zero", false);
    value *target = source_input(src, 1);
    /* A computed target may hold a 0 or a -1, which the builder resolves. */
    if (src->builder.measures)
        return BUILD_WITH(&src->builder, OP_RESHAPE, ATTRS(ATTR_INT("allowzero", literal_zeros)),
                          source_input(src, 0), along_axis(&src->builder, target, 0, 1));
    const dim_list shape = input_dims(src, 1);
    bool has_zero = false;
    for (int i = 0; i < shape.count; i++)
        has_zero |= dim_is(shape.of[i], 0);
    return BUILD_WITH(&src->builder, OP_RESHAPE,
                      literal_zeros && has_zero ? ATTRS(ATTR_INT("allowzero", 1)) : NULL,
                      source_input(src, 0), input_vector(src, 1));
}

static value *lower_transpose(source_node *src)
{
    const integers order = input_ints(src, 1);
    return BUILD_WITH(&src->builder, OP_TRANSPOSE,
                      order.count ? ATTRS(ATTR_INTS("perm", order.of, (size_t)order.count)) : NULL,
                      source_input(src, 0));
}

/* Unlike ONNX, OpenVINO keeps a listed axis whose fixed extent is above 1. */
static value *lower_squeeze(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    const integers given = input_ints(src, 1);
    integers axes = {0};
    for (int i = 0; i < given.count; i++) {
        const int64_t axis = given.of[i] + (given.of[i] < 0 ? x->rank : 0);
        if (axis < 0 || axis >= x->rank || dim_fixed(x->shape[axis]) <= 1)
            axes.of[axes.count++] = given.of[i];
    }
    if (given.count && !axes.count)
        return x;
    return BUILD(b, OP_SQUEEZE, x, axes.count ? graph_int64s(b->graph, axes.of, axes.count) : NULL);
}

static value *lower_unsqueeze(source_node *src)
{
    return BUILD(&src->builder, OP_UNSQUEEZE, source_input(src, 0), input_vector(src, 1));
}

static value *lower_concat(source_node *src)
{
    return build(&src->builder, OP_CONCAT, ATTRS(ATTR_INT("axis", layer_int(src, "axis", 0))),
                 src->inputs.items, (int)src->inputs.count);
}

/* Also VariadicSplit, in whose lengths -1 takes the rest. */
static value *lower_split(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    const int axis = source_checked_axis(src, input_int(src, 1), x->rank);
    if (!source_ok(src))
        return x;
    dim_list lengths = input_dims(src, 2);
    const dim *rest = x->shape[axis];
    for (int i = 0; i < lengths.count; i++)
        rest = dim_is(lengths.of[i], -1) ? rest : dim_sub(rest, lengths.of[i]);
    for (int i = 0; i < lengths.count; i++)
        lengths.of[i] = dim_is(lengths.of[i], -1) ? rest : lengths.of[i];
    const node *n =
        build_node(b, OP_SPLIT, ATTRS(ATTR_INT("axis", axis)),
                   VALUES(x, lengths.count ? build_dims(b, lengths.of, lengths.count) : NULL), NULL,
                   (int)src->output_count);
    for (size_t i = 1; n && i < src->output_count; i++)
        src->outputs[i] = n->outputs[i];
    return n ? n->outputs[0] : x;
}

static value *lower_broadcast(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    const dim_list shape = input_dims(src, 1);
    const integers places = input_ints(src, 2);
    if (layer_choice(src, "mode", CHOICES("explicit", "numpy", "bidirectional")) == 0 &&
        places.count && shape.count <= QRT_MAX_RANK) {
        const dim *placed[QRT_MAX_RANK];
        for (int axis = 0, next = 0; axis < shape.count; axis++)
            placed[axis] = next < x->rank && next < places.count && places.of[next] == axis
                               ? x->shape[next++]
                               : dim_constant(b->graph->dims, 1);
        x = build_reshape(b, x, placed, shape.count);
    }
    return BUILD(b, OP_EXPAND, x, build_dims(b, shape.of, shape.count));
}

/* The shorter of the shape and the repeats is padded with leading ones. */
static value *lower_tile(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    const dim_list given = input_dims(src, 1);
    const int rank = given.count > x->rank ? given.count : x->rank;
    const dim *one = dim_constant(b->graph->dims, 1);
    const dim *shape[COUNT_OF(given.of)], *repeats[COUNT_OF(given.of)];
    for (int back = 1; back <= rank; back++) {
        shape[rank - back] = back <= x->rank ? x->shape[x->rank - back] : one;
        repeats[rank - back] = back <= given.count ? given.of[given.count - back] : one;
    }
    if (rank > x->rank)
        x = BUILD(b, OP_RESHAPE, x, build_dims(b, shape, rank));
    return BUILD(b, OP_TILE, x, build_dims(b, repeats, rank));
}

static value *lower_range(source_node *src)
{
    builder *b = &src->builder;
    const qrt_type type = layer_type(src, "output_type", source_input(src, 0)->type);
    value *inputs[3];
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        inputs[i] = build_cast(b, source_input(src, i), type);
    return build(b, OP_RANGE, NULL, inputs, COUNT_OF(inputs));
}

static value *lower_slice(source_node *src)
{
    enum { X, STARTS, ENDS, STEPS, AXES };
    value *inputs[] = {source_input(src, X), NULL, NULL, NULL, NULL};
    for (size_t slot = STARTS; slot <= AXES; slot++)
        inputs[slot < STEPS ? slot : STEPS + AXES - slot] = input_vector(src, slot);
    return build(&src->builder, OP_SLICE, NULL, inputs, COUNT_OF(inputs));
}

/* ---- StridedSlice ---- */

typedef struct strided_slice {
    dim_list begins, ends, strides;
    integers open_begins, open_ends, new_axes, shrunk_axes, ellipses;
} strided_slice;

static bool is_set(const integers *mask, int i)
{
    return i < mask->count && mask->of[i];
}

static void append_dim(dim_list *list, const dim *d)
{
    list->of[list->count++] = d;
}

/* Entry `i` as Slice's start, end, axis and step. */
static void add_bounds(const strided_slice *s, int i, const dim *axis, const dim *extent,
                       dim_list *bounds)
{
    dim_table *table = axis->table;
    const dim *one = dim_constant(table, 1), *step = i < s->strides.count ? s->strides.of[i] : one;
    const dim *start = s->begins.of[i], *end = s->ends.of[i];
    if (is_set(&s->shrunk_axes, i)) {
        start = is_set(&s->open_begins, i) ? dim_constant(table, 0) : start;
        if (start->computed) {
            const dim *zero = dim_constant(table, 0);
            const dim *is_negative = dim_min(dim_max(dim_sub(zero, start), zero), one);
            start = dim_add(start, dim_mul(is_negative, extent));
        }
        end = dim_is(start, -1) ? dim_constant(table, INT64_MAX) : dim_add(start, one);
        step = one;
    } else {
        if (is_set(&s->open_begins, i))
            start = dim_constant(table, step->value < 0 ? -1 : 0);
        if (is_set(&s->open_ends, i))
            end = dim_constant(table, step->value < 0 ? -INT64_MAX : INT64_MAX);
    }
    const dim *parts[] = {start, end, axis, step};
    for (size_t part = 0; part < COUNT_OF(parts); part++)
        append_dim(&bounds[part], parts[part]);
}

static value *lower_strided_slice(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    const strided_slice s = {input_dims(src, 1),
                             input_dims(src, 2),
                             input_dims(src, 3),
                             layer_ints(src, "begin_mask"),
                             layer_ints(src, "end_mask"),
                             layer_ints(src, "new_axis_mask"),
                             layer_ints(src, "shrink_axis_mask"),
                             layer_ints(src, "ellipsis_mask")};
    if (s.begins.count != s.ends.count)
        return source_fail(src, QRT_INVALID, "its begins and ends differ in length");
    int named = 0;
    for (int i = 0; i < s.begins.count; i++)
        named += !is_set(&s.new_axes, i) && !is_set(&s.ellipses, i);
    dim_list bounds[4] = {0}, shrunk = {0}, added = {0};
    for (int i = 0, axis = 0; i < s.begins.count; i++) {
        if (is_set(&s.ellipses, i)) {
            axis += x->rank - named;
        } else if (is_set(&s.new_axes, i)) {
            append_dim(&added, dim_constant(b->graph->dims, axis - shrunk.count + added.count));
        } else {
            if (axis < 0 || axis >= x->rank)
                return source_fail(src, QRT_INVALID, "slices more than %d axes", x->rank);
            const dim *at = dim_constant(b->graph->dims, axis);
            add_bounds(&s, i, at, x->shape[axis++], bounds);
            if (is_set(&s.shrunk_axes, i))
                append_dim(&shrunk, at);
        }
    }
    value *inputs[1 + COUNT_OF(bounds)] = {x};
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        inputs[1 + i] = build_dims(b, bounds[i].of, bounds[i].count);
    x = bounds[0].count ? build(b, OP_SLICE, NULL, inputs, COUNT_OF(inputs)) : x;
    x = shrunk.count ? BUILD(b, OP_SQUEEZE, x, build_dims(b, shrunk.of, shrunk.count)) : x;
    return added.count ? BUILD(b, OP_UNSQUEEZE, x, build_dims(b, added.of, added.count)) : x;
}

const lowered_op shape_layers[] = {
    {"ShapeOf", 1, 1, 1, lower_shape_of, NULL},
    {"Reshape", 2, 2, 1, lower_reshape, NULL},
    {"Transpose", 2, 2, 1, lower_transpose, NULL},
    {"Squeeze", 1, 2, 1, lower_squeeze, NULL},
    {"Unsqueeze", 2, 2, 1, lower_unsqueeze, NULL},
    {"Concat", 1, INT_MAX, 1, lower_concat, NULL},
    {"Split", 2, 2, INT_MAX, lower_split, NULL},
    {"VariadicSplit", 3, 3, INT_MAX, lower_split, "up to 64 parts"},
    {"Broadcast", 2, 3, 1, lower_broadcast, NULL},
    {"Tile", 2, 2, 1, lower_tile, NULL},
    {"Range", 3, 3, 1, lower_range, NULL},
    {"Slice", 4, 5, 1, lower_slice, NULL},
    {"StridedSlice", 3, 4, 1, lower_strided_slice, NULL},
    {0},
};
