/* A fast Fourier transform of any length, with a separate line in each lane.
 *
 * It is Stockham's algorithm, which makes one pass between two buffers for each factor of the
 * length. A length with a large prime factor becomes a convolution of a power-of-two size
 * (Bluestein's algorithm). A real line of even length is read as a complex one of half that. */
#ifndef QRT_CPU_FFT_H
#define QRT_CPU_FFT_H

#include "kernels/generic/emit.h"
#include "kernels/sampling.h"

#include <math.h>

enum { GREATEST_RADIX = 61 };

typedef struct phasor {
    float re, im;
} phasor;

/* A complex number in each lane. */
typedef struct phasors {
    floats re, im;
} phasors;

/* At the start of the scratch memory, and pointing into the rest. */
typedef struct fft_plan {
    size_t points; /* of the complex transform */
    size_t size;   /* of the passes: `points`, or the convolution's size */
    phasors *buffers[2];
    phasor *roots;            /* e^(-2 pi i k / size) */
    phasor *turns;            /* e^(-2 pi i k / length), up to k = points, for a halved line */
    phasor *chirp, *spectrum; /* of the convolution's filter */
} fft_plan;

INLINE phasors rotated(phasors z, phasor by)
{
    return (phasors){z.re * by.re - z.im * by.im, z.re * by.im + z.im * by.re};
}

INLINE phasors conjugate(phasors z)
{
    return (phasors){z.re, -z.im};
}

INLINE phasors added(phasors a, phasors b)
{
    return (phasors){a.re + b.re, a.im + b.im};
}

INLINE phasors subtracted(phasors a, phasors b)
{
    return (phasors){a.re - b.re, a.im - b.im};
}

INLINE phasors times_minus_i(phasors z)
{
    return (phasors){z.im, -z.re};
}

/* ---- Passes ---- */

/* One pass splits each of `stride` interleaved transforms into `radix` of `rest` points. */
typedef struct fft_pass {
    size_t radix, rest, stride;
    const phasor *roots;
} fft_pass;

static void pass_of_four(fft_pass s, const phasors *x, phasors *y)
{
    const size_t gap = s.rest * s.stride;
    for (size_t p = 0; p < gap; p += s.stride) {
        const phasor first = s.roots[p], second = s.roots[2 * p], third = s.roots[3 * p];
        for (size_t q = 0; q < s.stride; q++) {
            const phasors *in = x + p + q;
            phasors *out = y + 4 * p + q;
            const phasors a = added(in[0], in[2 * gap]), b = subtracted(in[0], in[2 * gap]);
            const phasors c = added(in[gap], in[3 * gap]);
            const phasors d = times_minus_i(subtracted(in[gap], in[3 * gap]));
            out[0] = added(a, c);
            out[s.stride] = rotated(added(b, d), first);
            out[2 * s.stride] = rotated(subtracted(a, c), second);
            out[3 * s.stride] = rotated(subtracted(b, d), third);
        }
    }
}

/* For 2 or an odd radix. Inputs j and radix - j have conjugate factors, as do such outputs. */
INLINE void pass_of_prime(fft_pass s, size_t radix, const phasors *x, phasors *y)
{
    const size_t gap = s.rest * s.stride, half = radix / 2;
    for (size_t p = 0; p < gap; p += s.stride) {
        for (size_t q = 0; q < s.stride; q++) {
            const phasors *in = x + p + q;
            phasors *out = y + radix * p + q, total = in[0];
            for (size_t j = 1; j < radix; j++)
                total = added(total, in[j * gap]);
            out[0] = total;
            if (radix == 2)
                out[s.stride] = rotated(subtracted(in[0], in[gap]), s.roots[p]);
            for (size_t k = 1; radix > 2 && k <= half; k++) {
                phasors even = in[0], odd = {0};
                for (size_t j = 1, turn = k; j <= half;
                     j++, turn += turn + k < radix ? k : k - radix) {
                    const phasor root = s.roots[turn * gap];
                    const phasors sum = added(in[j * gap], in[(radix - j) * gap]);
                    const phasors difference = subtracted(in[j * gap], in[(radix - j) * gap]);
                    even = added(even, (phasors){sum.re * root.re, sum.im * root.re});
                    odd = added(odd, (phasors){difference.im * -root.im, difference.re * root.im});
                }
                out[k * s.stride] = rotated(added(even, odd), s.roots[k * p]);
                out[(radix - k) * s.stride] =
                    rotated(subtracted(even, odd), s.roots[(radix - k) * p]);
            }
        }
    }
}

