/* Layers that reshape, slice, concatenate, gather and scatter. */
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
    const dim_list order = input_dims(src, 1);
    int64_t permutation[COUNT_OF(order.of)];
    for (int i = 0; i < order.count; i++)
        permutation[i] = dim_fixed(order.of[i]);
    return BUILD_WITH(&src->builder, OP_TRANSPOSE,
                      order.count ? ATTRS(ATTR_INTS("perm", permutation, (size_t)order.count))
                                  : NULL,
                      source_input(src, 0));
}

/* Unlike ONNX, OpenVINO keeps a listed axis whose fixed extent is above 1. */
static value *lower_squeeze(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    const dim_list given = input_dims(src, 1);
    dim_list axes = {0};
    for (int i = 0; i < given.count; i++) {
        const int64_t axis = given.of[i]->value + (given.of[i]->value < 0 ? x->rank : 0);
        if (axis < 0 || axis >= x->rank || dim_fixed(x->shape[axis]) <= 1)
            axes.of[axes.count++] = given.of[i];
    }
    if (given.count && !axes.count)
        return x;
    return BUILD(b, OP_SQUEEZE, x, axes.count ? build_dims(b, axes.of, axes.count) : NULL);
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
    const int64_t given = input_int(src, 1), axis = given < 0 ? given + x->rank : given;
    if (axis < 0 || axis >= x->rank)
        return source_fail(src, QRT_INVALID, "its axis is out of range for rank %d", x->rank);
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
    const dim_list shape = input_dims(src, 1), places = input_dims(src, 2);
    if (layer_choice(src, "mode", CHOICES("explicit", "numpy", "bidirectional")) == 0 &&
        places.count && shape.count <= QRT_MAX_RANK) {
        const dim *placed[QRT_MAX_RANK];
        for (int axis = 0, next = 0; axis < shape.count; axis++)
            placed[axis] = next < x->rank && next < places.count && dim_is(places.of[next], axis)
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
static void add_bounds(const strided_slice *s, int i, const dim *axis, dim_list *bounds)
{
    dim_table *table = axis->table;
    const dim *one = dim_constant(table, 1), *step = i < s->strides.count ? s->strides.of[i] : one;
    const dim *start = s->begins.of[i], *end = s->ends.of[i];
    if (is_set(&s->shrunk_axes, i)) {
        start = is_set(&s->open_begins, i) ? dim_constant(table, 0) : start;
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
            const dim *at = dim_constant(b->graph->dims, axis++);
            add_bounds(&s, i, at, bounds);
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

/* ---- Gathers, scatters and other indexing ---- */

static value *lower_gather(source_node *src)
{
    if (layer_int(src, "batch_dims", 0) != 0)
        return source_fail(src, QRT_UNSUPPORTED, "batch_dims is not supported");
    return build(&src->builder, OP_GATHER, ATTRS(ATTR_INT("axis", input_int(src, 2))),
                 src->inputs.items, 2);
}

static value *lower_gather_elements(source_node *src)
{
    return build(&src->builder, OP_GATHER_ELEMENTS,
                 ATTRS(ATTR_INT("axis", layer_int(src, "axis", 0))), src->inputs.items, 2);
}

static value *lower_gather_nd(source_node *src)
{
    enum { OPSET_KEPT_BATCH_AXES = 8 };
    builder *b = &src->builder;
    const int64_t batch_axes = layer_int(src, "batch_dims", 0);
    if (batch_axes > 1 && src->opset < OPSET_KEPT_BATCH_AXES)
        return source_fail(src, QRT_UNSUPPORTED, "batch_dims above 1 is not supported");
    return BUILD_WITH(b, OP_GATHER_ND, ATTRS(ATTR_INT("batch_dims", batch_axes)),
                      source_input(src, 0), build_cast(b, source_input(src, 1), QRT_I64));
}

static value *lower_scatter_elements(source_node *src)
{
    layer_choice(src, "reduction", CHOICES("none"));
    return build(&src->builder, OP_SCATTER_ELEMENTS, ATTRS(ATTR_INT("axis", input_int(src, 3))),
                 src->inputs.items, 3);
}

/* A negative index selects nothing, unless version 16's `normalize` mode is set. */
static value *lower_one_hot(source_node *src)
{
    enum { INDICES, DEPTH, ON, OFF };
    builder *b = &src->builder;
    value *indices = build_cast(b, source_input(src, INDICES), QRT_I64);
    value *depth = build_cast(b, source_input(src, DEPTH), QRT_I64);
    if (!layer_choice(src, "negative_indices_mode", CHOICES("ignore_negative", "normalize")))
        indices = BUILD(b, OP_WHERE, BUILD(b, OP_LESS, indices, number_like(b, indices, 0)), depth,
                        indices);
    const dim *one = dim_constant(b->graph->dims, 1);
    value *off = build_reshape(b, source_input(src, OFF), &one, 1);
    value *both = BUILD_WITH(b, OP_CONCAT, ATTRS(ATTR_INT("axis", 0)), off,
                             build_reshape(b, source_input(src, ON), &one, 1));
    return build_onnx(b, "OneHot", ATTRS(ATTR_INT("axis", layer_int(src, "axis", -1))),
                      VALUES(indices, depth, both));
}

static value *lower_eye(source_node *src)
{
    builder *b = &src->builder;
    const dim_list rows = input_dims(src, 0), columns = input_dims(src, 1);
    if (rows.count != 1 || columns.count != 1)
        return source_fail(src, QRT_INVALID, "needs one number of rows and one of columns");
    value *shape = build_dims(b, (const dim *[]){rows.of[0], columns.of[0]}, 2);
    return build_onnx(b, "EyeLike",
                      ATTRS(ATTR_INT("k", input_int(src, 2)),
                            ATTR_INT("dtype", layer_type(src, "output_type", QRT_F32))),
                      VALUES(BUILD(b, OP_CONSTANT_OF_SHAPE, shape)));
}

static value *lower_roll(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    const dim_list shifts = input_dims(src, 1), axes = input_dims(src, 2);
    for (int i = 0; i < axes.count && source_ok(src); i++) {
        const int64_t axis = axes.of[i]->value + (axes.of[i]->value < 0 ? x->rank : 0);
        if (axis < 0 || axis >= x->rank || (shifts.count != 1 && shifts.count != axes.count))
            return source_fail(src, QRT_INVALID, "its shifts and axes do not fit rank %d", x->rank);
        value *places = BUILD(b, OP_SUB, build_positions(b, x->shape[axis], 0),
                              build_dim(b, shifts.of[i % shifts.count], QRT_I64));
        places = BUILD(b, OP_MOD, places, build_dim(b, x->shape[axis], QRT_I64));
        x = BUILD_WITH(b, OP_GATHER, ATTRS(ATTR_INT("axis", axis)), x, places);
    }
    return x;
}

static value *lower_top_k(source_node *src)
{
    builder *b = &src->builder;
    layer_choice(src, "sort", CHOICES("value", "none"));
    const attribute *attributes =
        ATTRS(ATTR_INT("axis", layer_int(src, "axis", -1)),
              ATTR_INT("largest", !layer_choice(src, "mode", CHOICES("max", "min"))));
    const node *n = build_node(b, OP_TOP_K, attributes,
                               VALUES(source_input(src, 0), input_vector(src, 1)), NULL, 2);
    if (!n)
        return source_input(src, 0);
    source_set_output(src, 1,
                      build_cast(b, n->outputs[1], layer_type(src, "index_element_type", QRT_I32)));
    return n->outputs[0];
}

static value *lower_pad(source_node *src)
{
    builder *b = &src->builder;
    const char *const *modes = CHOICES("constant", "edge", "reflect");
    const char *mode = modes[layer_choice(src, "pad_mode", modes)];
    dim_list amounts = input_dims(src, 1);
    const dim_list after = input_dims(src, 2);
    for (int i = 0; i < after.count && amounts.count < (int)COUNT_OF(amounts.of); i++)
        append_dim(&amounts, after.of[i]);
    return BUILD_WITH(b, OP_PAD, ATTRS(ATTR_TEXT("mode", mode)), source_input(src, 0),
                      build_dims(b, amounts.of, amounts.count), source_input(src, 3));
}

const lowered_op shape_layers[] = {
    {"ShapeOf", 1, 1, 1, lower_shape_of, NULL},
    {"Reshape", 2, 2, 1, lower_reshape, NULL},
    {"Transpose", 2, 2, 1, lower_transpose, NULL},
    {"Squeeze", 1, 2, 1, lower_squeeze, NULL},
    {"Unsqueeze", 2, 2, 1, lower_unsqueeze, NULL},
    {"Concat", 1, INT_MAX, 1, lower_concat, NULL},
    {"Split", 2, 2, INT_MAX, lower_split, NULL},
    {"VariadicSplit", 3, 3, INT_MAX, lower_split, "up to 16 parts"},
    {"Broadcast", 2, 3, 1, lower_broadcast, NULL},
    {"Tile", 2, 2, 1, lower_tile, NULL},
    {"Range", 3, 3, 1, lower_range, NULL},
    {"Slice", 4, 5, 1, lower_slice, NULL},
    {"StridedSlice", 3, 4, 1, lower_strided_slice, NULL},
    {"Gather", 3, 3, 1, lower_gather, "without `batch_dims`"},
    {"GatherElements", 2, 2, 1, lower_gather_elements, NULL},
    {"GatherND", 2, 2, 1, lower_gather_nd, NULL},
    {"ScatterElementsUpdate", 4, 4, 1, lower_scatter_elements, "without a reduction"},
    {"OneHot", 4, 4, 1, lower_one_hot, NULL},
    {"Eye", 3, 3, 1, lower_eye, "without a batch shape"},
    {"Roll", 3, 3, 1, lower_roll, NULL},
    {"TopK", 2, 2, 2, lower_top_k, "sorted by value"},
    {"Pad", 3, 4, 1, lower_pad, "not `symmetric`"},
    {0},
};
