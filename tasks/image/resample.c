/* A resize is one pass along each axis. An output pixel is a weighted sum of a run of input pixels,
 * with weights in fixed point, and is rounded to 8 bits after each pass. When a picture shrinks,
 * the filter widens in proportion, which is the antialiasing. */
#include "tasks/image/resample.h"

#include "core/base/order.h"

#include <math.h>

/* The bits after the point in a weight: what 32 bits leave beside a pixel, a sign and overshoot. */
enum { PILLOW_PRECISION = 22 };

static double box(double x)
{
    return x > -0.5 && x <= 0.5;
}

static double triangle(double x)
{
    return fmax(1 - fabs(x), 0);
}

/* Keys' cubic, with a = -0.5. */
static double cubic(double x)
{
    x = fabs(x);
    if (x < 1)
        return (1.5 * x - 2.5) * x * x + 1;
    return x < 2 ? -0.5 * (((x - 5) * x + 8) * x - 4) : 0;
}

static double sinc(double x)
{
    return x == 0 ? 1 : sin(M_PI * x) / (M_PI * x);
}

static double hamming(double x)
{
    return fabs(x) < 1 ? sinc(x) * (0.54f + 0.46f * cos(M_PI * x)) : 0;
}

static double lanczos(double x)
{
    return fabs(x) < 3 ? sinc(x) * sinc(x / 3) : 0;
}

static const struct kernel {
    double (*weight)(double distance);
    double radius;
} kernels[FILTER_COUNT] = {[FILTER_LANCZOS] = {lanczos, 3},
                           [FILTER_BILINEAR] = {triangle, 1},
                           [FILTER_BICUBIC] = {cubic, 2},
                           [FILTER_BOX] = {box, 0.5},
                           [FILTER_HAMMING] = {hamming, 1}};

/* One axis: `input` pixels become `output`, of which `count` are wanted, from `first` on. */
typedef struct axis {
    size_t input, output, first, count;
} axis;

/* The input pixels that make one output pixel. */
typedef struct taps {
    size_t first, count;
    int32_t *weights;
} taps;

typedef struct pass {
    taps *outputs;
    size_t count;
    int precision;
} pass;

/* Where an output's centre falls on the edge between two inputs, rounding errors choose between
 * them. So this repeats each library's arithmetic: Pillow adds up steps, and torch multiplies. */
static void plan_nearest(arena *a, axis x, bool as_torchvision, pass *p)
{
    int32_t *one = ARENA_NEW(a, int32_t, 1);
    *one = 1 << p->precision;
    const double step = (double)x.input / (double)x.output;
    const size_t skipped = x.first - least_size(x.first, UINT16_MAX); /* to bound the time */
    double centre = step * ((double)skipped + 0.5);
    for (size_t i = skipped; i < x.first + x.count; i++) {
        const double position = as_torchvision ? (float)step * ((float)i + 0.5f) : centre;
        if (i >= x.first)
            p->outputs[i - x.first] = (taps){least_size((size_t)position, x.input - 1), 1, one};
        centre += step;
    }
}

/* Finds the inputs of output `index`, and writes their weights, which add up to 1. */
static taps weigh(const struct kernel *k, axis x, size_t index, double *weights)
{
    const double step = (double)x.input / (double)x.output, widening = fmax(step, 1);
    const double centre = ((double)index + 0.5) * step, radius = k->radius * widening;
    const size_t first = (size_t)fmax(centre - radius + 0.5, 0);
    const size_t count = least_size((size_t)(centre + radius + 0.5), x.input) - first;
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        weights[i] = k->weight(((double)(first + i) - centre + 0.5) * (1 / widening));
        sum += weights[i];
    }
    for (size_t i = 0; i < count && sum != 0; i++)
        weights[i] /= sum;
    return (taps){first, count, NULL};
}

/* torch gives its weights as many bits as let the greatest of the whole axis fit an int16. That
 * one is at an end, where the filter is cut off, or else recurs throughout. */
static int torchvision_precision(const struct kernel *k, axis x, double *weights)
{
    enum { SEARCHED = 1024 };
    double greatest = 0;
    for (size_t index = 0; index < least_size(x.output, SEARCHED); index++) {
        const size_t count = weigh(k, x, index, weights).count;
        for (size_t i = 0; i < count; i++)
            greatest = weights[i] > greatest ? weights[i] : greatest;
    }
    int precision = 1;
    while (precision < PILLOW_PRECISION && round(ldexp(greatest, precision + 1)) <= INT16_MAX)
        precision++;
    return precision;
}

