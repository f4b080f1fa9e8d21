/* Ops over images. Files are channels-first and the graph is channels-last, so each Conv and pool
 * is wrapped in Transposes, which the sink_transposes pass later cancels. */
#include "core/formats/lower/source_node.h"
#include "core/ops/nn/channels.h"
#include "core/ops/nn/window.h"

enum { OPSET_UPSAMPLE_INPUT = 9, OPSET_RESIZE_ROI = 11 };

/* ---- Windows ---- */

static value *channels_last(source_node *src)
{
    value *x = source_input(src, 0);
    source_rank(src, x, 3, 2 + MAX_SPATIAL_AXES);
    return build_in_order(source_part(src, "channels_last"), CHANNELS_LAST, x);
}

static value *channels_first(source_node *src, value *y)
{
    return build_in_order(source_part(src, "channels_first"), CHANNELS_FIRST, y);
}

static value *lower_conv(source_node *src)
{
    for (size_t i = 0; i < src->attributes.count; i++)
        if (is_epilogue_attribute(src->attributes.items[i].name))
            return source_fail(src, QRT_UNSUPPORTED, "the attribute \"%s\" is not supported",
                               src->attributes.items[i].name);
    value *x = channels_last(src);
    return channels_first(src, BUILD_WITH(source_part(src, NULL), OP_CONV, source_take_rest(src), x,
                                          source_input(src, CONV_WEIGHT),
                                          source_input(src, CONV_BIAS), NULL));
}

static value *lower_pool(source_node *src)
{
    if (!source_peek(src, "kernel_shape"))
        return source_fail(src, QRT_INVALID, "attribute \"kernel_shape\" is missing");
    value *x = channels_last(src);
    const op_id op = strcmp(src->op, "MaxPool") == 0 ? OP_MAX_POOL : OP_AVERAGE_POOL;
    const node *pool = build_node(source_part(src, NULL), op, source_take_rest(src), VALUES(x),
                                  NULL, (int)src->output_count);
    if (pool && src->output_count > 1)
        source_set_output(src, 1, channels_first(src, pool->outputs[1]));
    return pool ? channels_first(src, pool->outputs[0]) : x;
}

/* Lowered to a reduction, since TensorFlow's exports also compute layer norm means this way. */
static value *lower_global_pool(source_node *src)
{
    value *x = source_input(src, 0);
    if (!source_rank(src, x, 3, QRT_MAX_RANK))
        return x;
    int64_t axes[QRT_MAX_RANK];
    for (int axis = 2; axis < x->rank; axis++)
        axes[axis - 2] = axis;
    return BUILD(&src->builder,
                 strcmp(src->op, "GlobalMaxPool") == 0 ? OP_REDUCE_MAX : OP_REDUCE_MEAN, x,
                 graph_int64s(src->builder.graph, axes, x->rank - 2));
}

/* ---- Norms ---- */

/* Lowered to a Mul and an Add, which fuse/affine.c folds into the preceding layer. */
static value *lower_batch_norm(source_node *src)
{
    enum { X, SCALE, BIAS, MEAN, VARIANCE, INPUTS };
    value *x = source_input(src, X), *vectors[INPUTS];
    const float epsilon = source_float(src, "epsilon", ONNX_EPSILON);
    source_ignore(src, "momentum");
    if (source_int(src, "training_mode", 0) || src->output_count > 1)
        return source_fail(src, QRT_UNSUPPORTED,
                           "is in training mode; export the model in evaluation mode");
    if (source_int(src, "spatial", 1) != 1)
        return source_fail(src, QRT_UNSUPPORTED,
                           "per-pixel statistics (spatial=0) are not supported");
    if (!source_floats(src, x) || !source_rank(src, x, 2, QRT_MAX_RANK))
        return x;
    builder *b = source_part(src, "factors");
    for (int i = SCALE; i < INPUTS; i++) {
        value *vector = build_reshape(b, source_input(src, (size_t)i), &x->shape[1], 1);
        vectors[i] = along_axis(b, build_cast(b, vector, x->type), 1, x->rank);
    }
    value *widened = BUILD(b, OP_ADD, vectors[VARIANCE], number_like(b, x, epsilon));
    value *factor = BUILD(b, OP_DIV, vectors[SCALE], BUILD(b, OP_SQRT, widened));
    value *shift = BUILD(b, OP_SUB, vectors[BIAS], BUILD(b, OP_MUL, vectors[MEAN], factor));
    value *scaled = BUILD(source_part(src, "scale"), OP_MUL, x, factor);
    return BUILD(source_part(src, NULL), OP_ADD, scaled, shift);
}

