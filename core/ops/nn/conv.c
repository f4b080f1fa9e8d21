/* Conv, as plugin.h defines it: for each group, the product of its patches and its weights. */
#include "core/ops/kernel.h"
#include "core/ops/math/activation.h"
#include "core/ops/math/product.h"
#include "core/ops/math/quantize.h"
#include "core/ops/nn/window.h"

static bool is_leaky(const node *n)
{
    return strcmp(node_text(n, "activation", "none"), "leaky_relu") == 0;
}

static const activation *activation_of(const node *n)
{
    static const activation own[] = {{"leaky_relu", NULL}, {"hardswish", hard_swish}};
    const char *name = node_text(n, "activation", "none");
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (strcmp(own[i].name, name) == 0)
            return &own[i];
    return find_activation(name);
}

bool is_epilogue_attribute(const char *name)
{
    static const char *const names[] = {"activation", "alpha",     "min",
                                        "max",        "sum_scale", "sum_zero_point"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

/* ---- The shape rule ---- */

static qrt_status check_annotations(const node *n, qrt_error *error)
{
    const value *weight = n->inputs[CONV_WEIGHT];
    const qrt_quant *q = node_quant(n, CONV_WEIGHT);
    if (is_run_annotation(node_quant(n, CONV_X)))
        TRY(require_type(n->inputs[CONV_X], TYPE_SET(QRT_F32), error));
    else
        TRY(check_fixed_annotation(n, CONV_X, error));
    TRY(check_plain_annotation(n, CONV_RESIDUAL, error));
    if (!q && node_quant(n, CONV_X))
        return FAIL(error, QRT_UNSUPPORTED, "a quantized input needs a quantized weight");
    if (!q)
        return require_same_type(weight, n->inputs[CONV_X], error);
    const bool per_channel = q->granularity == QRT_PER_CHANNEL;
    if (q->type != weight->type || !weight->data || !q->scales || q->pre_scale ||
        (per_channel ? q->axis != 0 : q->granularity != QRT_PER_TENSOR))
        return FAIL(error, QRT_INVALID,
                    "the type or scales of the quantized weight \"%s\" are invalid", weight->name);
    return check_zero_points(q, per_channel ? dim_fixed(weight->shape[0]) : 1, error);
}

static qrt_status check_epilogue(const node *n, qrt_error *error)
{
    if (!activation_of(n))
        return FAIL(error, QRT_INVALID, "unknown activation \"%s\"",
                    node_text(n, "activation", ""));
    const int64_t zero_point = node_int(n, "sum_zero_point", 0);
    if (!isnormal(node_float(n, "sum_scale", 1)) || zero_point < 0 || zero_point > UINT8_MAX)
        return FAIL(error, QRT_INVALID, "sum_scale or sum_zero_point is out of range");
    return QRT_OK;
}

static qrt_status infer_conv(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[CONV_X], *weight = n->inputs[CONV_WEIGHT];
    const value *bias = node_input(n, CONV_BIAS), *residual = node_input(n, CONV_RESIDUAL);
    TRY(require_type(x, FLOAT_TYPES, error));
    TRY(require_rank(weight, x->rank, x->rank, error));
    TRY(require_same_type(bias, x, error));
    TRY(require_same_type(residual, x, error));
    dim_shape shape;
    TRY(infer_window(n, &shape, error));
    TRY(check_annotations(n, error));
    TRY(check_epilogue(n, error));
    const int64_t groups = node_int(n, "group", 1), outputs = dim_fixed(weight->shape[0]);
    if (outputs < 0 || dim_fixed(weight->shape[1]) < 0)
        return FAIL(error, QRT_UNSUPPORTED, "input \"%s\" must have a fixed shape", weight->name);
    if (groups < 1 || outputs % groups != 0)
        return FAIL(error, QRT_INVALID, "%lld output channels do not divide into %lld groups",
                    (long long)outputs, (long long)groups);
    TRY(require_equal(n, x->shape[x->rank - 1],
                      dim_mul(weight->shape[1], dim_constant(g->dims, groups)),
                      "the channels of the input and of the weights", error));
    shape.dims[x->rank - 1] = weight->shape[0];
    TRY(require_shape(n, bias, &(dim_shape){1, {weight->shape[0]}}, error));
    TRY(require_shape(n, residual, &shape, error));
    set_output(n, 0, x->type, &shape);
    return QRT_OK;
}

/* ---- The kernel ---- */

typedef struct convolution {
    const tensor *x, *bias, *residual, *y;
    const qrt_quant *x_quant, *weight_quant, *residual_quant;
    window window;
    int64_t first_input, first_output; /* the channels at which the current group starts */
    float sum_scale, slope, least, greatest;
    int32_t sum_zero_point;
    double (*activate)(double x);
} convolution;

/* Loads a patch in the weights' order: by channel, then by tap. Zero points are subtracted. */
static void gather_patch(const product *p, span s, float *elements)
{
    const convolution *c = p->context;
    const int64_t taps = window_taps(&c->window), channels = c->x->shape[c->x->rank - 1];
    const float *pre_scale = c->x_quant ? c->x_quant->pre_scale : NULL;
    for (int64_t first = 0; first < least_int(s.count, taps); first++) {
        const int64_t pixel =
            window_pixel(&c->window, c->x, c->y, s.row, (s.column + first) % taps);
        int64_t channel = c->first_input + (s.column + first) / taps;
        for (int64_t i = first; i < s.count; i += taps, channel++) {
            const float x = pixel < 0 ? 0 : (float)real_at(c->x, pixel * channels + channel);
            elements[i] =
                c->x_quant
                    ? (float)steps_from_zero(c->x_quant, pre_scale ? x * pre_scale[channel] : x)
                    : x;
        }
    }
}

static void center_weights(const product *p, span s, float *weights)
{
    const convolution *c = p->context;
    for (int64_t i = 0; i < s.count; i++)
        weights[i] -= (float)quant_zero_point(c->weight_quant, c->first_output + s.column + i);
}

static float finish(const convolution *c, float y, int64_t at)
{
    if (c->sum_scale)
        y = (float)(quantize_real(y, c->sum_scale, c->sum_zero_point, QRT_U8) - c->sum_zero_point) *
            c->sum_scale;
    if (c->residual)
        y += as_annotated(c->residual_quant, (float)real_at(c->residual, at));
    if (c->activate)
        y = (float)c->activate(y);
    y = y < 0 ? y * c->slope : y;
    return (float)smaller_real(larger_real(y, c->least), c->greatest);
}

static void store_results(const product *p, span s, const double *sums)
{
    const convolution *c = p->context;
    for (int64_t i = 0; i < s.count; i++) {
        const int64_t channel = c->first_output + s.column + i;
        const int64_t at = s.row * c->y->shape[c->y->rank - 1] + channel;
        float y = (float)sums[i];
        if (c->weight_quant)
            y *= (c->x_quant ? c->x_quant->scales[0] : 1) * quant_scale(c->weight_quant, channel);
        if (c->bias)
            y += (float)real_at(c->bias, channel);
        set_real(c->y, at, finish(c, y, at));
    }
}

static qrt_status run_conv(const kernel_call *call)
{
    const node *n = call->node;
    const tensor *weight = &call->inputs[CONV_WEIGHT];
    convolution c = {.x = &call->inputs[CONV_X],
                     .bias = optional_input(call, CONV_BIAS),
                     .residual = optional_input(call, CONV_RESIDUAL),
                     .y = call->outputs,
                     .x_quant = node_quant(n, CONV_X),
                     .weight_quant = node_quant(n, CONV_WEIGHT),
                     .residual_quant = node_quant(n, CONV_RESIDUAL),
                     .window = window_between(n, &call->inputs[CONV_X], call->outputs),
                     .sum_scale = node_float(n, "sum_scale", 0),
                     .sum_zero_point = (int32_t)node_int(n, "sum_zero_point", 0),
                     .slope = is_leaky(n) ? node_float(n, "alpha", 0) : 1,
                     .least = node_float(n, "min", -INFINITY),
                     .greatest = node_float(n, "max", INFINITY),
                     .activate = activation_of(n)->apply};
    const bool per_run = is_run_annotation(c.x_quant);
    const byte_mapping found =
        per_run ? mapping_for(c.x->data, tensor_count(c.x)) : (byte_mapping){0};
    const qrt_quant of_run = {sizeof of_run, QRT_U8, .scales = &found.scale,
                              .zero_points = &found.zero_point};
    c.x_quant = per_run ? &of_run : c.x_quant;
    product p = {.rows = extent_product(c.y, 0, c.y->rank - 1),
                 .depth = extent_product(weight, 1, weight->rank),
                 .columns = weight->shape[0] / node_int(n, "group", 1),
                 .left = {.elements = weight}, /* a stand-in: gather_patch replaces it */
                 .context = &c,
                 .adjust_left = gather_patch,
                 .adjust_right = c.weight_quant ? center_weights : NULL,
                 .store = store_results};
    p.right = matrix_of(weight, p.depth, p.columns, true);
    for (; c.first_output < weight->shape[0]; c.first_output += p.columns) {
        p.right.start = c.first_output * p.depth;
        product_run(&p);
        c.first_input += weight->shape[1];
    }
    return QRT_OK;
}

static uint32_t conv_version(const node *n)
{
    const qrt_quant *x = n->input_quant[CONV_X];
    return is_run_annotation(x) ? 3 : x && x->pre_scale ? 2 : 1;
}

const op_row op_conv = {
    "Conv",
    TRAIT_OWN,
    2,
    CONV_INPUTS,
    1,
    "auto_pad dilations group kernel_shape pads strides activation alpha min max sum_scale "
    "sum_zero_point",
    infer_conv,
    run_conv,
    conv_version,
};