static pass plan(arena *a, axis x, resampling how)
{
    pass p = {ARENA_NEW(a, taps, x.count), x.count, PILLOW_PRECISION};
    if (how.filter == FILTER_NEAREST || x.input == x.output) {
        plan_nearest(a, x, how.as_torchvision && x.input != x.output, &p);
        return p;
    }
    const struct kernel *k = &kernels[how.filter];
    const size_t most_taps = 2 * (size_t)ceil(k->radius) * (x.input / x.output + 1) + 1;
    double *weights = ARENA_NEW(a, double, least_size(most_taps, x.input));
    if (how.as_torchvision)
        p.precision = torchvision_precision(k, x, weights);
    for (size_t index = 0; index < x.count; index++) {
        taps *t = &p.outputs[index];
        *t = weigh(k, x, x.first + index, weights);
        t->weights = ARENA_NEW(a, int32_t, t->count);
        for (size_t i = 0; i < t->count; i++)
            t->weights[i] = (int32_t)(weights[i] * (1 << p.precision) + copysign(0.5, weights[i]));
    }
    return p;
}

/* Sums are unsigned so that one which overflows, with millions of taps, is still defined. */
static inline uint8_t to_pixel(uint32_t sum, int precision)
{
    const int32_t level = (int32_t)(sum + (1u << (precision - 1))) >> precision;
    return (uint8_t)(level < 0 ? 0 : level > UINT8_MAX ? UINT8_MAX : level);
}

/* Always inlined, so that `channels` is a constant. */
static inline __attribute__((always_inline)) void resize_row(pass p, size_t channels,
                                                             const uint8_t *row, uint8_t *result)
{
    for (size_t x = 0; x < p.count; x++) {
        const taps t = p.outputs[x];
        const uint8_t *from = row + t.first * channels;
        uint32_t sums[3] = {0};
        for (size_t i = 0; i < t.count; i++)
            for (size_t c = 0; c < channels; c++)
                sums[c] += from[i * channels + c] * (uint32_t)t.weights[i];
        for (size_t c = 0; c < channels; c++)
            result[x * channels + c] = to_pixel(sums[c], p.precision);
    }
}

static picture resize_across(arena *a, picture source, pass p)
{
    const image_size size = {p.count, source.size.height};
    uint8_t *pixels = picture_alloc(a, size, source.channels);
    for (size_t y = 0; y < size.height; y++)
        if (source.channels == 1)
            resize_row(p, 1, source.pixels + y * source.size.width, pixels + y * size.width);
        else
            resize_row(p, 3, source.pixels + 3 * y * source.size.width,
                       pixels + 3 * y * size.width);
    return (picture){size, source.channels, pixels};
}

/* `source` starts at row `top` of the pass's input. */
static picture resize_down(arena *a, picture source, size_t top, pass p)
{
    const image_size size = {source.size.width, p.count};
    const size_t row_bytes = size.width * source.channels;
    uint8_t *restrict pixels = picture_alloc(a, size, source.channels);
    uint32_t *restrict sums = ARENA_NEW(a, uint32_t, row_bytes);
    for (size_t y = 0; y < p.count; y++) {
        const taps t = p.outputs[y];
        memset(sums, 0, row_bytes * sizeof *sums);
        for (size_t i = 0; i < t.count; i++) {
            const uint8_t *row = source.pixels + (t.first - top + i) * row_bytes;
            const uint32_t weight = (uint32_t)t.weights[i];
            for (size_t x = 0; x < row_bytes; x++)
                sums[x] += row[x] * weight;
        }
        for (size_t x = 0; x < row_bytes; x++)
            pixels[y * row_bytes + x] = to_pixel(sums[x], p.precision);
    }
    return (picture){size, source.channels, pixels};
}

/* The order of the passes changes the rounding. Pillow starts with the vertical one if a picture
 * loses over twice as many rows as columns. torch never does, but would then need gigabytes between
 * the passes for an extremely tall picture. */
static bool shortens_first(image_size from, image_size to, resampling how)
{
    enum { EXTREMELY_TALL = 100 };
    if (from.height <= to.height)
        return false;
    return how.as_torchvision ? from.height > EXTREMELY_TALL * from.width
                              : from.height - to.height + 2 * to.width > 2 * from.width;
}

picture picture_resample(arena *a, picture p, image_size size, image_window window, resampling how)
{
    if (same_size(size, p.size))
        return picture_crop(a, p, window, (const uint8_t[3]){0});
    const pass across =
        plan(a, (axis){p.size.width, size.width, (size_t)window.left, window.size.width}, how);
    const pass down =
        plan(a, (axis){p.size.height, size.height, (size_t)window.top, window.size.height}, how);
    if (shortens_first(p.size, size, how))
        return resize_across(a, resize_down(a, p, 0, down), across);

    const taps first = down.outputs[0], last = down.outputs[down.count - 1];
    const picture rows_used = {{p.size.width, last.first + last.count - first.first},
                               p.channels,
                               p.pixels + first.first * p.size.width * p.channels};
    return resize_down(a, resize_across(a, rows_used, across), first.first, down);
}
