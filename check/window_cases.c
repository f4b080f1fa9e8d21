/* Cases for Conv, the pools and Resize. INT8 scales are powers of two and biases lie between the
 * ties, so every quantized value has one right answer, even through a chain of layers. */
#include "check/layers.h"

#define INPUT_SCALE (1.0F / 32)
#define WEIGHT_SCALE (1.0F / 1024)
#define SUM_SCALE (1.0F / 16)

typedef enum arithmetic {
    FP32,
    UINT8,
    INT8,
    ZERO_POINTS,
    PRE_SCALED,
    PER_RUN,
    WEIGHTS_ALONE
} arithmetic;

static const char *const arithmetic_names[] = {"fp32",
                                               "uint8 by int8",
                                               "int8 by int8",
                                               "uint8 by uint8",
                                               "pre-scaled uint8 by int8",
                                               "per-run uint8 by int8",
                                               "int8 weights alone"};

static const qrt_quant *image_quant(check_case *c, arithmetic how)
{
    if (how == FP32 || how == WEIGHTS_ALONE)
        return NULL;
    static const qrt_quant per_run = {sizeof per_run, QRT_U8, .granularity = QRT_PER_RUN};
    if (how == PER_RUN)
        return &per_run;
    const qrt_quant q = {.size = sizeof q,
                         .type = how == INT8 ? QRT_I8 : QRT_U8,
                         .scales = case_array(c, QRT_F32, 1, DRAW(INPUT_SCALE, 0, 1)),
                         .zero_points =
                             how == INT8 ? NULL : case_array(c, QRT_I32, 1, DRAW(51, 0, 1))};
    return arena_copy(c->builder.graph->arena, &q, sizeof q);
}

/* Whole factors keep the input away from the ties. */
static const qrt_quant *with_pre_scale(check_case *c, const qrt_quant *plain, const value *x)
{
    qrt_quant *q = arena_copy(c->builder.graph->arena, plain, sizeof *q);
    q->pre_scale = case_array(c, QRT_F32, dim_fixed(x->shape[x->rank - 1]), DRAW(-1, 2, 3));
    return q;
}

static const qrt_quant *filter_quant(check_case *c, arithmetic how, int64_t outputs)
{
    const qrt_quant q = {
        .size = sizeof q,
        .type = how == ZERO_POINTS ? QRT_U8 : QRT_I8,
        .granularity = how == INT8 ? QRT_PER_TENSOR : QRT_PER_CHANNEL,
        .scales = case_array(c, QRT_F32, outputs, DRAW(WEIGHT_SCALE, WEIGHT_SCALE, 2)),
        .zero_points = how == ZERO_POINTS ? case_array(c, QRT_I32, outputs, DRAW(0, 51, 6)) : NULL};
    return how == FP32 ? NULL : arena_copy(c->builder.graph->arena, &q, sizeof q);
}

typedef struct layer {
    const char *name;
    case_shape weight;
    const attribute *attributes;
    bool with_residual, unbiased;
} layer;

static value *convolve(check_case *c, arithmetic how, const layer *l, value *x, value *residual,
                       const qrt_quant *quant)
{
    const int64_t outputs = l->weight.of[0];
    const qrt_quant *filter = filter_quant(c, how, outputs);
    const filling bytes = DRAW(how == ZERO_POINTS ? 0 : INT8_MIN, 1, UINT8_MAX + 1);
    value *weight = filter ? case_constant(c, filter->type, l->weight, bytes)
                           : case_constant(c, QRT_F32, l->weight, DRAW(-0.125, 0.001, 250));
    const double half_step = INPUT_SCALE * WEIGHT_SCALE / 2;
    value *bias = l->unbiased ? NULL
                              : case_constant(c, QRT_F32, SHAPE(outputs),
                                              DRAW(half_step - 0.5, 1.0 / 64, 64));
    const qrt_quant *x_quant = how == PRE_SCALED ? with_pre_scale(c, quant, x) : quant;
    return annotated(c, OP_CONV, l->attributes, VALUES(x, weight, bias, residual),
                     (const qrt_quant *[]){x_quant, filter, NULL, residual ? quant : NULL});
}