/* The next radix for `size` points, or 0 if it has no small factor. */
static size_t radix_for(size_t size)
{
    if (size % 4 == 0)
        return 4;
    for (size_t radix = 2; radix <= GREATEST_RADIX; radix++)
        if (size % radix == 0)
            return radix;
    return 0;
}

INLINE phasors *other_buffer(const fft_plan *plan, const phasors *buffer)
{
    return plan->buffers[buffer == plan->buffers[0]];
}

/* Transforms plan->size points in one of the plan's buffers, and returns the one with the result.
 */
static phasors *run_passes(const fft_plan *plan, phasors *x)
{
    for (fft_pass s = {1, plan->size, 1, plan->roots}; s.rest > 1; s.stride *= s.radix) {
        phasors *y = other_buffer(plan, x);
        s.radix = radix_for(s.rest);
        s.rest /= s.radix;
        if (s.radix == 4)
            pass_of_four(s, x, y);
        else if (s.radix == 2)
            pass_of_prime(s, 2, x, y);
        else if (s.radix == 3)
            pass_of_prime(s, 3, x, y);
        else if (s.radix == 5)
            pass_of_prime(s, 5, x, y);
        else
            pass_of_prime(s, s.radix, x, y);
        x = y;
    }
    return x;
}

/* Likewise for plan->points. The inverse within the convolution is a transform of conjugates. */
static phasors *transform_points(const fft_plan *plan, phasors *z)
{
    if (plan->size == plan->points)
        return run_passes(plan, z);
    for (size_t k = 0; k < plan->size; k++)
        z[k] = k < plan->points ? rotated(z[k], plan->chirp[k]) : (phasors){0};
    z = run_passes(plan, z);
    for (size_t k = 0; k < plan->size; k++)
        z[k] = conjugate(rotated(z[k], plan->spectrum[k]));
    z = run_passes(plan, z);
    for (size_t k = 0; k < plan->points; k++)
        z[k] = rotated(conjugate(z[k]), plan->chirp[k]);
    return z;
}

/* ---- Planning ---- */

enum { PLAN_BYTES = 2 * CACHE_LINE, PLAN_TABLES = 4 };

/* A convolution has fewer than four times the points. */
static size_t fourier_bytes(size_t length)
{
    return PLAN_BYTES + 4 * length * (2 * sizeof(phasors) + PLAN_TABLES * sizeof(phasor));
}

/* The first `count` powers of e^(-2 pi i / period). In double precision, little error builds up. */
static void fill_roots(phasor *roots, size_t count, size_t period)
{
    const double cosine = cos(2 * M_PI / (double)period), sine = -sin(2 * M_PI / (double)period);
    double re = 1, im = 0;
    for (size_t k = 0; k < count; k++) {
        roots[k] = (phasor){(float)re, (float)im};
        const double next = re * cosine - im * sine;
        im = re * sine + im * cosine;
        re = next;
    }
}

static void plan_convolution(const fft_plan *plan)
{
    phasors *filter = plan->buffers[0];
    memset(filter, 0, plan->size * sizeof *filter);
    for (size_t k = 0; k < plan->points; k++) {
        const double angle = M_PI * (double)(k * k % (2 * plan->points)) / (double)plan->points;
        plan->chirp[k] = (phasor){(float)cos(angle), (float)-sin(angle)};
        filter[k] = (phasors){splat(plan->chirp[k].re), splat(-plan->chirp[k].im)};
        filter[k ? plan->size - k : 0] = filter[k];
    }
    filter = run_passes(plan, filter);
    const float scale = 1 / (float)plan->size;
    for (size_t k = 0; k < plan->size; k++)
        plan->spectrum[k] = (phasor){filter[k].re[0] * scale, filter[k].im[0] * scale};
}

static size_t size_of_passes(size_t points)
{
    size_t rest = points, size = 1;
    for (size_t radix; (radix = radix_for(rest)) != 0;)
        rest /= radix;
    while (size < 2 * points - 1)
        size *= 2;
    return rest == 1 ? points : size;
}

static void plan_fourier(const fourier *f, void *scratch)
{
    _Static_assert(sizeof(fft_plan) <= PLAN_BYTES, "the buffers follow the plan");
    fft_plan *plan = scratch;
    plan->points = f->x_parts == 1 && f->length % 2 == 0 ? f->length / 2 : f->length;
    plan->size = size_of_passes(plan->points);
    const size_t room = larger(plan->size, f->length);
    plan->buffers[0] = (phasors *)((char *)scratch + PLAN_BYTES);
    plan->buffers[1] = plan->buffers[0] + room;
    plan->roots = (phasor *)(plan->buffers[1] + room);
    plan->turns = plan->roots + room;
    plan->chirp = plan->turns + room;
    plan->spectrum = plan->chirp + room;
    fill_roots(plan->roots, plan->size, plan->size);
    if (plan->points < f->length)
        fill_roots(plan->turns, plan->points + 1, f->length);
    if (plan->size > plan->points)
        plan_convolution(plan);
}

