/* The denominator of a softmax over a long row, in parts that any thread may make in any order. */
#ifndef QRT_CPU_SUMMARIES_H
#define QRT_CPU_SUMMARIES_H

#include "kernels/generic/rows.h"

#include <float.h>

/* The greatest leaves a NaN out, and the mass passes it on. */
INLINE summary summarize_row(const float *x, size_t count)
{
    const floats absent = splat(-INFINITY);
    floats tops = splat(-FLT_MAX), masses = splat(0);
    FOR_VECTORS(count, tops = maximum(load_first(x + i, n, absent), tops));
    const float top = max_of_lanes(tops);
    FOR_VECTORS(count, masses += decay(load_first(x + i, n, absent) - top, LEAST_WEIGHT_POWER));
    return (summary){top, sum_of_lanes(masses)};
}

static void summarize(const float *x, size_t x_stride, size_t rows, size_t count, summary *to,
                      size_t to_stride)
{
    for (size_t r = 0; r < rows; r++, x += x_stride, to += to_stride)
        *to = count == STRIP_COLUMNS ? summarize_row(x, STRIP_COLUMNS) : summarize_row(x, count);
}

static summary merge_summaries(const summary *parts, size_t count)
{
    enum { CHUNK = 256 };
    summary whole = {-FLT_MAX, 0};
    for (size_t first = 0; first < count; first += CHUNK) {
        const size_t length = smaller(count - first, CHUNK);
        float tops[CHUNK], masses[CHUNK];
        for (size_t j = 0; j < length; j++) {
            tops[j] = parts[first + j].top;
            masses[j] = parts[first + j].mass;
        }
        const floats absent = splat(-FLT_MAX);
        floats greatest = splat(whole.top), sums = splat(0);
        FOR_VECTORS(length, greatest = maximum(load_first(tops + i, n, absent), greatest));
        const float top = max_of_lanes(greatest);
        FOR_VECTORS(length, {
            const floats share = decay(load_first(tops + i, n, absent) - top, LEAST_WEIGHT_POWER);
            sums = mul_add(share, load_some(masses + i, n), sums);
        });
        whole = (summary){top, whole.mass * expf(whole.top - top) + sum_of_lanes(sums)};
    }
    return whole;
}

#endif
