/* Arithmetic for inner loops, where fmaxf, fminf and rintf would be calls that block vectorising.
 */
#ifndef QRT_QUANT_NUMERIC_H
#define QRT_QUANT_NUMERIC_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* Activations are 0 to 255. Weights are -127 to 127: with no -128, kernels may negate them. */
enum { ACTIVATION_MAX = 255, WEIGHT_MAX = 127 };

static inline float larger(float a, float b)
{
    return a > b ? a : b;
}

static inline float smaller(float a, float b)
{
    return a < b ? a : b;
}

static inline float greatest_magnitude(const float *numbers, size_t count)
{
    float greatest = 0;
    for (size_t i = 0; i < count; i++)
        greatest = larger(greatest, fabsf(numbers[i]));
    return greatest;
}

static inline bool all_finite(const float *numbers, size_t count)
{
    int finite = 1;
    for (size_t i = 0; i < count; i++)
        finite &= fabsf(numbers[i]) <= FLT_MAX;
    return finite;
}

typedef struct interval {
    float low, high;
} interval;

static inline interval interval_join(interval a, interval b)
{
    return (interval){smaller(a.low, b.low), larger(a.high, b.high)};
}

/* The least and the greatest, kept in several lanes so that the loop vectorises. */
static inline interval interval_of(const float *numbers, size_t count)
{
    enum { LANES = 16 };
    float low[LANES], high[LANES];
    for (size_t lane = 0; lane < LANES; lane++) {
        low[lane] = INFINITY;
        high[lane] = -INFINITY;
    }
    for (; count >= LANES; count -= LANES, numbers += LANES) {
#pragma GCC unroll 1
        for (size_t lane = 0; lane < LANES; lane++) {
            low[lane] = smaller(low[lane], numbers[lane]);
            high[lane] = larger(high[lane], numbers[lane]);
        }
    }
    interval all = {INFINITY, -INFINITY};
    for (size_t lane = 0; lane < LANES; lane++)
        all = interval_join(all, (interval){low[lane], high[lane]});
    for (size_t i = 0; i < count; i++)
        all = interval_join(all, (interval){numbers[i], numbers[i]});
    return all;
}

/* Rounds half to even, for magnitudes below 2^22: the sum has no bits left for a fraction. */
static inline float nearest_integer(float x)
{
    const float shift = 0x1.8p23F;
    float shifted = x + shift;
    return shifted - shift;
}

#endif
