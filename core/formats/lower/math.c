/* Activations, arithmetic and reductions that lower to a few of the graph's ops. */
#include "core/formats/lower/source_node.h"

#include <float.h>
#include <math.h>

#define SELU_ALPHA 1.67326319217681884765625F
#define SELU_GAMMA 1.05070102214813232421875F

/* ---- Arithmetic and logic ---- */

static value *lower_sum(source_node *src)
{
    value *sum = source_input(src, 0);
    for (size_t i = 1; i < src->inputs.count; i++)
        sum = BUILD(&src->builder, OP_ADD, sum, source_input(src, i));
    return sum;
}

static value *lower_mean(source_node *src)
{
    builder *b = &src->builder;
    value *sum = lower_sum(src);
    return BUILD(b, OP_DIV, sum, number_like(b, sum, (double)src->inputs.count));
}

static value *lower_xor(source_node *src)
{
    builder *b = &src->builder;
    return BUILD(b, OP_NOT, BUILD(b, OP_EQUAL, source_input(src, 0), source_input(src, 1)));
}

static value *lower_is_inf(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    bool negative = source_int(src, "detect_negative", 1);
    bool positive = source_int(src, "detect_positive", 1);
    source_floats(src, x);
    double sought = positive ? INFINITY : negative ? -INFINITY : NAN;
    value *tested = positive && negative ? BUILD(b, OP_ABS, x) : x;
    return BUILD(b, OP_EQUAL, tested, number_like(b, x, sought));
}

static value *by_size(builder *b, value *x, value *if_small, value *if_large)
{
    value *is_small = BUILD(b, OP_LESS, BUILD(b, OP_ABS, x), number_like(b, x, 0.5));
    return BUILD(b, OP_WHERE, is_small, if_small, if_large);
}

/* log(1 + x) loses the digits of a small x, but 2 atanh(x / (2 + x)) does not. */
static value *lower_log1p(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    value *near = times(b, BUILD(b, OP_ATANH, BUILD(b, OP_DIV, x, offset_by(b, x, 2))), 2);
    value *is_tiny = BUILD(b, OP_EQUAL, offset_by(b, x, 1), number_like(b, x, 1));
    return by_size(b, x, BUILD(b, OP_WHERE, is_tiny, x, near),
                   BUILD(b, OP_LOG, offset_by(b, x, 1)));
}

/* Likewise, exp(x) - 1 is sinh(x) + sinh(x) tanh(x / 2). */
static value *lower_expm1(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    value *near = BUILD(b, OP_MUL, BUILD(b, OP_SINH, x),
                        offset_by(b, BUILD(b, OP_TANH, times(b, x, 0.5)), 1));
    return by_size(b, x, near, offset_by(b, BUILD(b, OP_EXP, x), -1));
}

/* ---- Activations ---- */

static value *lower_leaky_relu(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    source_floats(src, x);
    return BUILD(b, OP_PRELU, x, number_like(b, x, source_float(src, "alpha", 0.01F)));
}

/* x above 0, and depth * (exp(rate * x) - 1) below. */
static value *exponential_unit(builder *b, value *x, double depth, double rate)
{
    value *decay = BUILD(b, OP_EXP, times(b, BUILD(b, OP_MIN, x, number_like(b, x, 0)), rate));
    value *below = times(b, BUILD(b, OP_SUB, decay, number_like(b, x, 1)), depth);
    return BUILD(b, OP_ADD, below, BUILD(b, OP_RELU, x));
}

static value *lower_elu(source_node *src)
{
    return exponential_unit(&src->builder, source_input(src, 0), source_float(src, "alpha", 1), 1);
}

static value *lower_celu(source_node *src)
{
    double alpha = source_float(src, "alpha", 1);
    return exponential_unit(&src->builder, source_input(src, 0), alpha, 1 / alpha);
}

static value *lower_selu(source_node *src)
{
    builder *b = &src->builder;
    value *unit =
        exponential_unit(b, source_input(src, 0), source_float(src, "alpha", SELU_ALPHA), 1);
    return times(b, unit, source_float(src, "gamma", SELU_GAMMA));
}

static value *lower_thresholded_relu(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    value *passes = BUILD(b, OP_GREATER, x, number_like(b, x, source_float(src, "alpha", 1)));
    return BUILD(b, OP_WHERE, passes, x, number_like(b, x, 0));
}

static value *lower_shrink(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    source_floats(src, x);
    value *bound = number_like(b, x, source_float(src, "lambd", 0.5F));
    value *shift = times(b, BUILD(b, OP_SIGN, x), source_float(src, "bias", 0));
    value *passes = BUILD(b, OP_GREATER, BUILD(b, OP_ABS, x), bound);
    return BUILD(b, OP_WHERE, passes, BUILD(b, OP_SUB, x, shift), number_like(b, x, 0));
}

static value *lower_softsign(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    return BUILD(b, OP_DIV, x, BUILD(b, OP_ADD, BUILD(b, OP_ABS, x), number_like(b, x, 1)));
}

static value *lower_mish(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    return BUILD(b, OP_MUL, x, BUILD(b, OP_TANH, BUILD(b, OP_SOFTPLUS, x)));
}

/* Also ONNX Runtime's QuickGelu. */
static value *lower_swish(source_node *src)
{
    const float usual_alpha = strcmp(src->op, "Swish") == 0 ? 1 : 1.702F;
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    value *gate = BUILD(b, OP_SIGMOID, times(b, x, source_float(src, "alpha", usual_alpha)));
    return BUILD(b, OP_MUL, x, gate);
}

