#include "tasks/image/pixel_range.h"

#include "core/passes/layers.h"

#include <math.h>

/* A shallow network trains well on any range of pixels, so its weights show nothing. */
enum { LEAST_LAYERS = 8 };

/* A deep network keeps its activations near 1. So the norm of a filter in its first Conv is near 1
 * if it takes normalized pixels, and some sixty times less if it takes pixels from 0 to 255. */
static const double most_norm_for_raw_pixels = 0.1;

/* No normalized pixel is this large, so a graph that adds such a number expects raw pixels. */
static const double least_raw_offset = 16;

/* The largest magnitude in the node's other operand, or -1 if that is not a number for each
 * channel. */
static double constant_operand(const use *u)
{
    const value *other = u->node->input_count == 2 ? u->node->inputs[!u->slot] : NULL;
    const int64_t count = other && other->data ? value_fixed_count(other) : 0;
    double largest = -1;
    for (int64_t i = 0; count <= 3 && i < count; i++)
        largest = fmax(largest, fabs(element_real(other->data, other->type, i)));
    return largest;
}

/* What the node multiplies the pixels by, or 0 if it does more than move, shift or scale them. */
static double gain_of(const use *u)
{
    const double operand = constant_operand(u);
    switch (u->node->op) {
    case OP_TRANSPOSE:
    case OP_CAST:
    case OP_PAD:
    case OP_RESIZE:
        return u->slot == 0;
    case OP_ADD:
    case OP_SUB:
        return operand >= 0 && operand < least_raw_offset;
    case OP_MUL:
        return fmax(operand, 0);
    case OP_DIV:
        return u->slot == 0 && operand > 0 ? 1 / operand : 0;
    default:
        return 0;
    }
}

/* The Conv that reads the pixels, or NULL. Multiplies `gain` by the scaling before it. */
static const node *first_conv(const value *pixels, double *gain)
{
    while (pixels) {
        const use *next = NULL;
        FOR_EACH_USE (u, pixels) {
            if (u->slot == 0 && u->node->op == OP_CONV)
                return u->node;
            if (gain_of(u) > 0)
                next = u;
        }
        *gain *= next ? gain_of(next) : 1;
        pixels = next ? next->node->outputs[0] : NULL;
    }
    return NULL;
}

/* The root mean square of the filters' norms, with any quantization undone. */
static double filter_norm(arena *a, const node *conv)
{
    const value *w = conv->inputs[1];
    const qrt_quant *input = conv->input_quant[0], *weight = conv->input_quant[1];
    const int64_t count = value_fixed_count(w);
    if (!w->data || count <= 0)
        return 0;
    const int64_t filters = dim_fixed(w->shape[0]), channels = dim_fixed(w->shape[1]);
    const int64_t area = count / filters / channels;
    arena *scratch = arena_create(a);
    const void *elements = constant_tensor(scratch, w).data;
    double sum = 0;
    for (int64_t i = 0; i < count; i++) {
        double x = element_real(elements, w->type, i);
        if (weight) {
            const int64_t at = weight->granularity == QRT_PER_CHANNEL ? i / channels / area : 0;
            x = (x - (weight->zero_points ? weight->zero_points[at] : 0)) * weight->scales[at];
        }
        if (input && input->pre_scale)
            x *= input->pre_scale[i / area % channels];
        sum += x * x;
    }
    arena_destroy(scratch);
    return sqrt(sum / (double)filters);
}

static bool takes_normalized_pixels(arena *a, const graph *g, double *gain)
{
    size_t layers = 0;
    FOR_EACH_NODE (n, g)
        layers += is_layer(n);
    const value *pixels = g->inputs.items[0];
    const node *conv = type_is_float(pixels->type) ? first_conv(pixels, gain) : NULL;
    return conv && layers >= LEAST_LAYERS &&
           *gain * filter_norm(a, conv) > most_norm_for_raw_pixels;
}

static bool is_fraction(float x)
{
    return x > 0 && x < 1;
}

qrt_status pixel_range_check(arena *a, const graph *g, const image_options *options,
                             const preprocessing *p, qrt_error *error)
{
    if (options->mean && options->scale && is_fraction(p->mean[0]) && is_fraction(p->scale[0]))
        return FAIL(error, QRT_INVALID,
                    "{mean} %s and {scale} %s are for pixels from 0 to 1, but qrt's pixels run to "
                    "255; multiply both by 255",
                    options->mean, options->scale);
    /* Caffe's networks take BGR pixels with only their mean removed, and may have large filters. */
    const bool like_caffe = options->mean && p->bgr;
    double gain = 1;
    if (p->stated || options->scale || like_caffe || p->channels != 3 ||
        !takes_normalized_pixels(a, g, &gain))
        return QRT_OK;
    if (gain > 1)
        return FAIL(error, QRT_INVALID,
                    "%s normalizes its own input, and has weights for pixels from 0 to 1. Give "
                    "{scale} 255 for those, or {scale} 1 for pixels from 0 to 255",
                    g->source);
    return FAIL(error, QRT_INVALID,
                "%s has weights for normalized pixels, but no preprocessor_config.json and no "
                "{scale}. Give the preprocessing that it was trained with. torchvision's usual "
                "one is {resize} 256 {crop} 224 {mean} 123.675,116.28,103.53 {scale} "
                "58.395,57.12,57.375. For pixels from 0 to 1, give {scale} 255; for 0 to 255, "
                "{scale} 1",
                g->source);
}
