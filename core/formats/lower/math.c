/* Activations, arithmetic and reductions that are a few of the graph's ops. */
#include "core/formats/lower/source_node.h"

#include <float.h>
#include <math.h>

#define SELU_ALPHA 1.67326319217681884765625F
#define SELU_GAMMA 1.05070102214813232421875F

static value *times(builder *b, value *x, double factor)
{
    return factor == 1 ? x : BUILD(b, OP_MUL, x, number_like(b, x, factor));
}

/* ---- Arithmetic and logic ---- */

static value *lower_sum(source_node *d)
{
    value *sum = source_input(d, 0);
    for (size_t i = 1; i < d->inputs.count; i++)
        sum = BUILD(&d->builder, OP_ADD, sum, source_input(d, i));
    return sum;
}

static value *lower_mean(source_node *d)
{
    builder *b = &d->builder;
    value *sum = lower_sum(d);
    return BUILD(b, OP_DIV, sum, number_like(b, sum, (double)d->inputs.count));
}

static value *lower_xor(source_node *d)
{
    builder *b = &d->builder;
    return BUILD(b, OP_NOT, BUILD(b, OP_EQUAL, source_input(d, 0), source_input(d, 1)));
}

static value *lower_is_inf(source_node *d)
{
    builder *b = &d->builder;
    value *x = source_input(d, 0);
    bool negative = source_int(d, "detect_negative", 1);
    bool positive = source_int(d, "detect_positive", 1);
    source_floats(d, x);
    double sought = positive ? INFINITY : negative ? -INFINITY : NAN;
    value *tested = positive && negative ? BUILD(b, OP_ABS, x) : x;
    return BUILD(b, OP_EQUAL, tested, number_like(b, x, sought));
}

/* ---- Activations ---- */

static value *lower_leaky_relu(source_node *d)
{
    builder *b = &d->builder;
    value *x = source_input(d, 0);
    source_floats(d, x);
    return BUILD(b, OP_PRELU, x, number_like(b, x, source_float(d, "alpha", 0.01F)));
}

/* x above 0, and depth * (exp(rate * x) - 1) below. */
static value *exponential_unit(builder *b, value *x, double depth, double rate)
{
    value *decay = BUILD(b, OP_EXP, times(b, BUILD(b, OP_MIN, x, number_like(b, x, 0)), rate));
    value *below = times(b, BUILD(b, OP_SUB, decay, number_like(b, x, 1)), depth);
    return BUILD(b, OP_ADD, below, BUILD(b, OP_RELU, x));
}

static value *lower_elu(source_node *d)
{
    return exponential_unit(&d->builder, source_input(d, 0), source_float(d, "alpha", 1), 1);
}

static value *lower_celu(source_node *d)
{
    double alpha = source_float(d, "alpha", 1);
    return exponential_unit(&d->builder, source_input(d, 0), alpha, 1 / alpha);
}

static value *lower_selu(source_node *d)
{
    builder *b = &d->builder;
    value *unit = exponential_unit(b, source_input(d, 0), source_float(d, "alpha", SELU_ALPHA), 1);
    return times(b, unit, source_float(d, "gamma", SELU_GAMMA));
}

static value *lower_thresholded_relu(source_node *d)
{
    builder *b = &d->builder;
    value *x = source_input(d, 0);
    value *passes = BUILD(b, OP_GREATER, x, number_like(b, x, source_float(d, "alpha", 1)));
    return BUILD(b, OP_WHERE, passes, x, number_like(b, x, 0));
}

static value *lower_shrink(source_node *d)
{
    builder *b = &d->builder;
    value *x = source_input(d, 0);
    source_floats(d, x);
    value *bound = number_like(b, x, source_float(d, "lambd", 0.5F));
    value *shift = times(b, BUILD(b, OP_SIGN, x), source_float(d, "bias", 0));
    value *passes = BUILD(b, OP_GREATER, BUILD(b, OP_ABS, x), bound);
    return BUILD(b, OP_WHERE, passes, BUILD(b, OP_SUB, x, shift), number_like(b, x, 0));
}