/* LRN's mean square is a 1-D pool along the channel axis, with the pixels acting as channels. */
static value *lower_local_response(source_node *src)
{
    value *x = source_input(src, 0);
    const int64_t size = source_int(src, "size", 0), pads[] = {(size - (size > 0)) / 2, size / 2};
    const float alpha = source_float(src, "alpha", 1e-4F), beta = source_float(src, "beta", 0.75F);
    const float bias = source_float(src, "bias", 1);
    if (!source_floats(src, x) || !source_rank(src, x, 2, QRT_MAX_RANK))
        return x;
    builder *b = &src->builder;
    const dim *lines[] = {x->shape[0], x->shape[1],
                          dim_product(b->graph->dims, x->shape + 2, x->rank - 2)};
    value *squares = build_reshape(b, BUILD(b, OP_MUL, x, x), lines, 3);
    value *mean = BUILD_WITH(b, OP_AVERAGE_POOL,
                             ATTRS(ATTR_INTS("kernel_shape", &size, 1), ATTR_INTS("pads", pads, 2),
                                   ATTR_INT("count_include_pad", 1)),
                             squares);
    value *scaled =
        BUILD(b, OP_MUL, build_reshape(b, mean, x->shape, x->rank), number_like(b, x, alpha));
    value *base = BUILD(b, OP_ADD, scaled, number_like(b, x, bias));
    return BUILD(b, OP_DIV, x, BUILD(b, OP_POW, base, number_like(b, x, beta)));
}

/* ---- Other forms of Resize ---- */

/* Upsample, and Resize before opset 11. `nearest` rounds down to enlarge, and up to shrink. */
static value *lower_upsample(source_node *src)
{
    graph *g = src->builder.graph;
    value *scales = source_input(src, 1);
    if (src->opset < OPSET_UPSAMPLE_INPUT) {
        const attribute given = source_take(src, "scales", ATTRIBUTE_FLOATS);
        scales = graph_constant(g, src->name,
                                &(tensor){QRT_F32, 1, {(int64_t)given.count}, (void *)given.data});
    }
    bool shrinks = false, enlarges = false;
    for (int64_t i = 0; scales && scales->data && i < value_fixed_count(scales); i++) {
        shrinks = shrinks || element_real(scales->data, scales->type, i) < 1;
        enlarges = enlarges || element_real(scales->data, scales->type, i) > 1;
    }
    const char *mode = source_text(src, "mode", "nearest"), *rounding = shrinks ? "ceil" : "floor";
    if (shrinks && enlarges && strcmp(mode, "nearest") == 0)
        return source_fail(src, QRT_UNSUPPORTED, "cannot both shrink and enlarge before opset 11");
    return BUILD_WITH(&src->builder, OP_RESIZE,
                      ATTRS(ATTR_TEXT("mode", mode), ATTR_TEXT("nearest_mode", rounding),
                            ATTR_TEXT("coordinate_transformation_mode", "asymmetric")),
                      source_input(src, 0), NULL, scales);
}

/* Maps an index into a list for `axes` to the index in a list that covers every axis. */
static int place_among_all(const attribute *axes, int rank, int64_t index)
{
    const int64_t count = (int64_t)axes->count, axis = ((const int64_t *)axes->data)[index % count];
    return (int)(index / count * rank + (axis + rank) % rank);
}

