/* Kernels over one row of floats. */
#ifndef QRT_CPU_ROWS_H
#define QRT_CPU_ROWS_H

#include "kernels/generic/emit.h"
#include "kernels/generic/functions.h"

INLINE void prefetch(const void *start, size_t bytes, bool to_write)
{
    for (size_t i = 0; i < bytes; i += CACHE_LINE) {
        if (to_write)
            __builtin_prefetch((const char *)start + i, 1);
        else
            __builtin_prefetch((const char *)start + i);
    }
}

/* Prefetches the output for writing, since another core may own those cache lines. */
INLINE void prefetch_sink(const sink *to, size_t row, size_t column, size_t count)
{
    if (to->values)
        prefetch(to->values + row * to->width + column, count * sizeof(float), true);
    if (to->quantized)
        prefetch(to->quantized + row * to->quantizer.stride + column * QUANTIZED_BYTES,
                 count * QUANTIZED_BYTES, true);
}

/* Returns a row's dynamic quantization scale. Partial minima and maxima hide latency. */
INLINE float row_scale(const quantizer *q, const float *x, size_t count)
{
    const float *multipliers = q->multipliers;
    floats high[GROUP] = {splat(LEAST_RANGE)}, low[GROUP] = {0};
    for (; count >= GROUP_LANES; count -= GROUP_LANES) {
        FOR_GROUP (g) {
            const floats v = load(x + g * LANES) * load(multipliers + g * LANES);
            high[g] = maximum(v, high[g]);
            low[g] = minimum(v, low[g]);
        }
        x += GROUP_LANES;
        multipliers += GROUP_LANES;
    }
    FOR_VECTORS(count, {
        const floats v = load_some(x + i, n) * load(multipliers + i);
        high[0] = maximum(v, high[0]);
        low[0] = minimum(v, low[0]);
    });
    const float below = (float)(q->zero_point < INT8_MAX ? q->zero_point : INT8_MAX);
    const floats highs = maximum(maximum(high[0], high[1]), maximum(high[2], high[3]));
    const floats lows = minimum(minimum(low[0], low[1]), minimum(low[2], low[3]));
    return max_of_lanes(maximum(highs / (float)(QUANTIZED_MAX - q->zero_point), lows / -below));
}

/* Stores a row's scale, if it has its own, and returns the inverse. */
INLINE float choose_scale(const quantizer *q, const float *x, size_t count, uint8_t *quantized)
{
    if (!q->per_row)
        return 1;
    const float scale = q->per_run ? q->run_scale : row_scale(q, x, count);
    memcpy(quantized + q->stride - sizeof scale, &scale, sizeof scale);
    return 1 / scale;
}

/* Also prefetches the floats that lie `ahead` elements further on. */
INLINE void quantize_by(const quantizer *q, float inverse, const float *x, size_t count,
                        size_t ahead, uint8_t *quantized)
{
    const float *multipliers = q->multipliers;
    const int32_t zero_point = q->zero_point;
    for (; count >= GROUP_LANES; count -= GROUP_LANES) {
        floats scaled[GROUP];
        prefetch(x + ahead, GROUP_LANES * sizeof *x, false);
        FOR_GROUP (g)
            scaled[g] = load(x + g * LANES) * load(multipliers + g * LANES) * inverse;
        store_quantized_group(quantized, scaled, zero_point);
        x += GROUP_LANES;
        multipliers += GROUP_LANES;
        quantized += GROUP_LANES * QUANTIZED_BYTES;
    }
    FOR_VECTORS(count, {
        const floats scaled = load_some(x + i, n) * load(multipliers + i) * inverse;
        store_quantized(quantized + i * QUANTIZED_BYTES, n, scaled, zero_point);
    });
}

static void quantize(const quantizer *q, const float *x, size_t count, uint8_t *quantized)
{
    quantize_by(q, choose_scale(q, x, count, quantized), x, count, 0, quantized);
}

/* Finds the scales of a few rows together, since each ends in a long chain of latencies. */
static void quantize_matrix(const quantizer *shared, const float *x, size_t rows, size_t width,
                            uint8_t *quantized)
{
    const quantizer q = *shared; /* a copy, which the stores cannot alias */
    const size_t together = rows_together(width);
    for (size_t first = 0; first < rows; first += together) {
        const size_t end = smaller(first + together, rows);
        float inverses[MOST_ROWS_TOGETHER];
        for (size_t r = first; r < end; r++)
            inverses[r - first] = choose_scale(&q, x + r * width, width, quantized + r * q.stride);
        for (size_t r = first; r < end; r++)
            quantize_by(&q, inverses[r - first], x + r * width, width, together * width,
                        quantized + r * q.stride);
    }
}