static void add_conv(suite *s, arithmetic how, case_shape image, const layer *l)
{
    check_case *c = add_case(s, FP32_TOLERANCE, "Conv: %s, %s", arithmetic_names[how], l->name);
    /* With three values, a per-run scale puts none of them near a tie. */
    value *x = case_input(c, QRT_F32, image, how == PER_RUN ? DRAW(-1, 2, 3) : REALS);
    value *residual = NULL;
    c->samples_independent = how != PER_RUN && image.of[image.rank - 2] != LENGTH;
    image.of[image.rank - 1] = l->weight.of[0];
    if (l->with_residual)
        residual = case_input(c, QRT_F32, image, REALS);
    case_output(c, convolve(c, how, l, x, residual, image_quant(c, how)));
}

#define INTS(name, ...)                                                                            \
    ATTR_INTS(name, ((int64_t[]){__VA_ARGS__}), COUNT_OF(((int64_t[]){__VA_ARGS__})))
#define SAME ATTR_TEXT("auto_pad", "SAME_UPPER")

static void add_shapes(suite *s, arithmetic how)
{
    add_conv(s, how, SHAPE(BATCH, 5, 7, 18),
             &(layer){.name = "3 x 3", SHAPE(83, 18, 3, 3), ATTRS(INTS("pads", 1, 1, 1, 1))});
    add_conv(
        s, how, SHAPE(BATCH, 6, 5, 37),
        &(layer){.name = "depthwise",
                 SHAPE(37, 1, 3, 3),
                 ATTRS(ATTR_INT("group", 37), INTS("pads", 1, 0, 2, 1), INTS("strides", 2, 1))});
    if (how > UINT8)
        return;
    add_conv(s, how, SHAPE(BATCH, 4, LENGTH, 3),
             &(layer){.name = "three channels, stride 2",
                      SHAPE(16, 3, 3, 7),
                      ATTRS(INTS("strides", 2, 2), ATTR_TEXT("auto_pad", "SAME_LOWER"))});
    add_conv(s, how, SHAPE(BATCH, LENGTH, 10),
             &(layer){.name = "one axis, grouped and dilated",
                      SHAPE(6, 5, 3),
                      ATTRS(ATTR_INT("group", 2), INTS("dilations", 3), SAME),
                      .unbiased = true});
    add_conv(s, how, SHAPE(BATCH, 2, 3, 2, 3),
             &(layer){.name = "three axes", SHAPE(2, 3, 2, 2, 1)});
    add_conv(s, how, SHAPE(BATCH, 4, 3, 5, 19),
             &(layer){.name = "three axes, depthwise",
                      SHAPE(19, 1, 3, 2, 3),
                      ATTRS(ATTR_INT("group", 19), SAME, INTS("strides", 2, 1, 1))});
    /* An FP32 sum has no single right quantized value, so a zero attribute ends FP32's list. */
    add_conv(s, how, SHAPE(BATCH, 3, 5, 9),
             &(layer){.name = "1 x 1, residual, relu",
                      SHAPE(70, 9, 1, 1),
                      ATTRS(ATTR_TEXT("activation", "relu"),
                            how ? ATTR_FLOAT("sum_scale", SUM_SCALE) : (attribute){0},
                            ATTR_INT("sum_zero_point", 7)),
                      .with_residual = true});
    static const char *const activations[] = {"silu", "hardswish", "leaky_relu"};
    for (size_t i = 0; i < COUNT_OF(activations); i++)
        add_conv(s, how, SHAPE(BATCH, 2, 3, 21),
                 &(layer){.name = arena_printf(s->arena, "%s, clipped", activations[i]),
                          SHAPE(19, 21, 1, 1),
                          ATTRS(ATTR_TEXT("activation", activations[i]), ATTR_FLOAT("alpha", 0.3F),
                                ATTR_FLOAT("min", -0.25F), ATTR_FLOAT("max", 1))});
}

static void add_pool(suite *s, arithmetic how, op_id op, const char *name, case_shape image,
                     const attribute *attributes)
{
    check_case *c = add_case(s, op == OP_MAX_POOL ? EXACT : FP32_TOLERANCE, "%s: %s, %s",
                             op_row_of(op)->name, how ? "uint8" : "fp32", name);
    c->samples_independent = image.of[image.rank - 2] != LENGTH;
    value *x = case_input(c, QRT_F32, image, REALS);
    const qrt_quant *quant = image_quant(c, how);
    case_output(c, annotated(c, op, attributes, VALUES(x), &quant));
}