static value *lower_softsign(source_node *d)
{
    builder *b = &d->builder;
    value *x = source_input(d, 0);
    return BUILD(b, OP_DIV, x, BUILD(b, OP_ADD, BUILD(b, OP_ABS, x), number_like(b, x, 1)));
}

static value *lower_mish(source_node *d)
{
    builder *b = &d->builder;
    value *x = source_input(d, 0);
    return BUILD(b, OP_MUL, x, BUILD(b, OP_TANH, BUILD(b, OP_SOFTPLUS, x)));
}

static value *swish(source_node *d, float usual_alpha)
{
    builder *b = &d->builder;
    value *x = source_input(d, 0);
    value *gate = BUILD(b, OP_SIGMOID, times(b, x, source_float(d, "alpha", usual_alpha)));
    return BUILD(b, OP_MUL, x, gate);
}

static value *lower_swish(source_node *d)
{
    return swish(d, 1);
}

static value *lower_quick_gelu(source_node *d)
{
    return swish(d, 1.702F);
}

/* Also Gelu, and BiasGelu. */
static value *lower_biased_gelu(source_node *d)
{
    builder *b = &d->builder;
    const char *approximate = strcmp(d->op, MICROSOFT "FastGelu") == 0 ? "tanh" : "none";
    return BUILD_WITH(b, OP_GELU, ATTRS(ATTR_TEXT("approximate", approximate)),
                      plus(b, source_input(d, 0), source_input(d, 1)));
}

/* ---- Reductions ---- */

typedef struct reduced_axes {
    value *axes; /* or NULL */
    int64_t keep, noop;
} reduced_axes;

static reduced_axes take_axes(source_node *d)
{
    attribute listed = source_take(d, "axes", ATTRIBUTE_INTS);
    reduced_axes r = {.axes = source_input(d, 1)};
    if (listed.count > 0)
        r.axes = graph_int64s(d->builder.graph, listed.data, (int)listed.count);
    r.keep = source_int(d, "keepdims", 1);
    r.noop = source_int(d, "noop_with_empty_axes", 0);
    return r;
}

static value *reduce(builder *b, op_id op, value *x, reduced_axes r)
{
    return BUILD_WITH(b, op,
                      ATTRS(ATTR_INT("keepdims", r.keep), ATTR_INT("noop_with_empty_axes", r.noop)),
                      x, r.axes);
}

static value *lower_reduce_l1(source_node *d)
{
    builder *b = &d->builder;
    return reduce(b, OP_REDUCE_SUM, BUILD(b, OP_ABS, source_input(d, 0)), take_axes(d));
}

static value *lower_reduce_sum_square(source_node *d)
{
    builder *b = &d->builder;
    value *x = source_input(d, 0);
    return reduce(b, OP_REDUCE_SUM, BUILD(b, OP_MUL, x, x), take_axes(d));
}

static value *lower_reduce_log_sum(source_node *d)
{
    builder *b = &d->builder;
    return BUILD(b, OP_LOG, reduce(b, OP_REDUCE_SUM, source_input(d, 0), take_axes(d)));
}

/* The greatest element is taken out first, and held finite so that no infinities cancel. */
static value *lower_reduce_log_sum_exp(source_node *d)
{
    const double greatest_half = 65504, greatest_bfloat = 0x1.FEp127;
    builder *b = &d->builder;
    value *x = source_input(d, 0);
    reduced_axes r = take_axes(d);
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
    {"ReduceL1", 1, 2, 1, lower_reduce_l1, NULL},
    {"ReduceSumSquare", 1, 2, 1, lower_reduce_sum_square, NULL},
    {"ReduceLogSum", 1, 2, 1, lower_reduce_log_sum, "floats only"},
    {"ReduceLogSumExp", 1, 2, 1, lower_reduce_log_sum_exp, "floats only"},
    {MICROSOFT "Gelu", 1, 1, 1, lower_biased_gelu, NULL},
    {MICROSOFT "BiasGelu", 2, 2, 1, lower_biased_gelu, NULL},
    {MICROSOFT "FastGelu", 1, 2, 1, lower_biased_gelu, NULL},
    {MICROSOFT "QuickGelu", 1, 1, 1, lower_quick_gelu, NULL},
    {0},
};
