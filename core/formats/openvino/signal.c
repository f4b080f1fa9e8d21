/* Fourier transforms, and noise. A complex tensor has a last axis of 2. */
#include "core/formats/openvino/layers.h"

/* A `length` that is NULL or -1 leaves the axis as long as it is. */
static value *transform_axis(source_node *src, value *x, int64_t axis, const dim *length,
                             bool inverse, bool onesided)
{
    builder *b = &src->builder;
    const int place = source_checked_axis(src, axis, x->rank - 1);
    return BUILD_WITH(b, OP_DFT,
                      ATTRS(ATTR_INT("axis", place), ATTR_INT("inverse", inverse),
                            ATTR_INT("onesided", onesided)),
                      x, length && !dim_is(length, -1) ? build_dim(b, length, QRT_I64) : NULL);
}

/* DFT, IDFT, RDFT and IRDFT. The real forms keep half of the last axis that is listed, so RDFT
 * starts with that axis and IRDFT ends with it. */
static value *lower_transform(source_node *src)
{
    builder *b = &src->builder;
    const bool inverse = src->op[0] == 'I', real = src->op[inverse] == 'R';
    const integers axes = input_ints(src, 1);
    const dim_list lengths = input_dims(src, 2);
    if (axes.count == 0 || (lengths.count && lengths.count != axes.count))
        return source_fail(src, QRT_INVALID, "needs axes, and a size for each or for none");
    value *x = source_required(src, 0);
    x = real && !inverse ? with_axis(b, x, -1) : x;
    for (int step = 0; step < axes.count; step++) {
        const int i = inverse ? step : axes.count - 1 - step;
        x = transform_axis(src, x, axes.of[i], lengths.of[i], inverse, real && i == axes.count - 1);
    }
    return real && inverse ? without_axis(b, x, -1) : x;
}

/* A window that is shorter than a frame lies in its middle. */
static value *lower_stft(source_node *src)
{
    enum { SIGNAL, WINDOW, FRAME_LENGTH, FRAME_STEP };
    builder *b = &src->builder;
    value *signal = source_input(src, SIGNAL), *window = source_input(src, WINDOW);
    const dim_list length = input_dims(src, FRAME_LENGTH), step = input_dims(src, FRAME_STEP);
    if (length.count != 1 || step.count != 1)
        source_fail(src, QRT_INVALID, "needs one frame size and one frame step");
    if (!source_rank(src, signal, 1, 2) || !source_rank(src, window, 1, 1))
        return signal;
    const dim *spare = dim_sub(length.of[0], window->shape[0]);
    const dim *before = dim_div(spare, dim_constant(spare->table, 2));
    if (!dim_is(spare, 0))
        window = BUILD(b, OP_PAD, window,
                       build_dims(b, (const dim *[]){before, dim_sub(spare, before)}, 2));
    value *y = build_onnx(b, "STFT", NULL,
                          VALUES(signal->rank == 1 ? with_axis(b, signal, 0) : signal,
                                 build_dim(b, step.of[0], QRT_I64), window,
                                 build_dim(b, length.of[0], QRT_I64)));
    if (layer_flag(src, "transpose_frames", false) && source_ok(src))
        y = build_move_axis(b, y, 2, 1);
    return signal->rank == 1 ? without_axis(b, y, 0) : y;
}

/* The numbers are qrt's own, also when the layer has seeds. */
static value *lower_random_uniform(source_node *src)
{
    enum { SHAPE, LOW, HIGH, SEEDS = 1 << 24 }; /* FP32 holds that many integers */
    builder *b = &src->builder;
    const uint64_t global = (uint64_t)layer_int(src, "global_seed", 0);
    const uint64_t own = (uint64_t)layer_int(src, "op_seed", 0);
    const attribute seed = ATTR_FLOAT("seed", (float)((global * 7919 + own) % SEEDS));
    if (global || own)
        LIST_PUSH(src->scratch, src->attributes, seed);
    const qrt_type type = layer_type(src, "output_type", QRT_F32);
    const qrt_type real = type_is_float(type) ? type : QRT_F64;
    value *low = build_cast(b, build_reshape(b, source_input(src, LOW), NULL, 0), real);
    value *high = build_cast(b, build_reshape(b, source_input(src, HIGH), NULL, 0), real);
    value *y = build_cast(b, source_random(src, false, input_vector(src, SHAPE)), real);
    y = plus(b, BUILD(b, OP_MUL, y, BUILD(b, OP_SUB, high, low)), low);
    return type == real ? y : build_cast(b, BUILD(b, OP_FLOOR, y), type);
}

const lowered_op signal_layers[] = {
    {"DFT", 2, 3, 1, lower_transform, NULL},
    {"IDFT", 2, 3, 1, lower_transform, NULL},
    {"RDFT", 2, 3, 1, lower_transform, NULL},
    {"IRDFT", 2, 3, 1, lower_transform, NULL},
    {"STFT", 4, 4, 1, lower_stft, NULL},
    {"RandomUniform", 3, 3, 1, lower_random_uniform,
     "gives other numbers than OpenVINO for the same seeds"},
    {0},
};
