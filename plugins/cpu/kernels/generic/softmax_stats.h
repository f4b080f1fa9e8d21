/* Softmax statistics of a long row, in parts that any thread may compute in any order. */
#ifndef QRT_CPU_SOFTMAX_STATS_H
#define QRT_CPU_SOFTMAX_STATS_H

#include "kernels/generic/rows.h"

#include <float.h>

/* A NaN in the row is ignored by the maximum, but makes the sum NaN. */
INLINE softmax_stats row_stats(const float *x, size_t count)
{
    const floats absent = splat(-INFINITY);
    floats maxima = splat(-FLT_MAX), exp_sums = splat(0);
    FOR_VECTORS(count, maxima = maximum(load_first(x + i, n, absent), maxima));
    const float max = max_of_lanes(maxima);
    FOR_VECTORS(count,
                exp_sums += exp_negative(load_first(x + i, n, absent) - max, LEAST_WEIGHT_POWER));
    return (softmax_stats){max, sum_of_lanes(exp_sums)};
}

static void compute_stats(const float *x, size_t x_stride, size_t rows, size_t count,
                          softmax_stats *to, size_t to_stride)
{
    for (size_t r = 0; r < rows; r++, x += x_stride, to += to_stride)
        *to = count == STRIP_COLUMNS ? row_stats(x, STRIP_COLUMNS) : row_stats(x, count);
}

static softmax_stats merge_stats(const softmax_stats *parts, size_t count)
{
    enum { CHUNK = 256 };
    softmax_stats whole = {-FLT_MAX, 0};
    for (size_t first = 0; first < count; first += CHUNK) {
        const size_t length = smaller(count - first, CHUNK);
        float maxima[CHUNK], exp_sums[CHUNK];
        for (size_t j = 0; j < length; j++) {
            maxima[j] = parts[first + j].max;
            exp_sums[j] = parts[first + j].exp_sum;
        }
        const floats absent = splat(-FLT_MAX);
        floats greatest = splat(whole.max), sums = splat(0);
        FOR_VECTORS(length, greatest = maximum(load_first(maxima + i, n, absent), greatest));
        const float max = max_of_lanes(greatest);
        FOR_VECTORS(length, {
            const floats share =
                exp_negative(load_first(maxima + i, n, absent) - max, LEAST_WEIGHT_POWER);
            sums = mul_add(share, load_some(exp_sums + i, n), sums);
        });
        whole = (softmax_stats){max, whole.exp_sum * expf(whole.max - max) + sum_of_lanes(sums)};
    }
    return whole;
}

#endif