/* Expands input `slot` of a Resize to every axis, leaving the unlisted axes unchanged. */
static value *for_every_axis(source_node *src, const attribute *axes, int slot)
{
    const value *x = source_input(src, RESIZE_X);
    value *v = source_input(src, (size_t)slot);
    const int runs = slot == RESIZE_ROI ? 2 : 1;
    const int64_t count = v ? value_fixed_count(v) : 0;
    if (count == 0)
        return NULL;
    if (count != runs * (int64_t)axes->count)
        return source_fail(src, QRT_INVALID, "the length of input \"%s\" does not match \"axes\"",
                           v->name);
    if (!v->data && !(slot == RESIZE_SIZES ? v->elements != NULL : src->builder.measures))
        return source_fail(src, QRT_UNSUPPORTED, "its output shape depends on tensor data");
    graph *g = src->builder.graph;
    if (slot == RESIZE_SIZES) {
        if (v->type != QRT_I64)
            return source_fail(src, QRT_INVALID, "the sizes must be int64");
        dim_shape shape = shape_of(x);
        for (int64_t i = 0; i < count; i++)
            shape.dims[place_among_all(axes, x->rank, i)] = value_element(g, v, i);
        return build_dims(&src->builder, shape.dims, shape.rank);
    }
    float numbers[2 * QRT_MAX_RANK] = {0};
    for (int i = 0; i < x->rank; i++)
        numbers[(runs - 1) * x->rank + i] = 1;
    int64_t sources[2 * QRT_MAX_RANK]; /* in `v` followed by `numbers` */
    for (int i = 0; i < runs * x->rank; i++)
        sources[i] = count + i;
    for (int64_t i = 0; i < count; i++) {
        sources[place_among_all(axes, x->rank, i)] = i;
        if (v->data)
            numbers[place_among_all(axes, x->rank, i)] = (float)element_real(v->data, v->type, i);
    }
    value *all = graph_constant(g, v->name, &(tensor){QRT_F32, 1, {runs * x->rank}, numbers});
    if (v->data)
        return all;
    builder *b = &src->builder;
    all = BUILD_WITH(b, OP_CONCAT, ATTRS(ATTR_INT("axis", 0)), build_cast(b, v, QRT_F32), all);
    return BUILD(b, OP_GATHER, all, graph_int64s(g, sources, runs * x->rank));
}

static value *resize_some_axes(source_node *src)
{
    value *inputs[RESIZE_INPUTS] = {source_required(src, RESIZE_X)};
    const attribute axes = source_take(src, "axes", ATTRIBUTE_INTS);
    for (size_t i = 0; i < axes.count; i++) {
        const int64_t axis = ((const int64_t *)axes.data)[i];
        if (axis < -inputs[RESIZE_X]->rank || axis >= inputs[RESIZE_X]->rank)
            return source_fail(src, QRT_INVALID, "axis %lld is out of range", (long long)axis);
    }
    for (int slot = RESIZE_ROI; slot < RESIZE_INPUTS; slot++)
        inputs[slot] = for_every_axis(src, &axes, slot);
    return source_delegate(src, "Resize", inputs, RESIZE_INPUTS);
}

/* ONNX Runtime's quantizer emits a linear Resize of quantized values, which truncates. */
static value *interpolate_integers(source_node *src)
{
    const qrt_type type = source_required(src, RESIZE_X)->type;
    src->inputs.items[RESIZE_X] =
        build_cast(&src->builder, source_required(src, RESIZE_X), QRT_F32);
    value *reals = source_delegate(src, "Resize", src->inputs.items, (int)src->inputs.count);
    return build_cast(&src->builder, reals, type);
}

const lowered_op *resize_lowering(const source_node *src)
{
    static const lowered_op first = {"", 2, 2, 1, lower_upsample, NULL};
    static const lowered_op some_axes = {"", 1, RESIZE_INPUTS, 1, resize_some_axes, NULL};
    static const lowered_op integers = {"", 1, RESIZE_INPUTS, 1, interpolate_integers, NULL};
    if (src->opset < OPSET_RESIZE_ROI)
        return &first;
    const attribute *mode = source_peek(src, "mode");
    if (mode && mode->kind == ATTRIBUTE_TEXT && strcmp(mode->data, "linear") == 0 &&
        source_input(src, RESIZE_X) && !type_is_float(source_input(src, RESIZE_X)->type))
        return &integers;
    return source_peek(src, "axes") ? &some_axes : NULL;
}

const lowered_op spatial_ops[] = {
    {"Conv", 2, 3, 1, lower_conv, "one to three spatial axes"},
    {"ConvTranspose", 2, 3, 1, lower_transposed_conv,
     "one to three spatial axes; `output_shape` needs an input of fixed size"},
    {"MaxPool", 1, 1, 2, lower_pool, "one to three spatial axes"},
    {"AveragePool", 1, 1, 1, lower_pool, "one to three spatial axes"},
    {"GlobalAveragePool", 1, 1, 1, lower_global_pool, NULL},
    {"GlobalMaxPool", 1, 1, 1, lower_global_pool, NULL},
    {"BatchNormalization", 5, 5, 5, lower_batch_norm, "not in training mode"},
    {"LRN", 1, 1, 1, lower_local_response, NULL},
    {"Upsample", 1, 2, 1, lower_upsample, NULL},
    {0},
};