/* ---- Lines ---- */

/* Fills a vector for each of a line's floats. Spare lanes repeat the last line. */
static void load_lines(const fourier *f, const float *const *from, size_t count, floats *numbers)
{
    const size_t total = f->read * f->x_parts;
    for (size_t i = 0; f->step == 1 && i < total; i += LANES) {
        floats block[LANES];
        UNROLL (lane, LANES)
            block[lane] = load_some(from[smaller(lane, count - 1)] + i, smaller(total - i, LANES));
        transpose(block);
        UNROLL (k, LANES)
            if (i + k < total)
                numbers[i + k] = block[k];
    }
    for (size_t point = 0; f->step > 1 && point < f->read; point++)
        for (size_t part = 0; part < f->x_parts; part++, numbers++)
            UNROLL (lane, LANES)
                (*numbers)[lane] =
                    from[smaller(lane, count - 1)][point * f->step * f->x_parts + part];
}

static void store_lines(const fourier *f, const floats *numbers, float *const *to, size_t count)
{
    const size_t total = f->written * f->y_parts;
    for (size_t i = 0; f->step == 1 && i < total; i += LANES) {
        floats block[LANES];
        UNROLL (k, LANES)
            block[k] = numbers[smaller(i + k, total - 1)];
        transpose(block);
        UNROLL (lane, LANES)
            if (lane < count)
                store_first(to[lane] + i, smaller(total - i, LANES), block[lane]);
    }
    for (size_t point = 0; f->step > 1 && point < f->written; point++)
        for (size_t part = 0; part < f->y_parts; part++, numbers++)
            for (size_t lane = 0; lane < count; lane++)
                to[lane][point * f->step * f->y_parts + part] = (*numbers)[lane];
}

/* Turns the loaded floats into the plan's points, in place. An inverse is taken of conjugates. */
static void arrange_points(const fourier *f, const fft_plan *plan, phasors *z)
{
    floats *numbers = (floats *)z;
    const size_t loaded = f->read * f->x_parts;
    for (size_t i = 0; f->window && i < loaded; i++)
        numbers[i] *= f->window[i >> (f->x_parts - 1)];
    memset(numbers + loaded, 0, (f->length * f->x_parts - loaded) * sizeof *numbers);
    if (f->x_parts == 1 && plan->points == f->length)
        for (size_t k = f->length; k--;)
            z[k] = (phasors){numbers[k], splat(0)};
    for (size_t k = 0; f->x_parts == 2 && f->inverse && k < f->read; k++) {
        if (f->y_parts == 1 && k > 0 && 2 * k < f->length)
            z[f->length - k] = z[k];
        z[k] = conjugate(z[k]);
    }
}

/* A halved line's spectrum follows from those of its even and odd points, which `z` mixes. */
static phasors *unmix_halves(const fourier *f, const fft_plan *plan, const phasors *z)
{
    const size_t half = plan->points;
    phasors *y = other_buffer(plan, z);
    for (size_t k = 0; k <= half; k++) {
        const phasors a = z[k < half ? k : 0], b = conjugate(z[k ? half - k : 0]);
        const phasors twice =
            added(added(a, b), rotated(times_minus_i(subtracted(a, b)), plan->turns[k]));
        y[k] = (phasors){twice.re * 0.5F, twice.im * 0.5F};
    }
    y[0].im = y[half].im = splat(0);
    for (size_t k = half + 1; k < f->written; k++)
        y[k] = conjugate(y[f->length - k]);
    return y;
}

static void transform_lines(const fourier *f, const float *const *from, float *const *to,
                            size_t count, void *scratch)
{
    const fft_plan *plan = scratch;
    load_lines(f, from, count, (floats *)plan->buffers[0]);
    arrange_points(f, plan, plan->buffers[0]);
    phasors *z = transform_points(plan, plan->buffers[0]);
    if (plan->points < f->length)
        z = unmix_halves(f, plan, z);
    floats *numbers = (floats *)z;
    const float scale = 1 / (float)f->length;
    for (size_t k = 0; f->inverse && k < f->written; k++) {
        numbers[k * f->y_parts] = numbers[2 * k] * scale;
        if (f->y_parts == 2)
            numbers[2 * k + 1] *= -scale;
    }
    store_lines(f, numbers, to, count);
}

#endif
