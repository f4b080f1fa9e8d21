#include "tasks/image/preprocessing.h"

#include "core/base/order.h"
#include "tasks/metrics/labels.h"

#include <math.h>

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

static qrt_status apply_options(const image_options *options, preprocessing *p, qrt_error *error)
{
    if (options->mean)
        TRY(parse_channels(OPTION("mean"), options->mean, p->channels, p->mean, error));
    if (options->scale)
        TRY(parse_channels(OPTION("scale"), options->scale, p->channels, p->scale, error));
    if (options->order)
        p->bgr = options->order == ORDER_BGR;
    if (options->resize) {
        p->scaling = SCALE_SHORTER_SIDE;
        p->scaled = (image_size){options->resize, options->resize};
        p->longest_side = 0;
        p->crop.size.width = p->size.width ? p->size.width : options->resize;
        p->crop.size.height = p->size.height ? p->size.height : options->resize;
    }
    if (options->crop)
        p->crop.size = (image_size){options->crop, options->crop};
    if (options->resize || options->crop)
        p->second_crop.size = (image_size){0};
    return QRT_OK;
}

/* The size of every fitted picture, or `otherwise` if the steps do not fix one. */
static image_size final_size(const preprocessing *p, image_size otherwise)
{
    if (p->crop.size.width)
        return p->second_crop.size.width ? p->second_crop.size : p->crop.size;
    return p->scaling == SCALE_STRETCH ? p->scaled : otherwise;
}

static qrt_status check(const graph *g, image_size fixed, const preprocessing *p, qrt_error *error)
{
    if ((fixed.width && fixed.width != p->size.width) ||
        (fixed.height && fixed.height != p->size.height))
        return FAIL(error, QRT_INVALID,
                    "%s takes images of %zu by %zu, but its settings or {crop} give %zu by %zu",
                    g->source, fixed.width, fixed.height, p->size.width, p->size.height);
    const size_t sides[] = {p->size.width, p->size.height, p->scaled.width, p->scaled.height};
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
    p->resampling.filter = FILTER_BILINEAR;
    TRY(image_settings_read(a, folder, p, error));
    if (!p->stated)
        p->crop.centring = CENTRE_TO_EVEN;
    /* Bytes cannot hold normalized pixels, so a graph that takes them does its own normalizing. */
    for (size_t c = 0; c < 3 && (!p->stated || v->type == QRT_U8); c++) {
        p->mean[c] = 0;
        p->scale[c] = 1;
    }
    TRY(apply_options(options, p, error));
    p->size = final_size(p, fixed);
    return check(g, fixed, p, error);
}

/* The operations here are in the libraries' order, since that decides how a side rounds. */
static image_size by_shorter_side(const preprocessing *p, double width, double height)
{
    const double shorter = fmin(width, height), longer = fmax(width, height);
    double side = (double)p->scaled.width;
    if (p->longest_side && longer / shorter * side > (double)p->longest_side)
        side = (double)p->longest_side * shorter / longer;
    const size_t least = (size_t)nearbyint(side);
    const size_t most = (size_t)((double)least == shorter ? longer : side * longer / shorter);
    return width < height ? (image_size){least, most} : (image_size){most, least};
}

static image_size unbounded_scaled_size(const preprocessing *p, image_size original)
{
    const double width = (double)original.width, height = (double)original.height;
    const double box_width = (double)p->scaled.width, box_height = (double)p->scaled.height;
    switch (p->scaling) {
    case SCALE_TO_INPUT:
        return p->size.width && p->size.height && !p->crop.size.width ? p->size : original;
    case SCALE_STRETCH:
        return p->scaled;
    case SCALE_SHORTER_SIDE:
        return by_shorter_side(p, width, height);
    case SCALE_COVER:
    case SCALE_WITHIN: {
        const double ratio =
            (p->scaling == SCALE_COVER ? fmin : fmax)(width / box_width, height / box_height);
        return (image_size){(size_t)nearbyint(width / ratio), (size_t)nearbyint(height / ratio)};
    }
    case SCALE_WITHIN_FLOOR: {
        const double factor = fmin(box_width / width, box_height / height);
        return (image_size){(size_t)(width * factor), (size_t)(height * factor)};
    }
    default:
        return original;
    }
}

static image_size scaled_size(const preprocessing *p, image_size original)
{
    const image_size size = unbounded_scaled_size(p, original);
    return (image_size){greatest_size(size.width, 1), greatest_size(size.height, 1)};
}

image_size preprocessing_fitted_size(const preprocessing *p, image_size original)
{
    return final_size(p, scaled_size(p, original));
}

static int64_t crop_offset(centring rule, size_t side, size_t crop)
{
    const double half = ((double)side - (double)crop) / 2;
    if (rule == CENTRE_FLOOR)
        return (int64_t)floor(half);
    return (int64_t)(rule == CENTRE_TO_EVEN && half > 0 ? nearbyint(half) : half);
}

static image_window centre(image_size whole, image_crop crop)
{
    if (!crop.size.width)
        return (image_window){0, 0, whole};
    return (image_window){crop_offset(crop.centring, whole.width, crop.size.width),
                          crop_offset(crop.centring, whole.height, crop.size.height), crop.size};
}

picture preprocessing_fit(arena *a, const preprocessing *p, picture original)
{
    const image_size scaled = scaled_size(p, original.size);
    const image_window crop = centre(scaled, p->crop);
    /* Only the part within the crop is resized. What remains of the crop is padding. */
    const image_window inside = {
        greatest_int(crop.left, 0),
        greatest_int(crop.top, 0),
        {least_size(crop.size.width, scaled.width), least_size(crop.size.height, scaled.height)}};
    const image_window padded = {crop.left - inside.left, crop.top - inside.top, crop.size};
    picture fitted = picture_resample(a, original, scaled, inside, p->resampling);
    if (!same_size(padded.size, fitted.size))
        fitted = picture_crop(a, picture_with_channels(a, fitted, p->channels), padded, p->fill);
    return picture_crop(a, fitted, centre(fitted.size, p->second_crop), p->fill);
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
