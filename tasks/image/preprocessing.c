#include "tasks/image/preprocessing.h"

#include "core/base/order.h"
#include "tasks/metrics/labels.h"

#include <math.h>

/* A more elongated picture is cropped before resizing, since its ends would be cut off anyway. */
enum { MAX_ASPECT = 32 };

static size_t fixed_extent(const value *v, int axis)
{
    int64_t fixed = dim_fixed(dim_resolve(v->shape[axis]));
    return fixed > 0 ? (size_t)fixed : 0;
}

static bool is_channel_count(size_t count)
{
    return count == 1 || count == 3;
}

/* A flat input is taken for a grey square. */
static bool read_layout(const value *v, preprocessing *p)
{
    if (v->rank == 2) {
        size_t side = (size_t)sqrt((double)fixed_extent(v, 1));
        *p = (preprocessing){.layout = PIXELS_FLAT, .channels = 1, .size = {side, side}};
        return side > 0 && side * side == fixed_extent(v, 1);
    }
    if (v->rank != 3 && v->rank != 4)
        return false;
    bool first = v->rank == 4 && is_channel_count(fixed_extent(v, 1));
    *p = (preprocessing){.layout = first ? CHANNELS_FIRST : CHANNELS_LAST,
                         .channels = v->rank == 3 ? 1 : fixed_extent(v, first ? 1 : 3),
                         .size = {fixed_extent(v, 2 + first), fixed_extent(v, 1 + first)}};
    return is_channel_count(p->channels);
}

static qrt_status parse_channels(const char *option, const char *text, size_t channels,
                                 float numbers[3], qrt_error *error)
{
    size_t count = 0;
    span rest = span_of(text);
    for (span item; span_split(&rest, ",", &item); count++) {
        double number;
        if (!label_number(span_trim(item), &number))
            return FAIL(error, QRT_INVALID, "%s: %s is not a number", option,
                        span_quoted(item).text);
        for (size_t c = count; c < 3; c++)
            numbers[c] = (float)number;
    }
    if (count != 1 && count != channels)
        return FAIL(error, QRT_INVALID, "%s has %zu numbers, but the model takes %zu channels",
                    option, count, channels);
    return QRT_OK;
}

static qrt_status apply_options(const image_options *options, image_size fixed, preprocessing *p,
                                qrt_error *error)
{
    if (options->mean)
        TRY(parse_channels(OPTION("mean"), options->mean, p->channels, p->mean, error));
    if (options->scale)
        TRY(parse_channels(OPTION("scale"), options->scale, p->channels, p->scale, error));
    p->bgr |= options->bgr;
    if (options->resize) {
        p->shorter_side = options->resize;
        p->scaled = (image_size){0};
        p->size.width = fixed.width ? fixed.width : options->resize;
        p->size.height = fixed.height ? fixed.height : options->resize;
    }
    if (options->crop) {
        p->size = (image_size){options->crop, options->crop};
        p->crops = true;
    }
    return QRT_OK;
}

static qrt_status check(const graph *g, image_size fixed, const preprocessing *p, qrt_error *error)
{
    if ((fixed.width && fixed.width != p->size.width) ||
        (fixed.height && fixed.height != p->size.height))
        return FAIL(error, QRT_INVALID,
                    "%s takes images of %zu by %zu, but its settings or {crop} give %zu by %zu",
                    g->source, fixed.width, fixed.height, p->size.width, p->size.height);
    const size_t sides[] = {p->size.width, p->size.height, p->scaled.width, p->scaled.height,
                            p->shorter_side};
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        if (sides[i] > MAX_IMAGE_SIDE)
            return FAIL(error, QRT_UNSUPPORTED,
                        "%s: an image's side would be over the limit of %d pixels", g->source,
                        MAX_IMAGE_SIDE);
    for (size_t c = 0; c < p->channels; c++)
        if (!isnormal(p->scale[c]) || !isfinite(p->mean[c]))
            return FAIL(error, QRT_INVALID,
                        "%s: cannot normalize pixels with a mean of %g and a scale of %g",
                        g->source, p->mean[c], p->scale[c]);
    return QRT_OK;
}

qrt_status preprocessing_choose(arena *a, const graph *g, model_folder *folder,
                                const image_options *options, preprocessing *p, qrt_error *error)
{
    const value *v = g->inputs.count == 1 ? g->inputs.items[0] : NULL;
    if (!v || !(type_is_float(v->type) || v->type == QRT_U8) || !read_layout(v, p))
        return FAIL(error, QRT_INVALID,
                    "%s does not take images: that needs one input, of floats or bytes, such as "
                    "[N, 3, H, W], [N, H, W, 1] or [N, 784]",
                    g->source);
    const image_size fixed = p->size;
    p->scale[0] = p->scale[1] = p->scale[2] = 1;
    TRY(image_settings_read(a, folder, p, error));
    TRY(apply_options(options, fixed, p, error));
    return check(g, fixed, p, error);
}

picture preprocessing_fit(arena *a, const preprocessing *p, picture original, image_size size)
{
    image_size scaled = p->scaled.width ? p->scaled : p->crops ? original.size : size;
    if (p->shorter_side) {
        size_t shorter = least_size(original.size.width, original.size.height);
        image_size middle = {least_size(original.size.width, shorter * MAX_ASPECT),
                             least_size(original.size.height, shorter * MAX_ASPECT)};
        if (middle.width < original.size.width || middle.height < original.size.height)
            original = picture_crop(a, original, middle);
        scaled = (image_size){original.size.width * p->shorter_side / shorter,
                              original.size.height * p->shorter_side / shorter};
    }
    scaled.width = greatest_size(scaled.width, size.width);
    scaled.height = greatest_size(scaled.height, size.height);
    return picture_crop(a, picture_scale(a, original, scaled, p->filter), size);
}

void preprocessing_store(const preprocessing *p, picture fitted, tensor *input, size_t row)
{
    size_t area = fitted.size.width * fitted.size.height;
    size_t step = p->layout == CHANNELS_FIRST ? 1 : p->channels;
    for (size_t c = 0; c < p->channels; c++) {
        size_t from = fitted.channels == 1 ? 0 : p->bgr ? 2 - c : c;
        size_t start = row * area * p->channels + (p->layout == CHANNELS_FIRST ? c * area : c);
        for (size_t i = 0; i < area; i++) {
            float pixel = fitted.pixels[i * fitted.channels + from];
            element_set_real(input->data, input->type, (int64_t)(start + i * step),
                             (pixel - p->mean[c]) / p->scale[c]);
        }
    }
}
