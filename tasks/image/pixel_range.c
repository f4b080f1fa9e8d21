#include "tasks/image/pixel_range.h"

#include "core/passes/layers.h"

#include <math.h>

#define IMAGENET_OPTIONS "{mean} 123.675,116.28,103.53 and {scale} 58.395,57.12,57.375"

/* A shallow network trains well on any range of pixels, so its weights show nothing. */
enum { LEAST_LAYERS = 8 };

/* A deep network keeps its activations near 1. So the norm of a filter in its first Conv is near 1
 * if it takes normalized pixels, and some sixty times less if it takes pixels from 0 to 255. */
static const double most_norm_for_raw_pixels = 0.1;

/* The Conv that reads the pixels with no arithmetic before it, or NULL. */
static const node *first_conv(const value *pixels)
{
    while (pixels) {
        const value *moved = NULL;
        FOR_EACH_USE (u, pixels) {
            const op_id op = u->node->op;
            if (u->slot == 0 && op == OP_CONV)
                return u->node;
            if (u->slot == 0 &&
                (op == OP_TRANSPOSE || op == OP_CAST || op == OP_PAD || op == OP_RESIZE))
                moved = u->node->outputs[0];
        }
        pixels = moved;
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

static bool takes_normalized_pixels(arena *a, const graph *g)
{
    size_t layers = 0;
    FOR_EACH_NODE (n, g)
        layers += is_layer(n);
    const value *pixels = g->inputs.items[0];
    const node *conv = type_is_float(pixels->type) ? first_conv(pixels) : NULL;
    return conv && layers >= LEAST_LAYERS && filter_norm(a, conv) > most_norm_for_raw_pixels;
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
    if (!p->stated && !options->mean && !options->scale && p->channels == 3 &&
        takes_normalized_pixels(a, g))
        return FAIL(error, QRT_INVALID,
                    "%s has weights for normalized pixels, and no preprocessor_config.json. Give "
                    "its normalization: ImageNet's is " IMAGENET_OPTIONS ". For pixels from 0 to 1 "
                    "give {scale} 255, and from 0 to 255 {scale} 1",
                    g->source);
    return QRT_OK;
}