/* SwiGLU and GeGLU. */
static value *lower_gated_unit(source_node *src)
{
    const char *activation = strcmp(src->op, "SwiGLU") == 0 ? "Swish" : "Gelu";
    value *gate = source_delegate(src, activation, VALUES(source_input(src, 0)));
    return BUILD(&src->builder, OP_MUL, gate, source_input(src, 1));
}

/* ONNX Runtime's Gelu, BiasGelu and FastGelu. */
static value *lower_biased_gelu(source_node *src)
{
    builder *b = &src->builder;
    const char *approximate = strcmp(src->op, MICROSOFT "FastGelu") == 0 ? "tanh" : "none";
    return BUILD_WITH(b, OP_GELU, ATTRS(ATTR_TEXT("approximate", approximate)),
                      plus(b, source_input(src, 0), source_input(src, 1)));
}

/* ---- Reductions ---- */

typedef struct reduced_axes {
    value *axes; /* or NULL */
    int64_t keep, noop;
} reduced_axes;

static reduced_axes take_axes(source_node *src)
{
    attribute listed = source_take(src, "axes", ATTRIBUTE_INTS);
    reduced_axes r = {.axes = source_input(src, 1)};
    if (listed.count > 0)
        r.axes = graph_int64s(src->builder.graph, listed.data, (int)listed.count);
    r.keep = source_int(src, "keepdims", 1);
    r.noop = source_int(src, "noop_with_empty_axes", 0);
    return r;
}

static value *reduce(builder *b, op_id op, value *x, reduced_axes r)
{
    return build_onnx(b, op_row_of(op)->name,
                      ATTRS(ATTR_INT("keepdims", r.keep), ATTR_INT("noop_with_empty_axes", r.noop)),
                      VALUES(x, r.axes));
}

static value *lower_reduce_l1(source_node *src)
{
    builder *b = &src->builder;
    return reduce(b, OP_REDUCE_SUM, BUILD(b, OP_ABS, source_input(src, 0)), take_axes(src));
}

static value *lower_reduce_sum_square(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    return reduce(b, OP_REDUCE_SUM, BUILD(b, OP_MUL, x, x), take_axes(src));
}

static value *lower_reduce_log_sum(source_node *src)
{
    builder *b = &src->builder;
    return BUILD(b, OP_LOG, reduce(b, OP_REDUCE_SUM, source_input(src, 0), take_axes(src)));
}

/* Subtracts the maximum first, clamped to finite values so that inf - inf cannot occur. */
static value *lower_reduce_log_sum_exp(source_node *src)
{
    const double greatest_half = 65504, greatest_bfloat = 0x1.FEp127;
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    reduced_axes r = take_axes(src);
    double limit = x->type == QRT_F16   ? greatest_half
                   : x->type == QRT_F64 ? DBL_MAX
                                        : greatest_bfloat;
    value *top = reduce(b, OP_REDUCE_MAX, x, (reduced_axes){r.axes, 1, r.noop});
    top = BUILD(b, OP_CLIP, top, number_like(b, x, -limit), number_like(b, x, limit));
    value *sum = reduce(b, OP_REDUCE_SUM, BUILD(b, OP_EXP, BUILD(b, OP_SUB, x, top)), r);
    value *logarithm = BUILD(b, OP_LOG, sum);
    return BUILD(b, OP_ADD, logarithm, build_reshape(b, top, sum->shape, sum->rank));
}

const lowered_op math_ops[] = {
    {"Sum", 1, INT_MAX, 1, lower_sum, NULL},
    {"Mean", 1, INT_MAX, 1, lower_mean, NULL},
    {"Xor", 2, 2, 1, lower_xor, NULL},
    {"IsInf", 1, 1, 1, lower_is_inf, NULL},
    {"LeakyRelu", 1, 1, 1, lower_leaky_relu, NULL},
    {"Elu", 1, 1, 1, lower_elu, NULL},
    {"Celu", 1, 1, 1, lower_celu, NULL},
    {"Selu", 1, 1, 1, lower_selu, NULL},
    {"ThresholdedRelu", 1, 1, 1, lower_thresholded_relu, NULL},
    {"Shrink", 1, 1, 1, lower_shrink, "floats only"},
    {"Softsign", 1, 1, 1, lower_softsign, NULL},
    {"Mish", 1, 1, 1, lower_mish, NULL},
    {"Swish", 1, 1, 1, lower_swish, NULL},
    {"SwiGLU", 2, 2, 1, lower_gated_unit, NULL},
    {"GeGLU", 2, 2, 1, lower_gated_unit, NULL},
    {"Log1p", 1, 1, 1, lower_log1p, NULL},
    {"Expm1", 1, 1, 1, lower_expm1, NULL},
    {"ReduceL1", 1, 2, 1, lower_reduce_l1, NULL},
    {"ReduceSumSquare", 1, 2, 1, lower_reduce_sum_square, NULL},
    {"ReduceLogSum", 1, 2, 1, lower_reduce_log_sum, "floats only"},
    {"ReduceLogSumExp", 1, 2, 1, lower_reduce_log_sum_exp, "floats only"},
    {MICROSOFT "Gelu", 1, 1, 1, lower_biased_gelu, NULL},
    {MICROSOFT "BiasGelu", 2, 2, 1, lower_biased_gelu, NULL},
    {MICROSOFT "FastGelu", 1, 2, 1, lower_biased_gelu, NULL},
    {MICROSOFT "QuickGelu", 1, 1, 1, lower_swish, NULL},
    {0},
};
