/* Layers that gather, scatter and pad. */
#include "core/formats/openvino/layers.h"

/* OpenVINO converts indices to uint64 where it knows that none is negative. */
static value *signed_indices(builder *b, value *indices)
{
    if (indices->type == QRT_U64 && indices->producer && indices->producer->op == OP_CAST)
        indices = indices->producer->inputs[0];
    return indices->type == QRT_I32 ? indices : build_cast(b, indices, QRT_I64);
}

/* With batch axes it is a GatherND, which needs the indexed axis right after them. */
static value *lower_gather(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0), *indices = signed_indices(b, source_input(src, 1));
    const int axis = source_checked_axis(src, input_int(src, 2), x->rank);
    int64_t batch_axes = layer_int(src, "batch_dims", 0);
    batch_axes += batch_axes < 0 ? indices->rank : 0;
    if (batch_axes < 0 || batch_axes > axis || batch_axes > indices->rank)
        return source_fail(src, QRT_INVALID, "its batch_dims does not fit its axis and indices");
    if (batch_axes == 0)
        return BUILD_WITH(b, OP_GATHER, ATTRS(ATTR_INT("axis", axis)), x, indices);
    const int first = (int)batch_axes, picked = indices->rank - first;
    value *y = BUILD_WITH(b, OP_GATHER_ND, ATTRS(ATTR_INT("batch_dims", first)),
                          build_move_axis(b, x, axis, first),
                          with_axis(b, build_cast(b, indices, QRT_I64), -1));
    for (int place = first; place < axis && source_ok(src); place++)
        y = build_move_axis(b, y, place + picked, place);
    return y;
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
    static const char *const reductions[] = {"none", "add", "mul", "min", "max"};
    const int how = layer_choice(src, "reduction", CHOICES("none", "sum", "prod", "min", "max"));
    if (how && !layer_flag(src, "use_init_val", true))
        return source_fail(src, QRT_UNSUPPORTED, "use_init_val=false is not supported");
    return build(&src->builder, OP_SCATTER_ELEMENTS,
                 ATTRS(ATTR_INT("axis", input_int(src, 3)),
                       ATTR_TEXT(how ? "reduction" : NULL, reductions[how])),
                 src->inputs.items, 3);
}

static value *lower_scatter_nd(source_node *src)
{
    static const char *const reductions[] = {"none", "add", "mul", "min", "max", "add"};
    builder *b = &src->builder;
    const char *const *words = CHOICES("none", "sum", "prod", "min", "max", "sub");
    const int how = layer_choice(src, "reduction", words);
    value *updates = source_input(src, 2);
    return BUILD_WITH(b, OP_SCATTER_ND, ATTRS(ATTR_TEXT(how ? "reduction" : NULL, reductions[how])),
                      source_input(src, 0), build_cast(b, source_input(src, 1), QRT_I64),
                      strcmp(words[how], "sub") == 0 ? BUILD(b, OP_NEG, updates) : updates);
}

/* The inverse of Gather, as a ScatterND with the indexed axis in front. */
static value *lower_scatter(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0), *indices = source_input(src, 1),
          *updates = source_input(src, 2);
    const int axis = source_checked_axis(src, input_int(src, 3), x->rank);
    const int rank = x->rank - 1 + indices->rank;
    if (!source_rank(src, updates, rank, rank))
        return x;
    for (int i = 0; i < indices->rank; i++)
        updates = build_move_axis(b, updates, axis + i, i);
    value *y = BUILD(b, OP_SCATTER_ND, build_move_axis(b, x, axis, 0),
                     with_axis(b, build_cast(b, indices, QRT_I64), -1), updates);
    return source_ok(src) ? build_move_axis(b, y, 0, axis) : x;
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
    const dim_list shifts = input_dims(src, 1);
    const integers axes = input_ints(src, 2);
    for (int i = 0; i < axes.count && source_ok(src); i++) {
        const int64_t axis = axes.of[i] + (axes.of[i] < 0 ? x->rank : 0);
        if (axis < 0 || axis >= x->rank || (shifts.count != 1 && shifts.count != axes.count))
            return source_fail(src, QRT_INVALID, "its shifts and axes do not fit rank %d", x->rank);
        value *places = BUILD(b, OP_SUB, build_positions(b, x->shape[axis], 0),
                              build_dim(b, shifts.of[i % shifts.count], QRT_I64));
        places = BUILD(b, OP_MOD, places, build_dim(b, x->shape[axis], QRT_I64));
        x = BUILD_WITH(b, OP_GATHER, ATTRS(ATTR_INT("axis", axis)), x, places);
    }
    return x;
}

/* Mirrors an axis at both ends, repeating the outermost elements. */
static value *pad_symmetrically(builder *b, value *x, int axis, const dim *before, const dim *after)
{
    const dim *extent = x->shape[axis];
    if (dim_is(before, 0) && dim_is(after, 0))
        return x;
    value *places = BUILD(b, OP_SUB, build_positions(b, dim_add(dim_add(extent, before), after), 0),
                          build_dim(b, before, QRT_I64));
    value *mirrored = BUILD(b, OP_SUB, number_like(b, places, -1), places);
    value *from_end = BUILD(b, OP_ADD, mirrored, build_dim(b, dim_add(extent, extent), QRT_I64));
    places = BUILD(b, OP_MIN, BUILD(b, OP_MAX, places, mirrored), from_end);
    return BUILD_WITH(b, OP_GATHER, ATTRS(ATTR_INT("axis", axis)), x, places);
}

static value *lower_pad(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    const char *const *modes = CHOICES("constant", "edge", "reflect", "symmetric");
    const char *mode = modes[layer_choice(src, "pad_mode", modes)];
    dim_list amounts = input_dims(src, 1);
    const dim_list after = input_dims(src, 2);
    if (amounts.count != x->rank || after.count != x->rank)
        return source_fail(src, QRT_INVALID, "needs two pads for each of %d axes", x->rank);
    if (strcmp(mode, "symmetric") == 0) {
        for (int axis = 0; axis < after.count && source_ok(src); axis++)
            x = pad_symmetrically(b, x, axis, amounts.of[axis], after.of[axis]);
        return x;
    }
    for (int i = 0; i < after.count; i++)
        amounts.of[amounts.count++] = after.of[i];
    return BUILD_WITH(b, OP_PAD, ATTRS(ATTR_TEXT("mode", mode)), x,
                      build_dims(b, amounts.of, amounts.count), source_input(src, 3));
}

const lowered_op indexing_layers[] = {
    {"Gather", 3, 3, 1, lower_gather, NULL},
    {"GatherElements", 2, 2, 1, lower_gather_elements, NULL},
    {"GatherND", 2, 2, 1, lower_gather_nd, NULL},
    {"ScatterElementsUpdate", 4, 4, 1, lower_scatter_elements,
     "not `mean`, and with `use_init_val`"},
    {"ScatterNDUpdate", 3, 3, 1, lower_scatter_nd, NULL},
    {"ScatterUpdate", 4, 4, 1, lower_scatter, NULL},
    {"OneHot", 4, 4, 1, lower_one_hot, NULL},
    {"Eye", 3, 3, 1, lower_eye, "without a batch shape"},
    {"Roll", 3, 3, 1, lower_roll, NULL},
    {"Pad", 3, 4, 1, lower_pad, NULL},
    {0},
};