static void add_pools(suite *s, arithmetic how, op_id op)
{
    add_pool(s, how, op, "whole image", SHAPE(BATCH, 3, 5, 83), NULL);
    add_pool(s, how, op, "one axis", SHAPE(BATCH, LENGTH, 3),
             ATTRS(INTS("kernel_shape", 4), INTS("strides", 3), SAME));
    add_pool(s, how, op, "three axes", SHAPE(BATCH, 5, 4, 13, 21),
             ATTRS(INTS("kernel_shape", 3, 2, 3), INTS("strides", 2, 1, 1),
                   INTS("pads", 1, 0, 1, 1, 1, 1)));
    add_pool(s, how, op, "past the padding", SHAPE(BATCH, 6, 7, 67),
             ATTRS(INTS("kernel_shape", 3, 2), INTS("strides", 2, 3), INTS("pads", 1, 0, 1, 1),
                   ATTR_INT("ceil_mode", 1),
                   op == OP_MAX_POOL ? INTS("dilations", 1, 2) : ATTR_INT("count_include_pad", 1)));
}

static void add_resize(suite *s, const char *mode, const char *mapping)
{
    check_case *c = add_case(s, FP32_TOLERANCE, "Resize: %s, %s", mode, mapping);
    value *x = case_input(c, QRT_F32, SHAPE(BATCH, 5, LENGTH, 3), REALS);
    value *scales = case_tensor(c, &(tensor){QRT_F32, 1, {4}, (float[]){1, 0.7F, 1.5F, 1}});
    case_output(c, BUILD_WITH(&c->builder, OP_RESIZE,
                              ATTRS(ATTR_TEXT("mode", mode),
                                    ATTR_TEXT("coordinate_transformation_mode", mapping)),
                              x, NULL, scales));
}

static void add_computed_weights(suite *s)
{
    check_case *c = add_case(s, FP32_TOLERANCE, "Conv: fp32, weights and bias from inputs");
    value *x = case_input(c, QRT_F32, SHAPE(BATCH, 4, 5, 6), REALS);
    value *weight = case_input(c, QRT_F32, SHAPE(19, 6, 2, 3), REALS);
    value *bias = case_input(c, QRT_F32, SHAPE(19), REALS);
    case_output(c, BUILD(&c->builder, OP_CONV, x, weight, bias, NULL));
}

/* ---- A network, all of whose inner tensors a plugin may keep as bytes ---- */

static void add_network(suite *s, arithmetic how)
{
    enum { WIDTH = 80 };
    check_case *c =
        add_case(s, FP32_TOLERANCE, "Conv: %s, a residual network", arithmetic_names[how]);
    c->samples_independent = true;
    const qrt_quant *quant = image_quant(c, how);
    value *x = case_input(c, QRT_F32, SHAPE(BATCH, 3, 6, 9), REALS);
    x = build_transpose(&c->builder, x, (int64_t[]){0, 2, 3, 1});
    const layer first = {
        .name = "", SHAPE(WIDTH, 3, 3, 3), ATTRS(SAME, ATTR_TEXT("activation", "relu"))};
    const layer spread = {
        .name = "",
        SHAPE(WIDTH, 1, 3, 3),
        ATTRS(SAME, ATTR_INT("group", WIDTH), ATTR_FLOAT("min", 0), ATTR_FLOAT("max", 1))};
    const layer mix = {
        .name = "",
        SHAPE(WIDTH, WIDTH, 1, 1),
        how ? ATTRS(ATTR_FLOAT("sum_scale", INPUT_SCALE), ATTR_INT("sum_zero_point", 100)) : NULL};
    x = convolve(c, how, &first, x, NULL, quant);
    x = annotated(c, OP_MAX_POOL, ATTRS(INTS("kernel_shape", 2, 2), INTS("strides", 2, 2)),
                  VALUES(x), &quant);
    for (int block = 0; block < 2; block++)
        x = convolve(c, how, &mix, convolve(c, how, &spread, x, NULL, quant), x, quant);
    case_output(c, annotated(c, OP_AVERAGE_POOL, NULL, VALUES(x), &quant));
}

void add_window_cases(suite *s)
{
    for (arithmetic how = FP32; how <= WEIGHTS_ALONE; how++)
        add_shapes(s, how);
    for (arithmetic how = FP32; how <= UINT8; how++) {
        add_pools(s, how, OP_MAX_POOL);
        add_pools(s, how, OP_AVERAGE_POOL);
        add_network(s, how);
    }
    add_network(s, PRE_SCALED);
    add_computed_weights(s);
    add_resize(s, "nearest", "asymmetric");
    add_resize(s, "linear", "half_pixel");
    add_resize(s, "linear", "align_corners");
    add_resize(s, "cubic", "half_pixel");
}