/* The sum of x - centre, or of its squares. Several partial sums hide the latency of adding. */
INLINE float centred_sum(const float *x, size_t count, float centre, bool squared)
{
    floats sums[GROUP] = {0};
    for (; count >= GROUP_LANES; count -= GROUP_LANES, x += GROUP_LANES) {
        FOR_GROUP (c) {
            const floats d = load(x + c * LANES) - centre;
            sums[c] = squared ? mul_add(d, d, sums[c]) : d + sums[c];
        }
    }
    floats sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    FOR_VECTORS(count, {
        const floats d = load_first(x + i, n, splat(centre)) - centre;
        sum = squared ? mul_add(d, d, sum) : d + sum;
    });
    return sum_of_lanes(sum);
}

static void normalize(const norm *parameters, const float *x, float *y)
{
    const norm p = *parameters;
    const float mean = p.uncentred ? 0 : centred_sum(x, p.width, 0, false) / (float)p.width;
    const float variance = centred_sum(x, p.width, mean, true) / (float)p.width;
    const float inverse = 1 / sqrtf(variance + p.epsilon);
    FOR_VECTORS(p.width, {
        const floats unit = (load_some(x + i, n) - mean) * inverse;
        store_first(y + i, n, mul_add(unit, load(p.gamma + i), load(p.beta + i)));
    });
}

/* Stores e^(x - max) in y. */
INLINE softmax_stats exponentiate(const float *x, size_t count, float *y)
{
    const floats absent = splat(-INFINITY);
    floats maxima = absent, sums = splat(0);
    FOR_VECTORS(count, maxima = maximum(load_first(x + i, n, absent), maxima));
    const float max = max_of_lanes(maxima);
    FOR_VECTORS(count, {
        const floats e = exp_negative(load_first(x + i, n, absent) - max, LEAST_NORMAL_POWER);
        store_first(y + i, n, e);
        sums += e;
    });
    return (softmax_stats){max, sum_of_lanes(sums)};
}

static void softmax(const float *x, size_t count, float *y)
{
    const float inverse = 1 / exponentiate(x, count, y).exp_sum;
    FOR_VECTORS(count, store_first(y + i, n, load_some(y + i, n) * inverse));
}

static void log_softmax(const float *x, size_t count, float *y)
{
    const softmax_stats all = exponentiate(x, count, y);
    const float logarithm = logf(all.exp_sum);
    FOR_VECTORS(count, store_first(y + i, n, load_some(x + i, n) - all.max - logarithm));
}

enum { COLOURS = 3 };

/* Makes an image's three planes into pixels. Constant counts let the compiler vectorize. */
INLINE void interleave_colours(const float *restrict x, size_t area, size_t count,
                               float *restrict y)
{
    for (size_t i = 0; i < count; i++)
        UNROLL (colour, COLOURS)
            y[i * COLOURS + colour] = x[colour * area + i];
}

static void transpose_matrix(const float *x, size_t x_stride, size_t rows, size_t columns, float *y,
                             size_t y_stride)
{
    if (rows == COLOURS && y_stride == COLOURS) {
        FOR_VECTORS(columns, interleave_colours(x + i, x_stride, n, y + i * COLOURS));
        return;
    }
    for (size_t r = 0; r < rows; r += LANES) {
        for (size_t c = 0; c < columns; c += LANES) {
            const size_t high = smaller(rows - r, LANES), wide = smaller(columns - c, LANES);
            floats square[LANES];
            UNROLL (i, LANES)
                square[i] = load_some(x + (r + smaller(i, high - 1)) * x_stride + c, wide);
            transpose(square);
            UNROLL (i, LANES)
                if (i < wide)
                    store_first(y + (c + i) * y_stride + r, high, square[i]);
        }
    }
}

static interval range_of(const float *x, size_t count)
{
    floats lows = splat(0), highs = splat(0);
    FOR_VECTORS(count, {
        lows = minimum(load_some(x + i, n), lows);
        highs = maximum(load_some(x + i, n), highs);
    });
    return (interval){-max_of_lanes(-lows), max_of_lanes(highs)};
}

#endif
