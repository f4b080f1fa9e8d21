/* Arithmetic for inner loops, where calls to fmaxf, fminf and rintf would block vectorising. */
#ifndef QRT_QUANT_NUMERIC_H
#define QRT_QUANT_NUMERIC_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Activations are 0 to 255. Weights are -127 to 127: with no -128, kernels may negate them. */
enum { ACTIVATION_MAX = 255, WEIGHT_MAX = 127 };

/* The variance of the error of rounding to an integer. */
#define ROUNDING_VARIANCE (1.0 / 12)

/* The smallest scale, which an all-zero activation gets. */
#define MIN_STEP 1e-12F

/* The limit on a weight, a pre-scale and its inverse, so that their products fit in a float. */
#define GREATEST_FACTOR 1e12F

static inline float larger(float a, float b)
{
    return a > b ? a : b;
}

static inline float smaller(float a, float b)
{
    return a < b ? a : b;
}

static inline float clamp(float x, float low, float high)
{
    return smaller(larger(x, low), high);
}

/* False for NaN. */
static inline bool all_within(const float *numbers, size_t count, float bound)
{
    int within = 1;
    for (size_t i = 0; i < count; i++)
        within &= fabsf(numbers[i]) <= bound;
    return within;
}

static inline bool all_finite(const float *numbers, size_t count)
{
    return all_within(numbers, count, FLT_MAX);
}

typedef struct interval {
    float low, high;
} interval;

static inline interval interval_join(interval a, interval b)
{
    return (interval){smaller(a.low, b.low), larger(a.high, b.high)};
}

static inline float interval_magnitude(interval i)
{
    return larger(larger(i.high, -i.low), 0);
}

/* Reductions keep this many partial results, so that they vectorise in a fixed order. */
enum { REDUCTION_LANES = 16 };

static inline interval interval_of(const float *numbers, size_t count)
{
    float low[REDUCTION_LANES], high[REDUCTION_LANES];
    for (size_t lane = 0; lane < REDUCTION_LANES; lane++) {
        low[lane] = INFINITY;
        high[lane] = -INFINITY;
    }
    for (; count >= REDUCTION_LANES; count -= REDUCTION_LANES, numbers += REDUCTION_LANES) {
#pragma GCC unroll 1
        for (size_t lane = 0; lane < REDUCTION_LANES; lane++) {
            low[lane] = smaller(low[lane], numbers[lane]);
            high[lane] = larger(high[lane], numbers[lane]);
        }
    }
    interval all = {INFINITY, -INFINITY};
    for (size_t lane = 0; lane < REDUCTION_LANES; lane++)
        all = interval_join(all, (interval){low[lane], high[lane]});
    for (size_t i = 0; i < count; i++)
        all = interval_join(all, (interval){numbers[i], numbers[i]});
    return all;
}

static inline float greatest_magnitude(const float *numbers, size_t count)
{
    return interval_magnitude(interval_of(numbers, count));
}

/* The sum of (a[i] * b[i])^2, in doubles, which hold the square of any product of floats. */
static inline double squared_products(const float *a, const float *b, size_t count)
{
    double sums[REDUCTION_LANES] = {0};
    size_t i = 0;
    for (; i + REDUCTION_LANES <= count; i += REDUCTION_LANES) {
#pragma GCC unroll 1
        for (size_t lane = 0; lane < REDUCTION_LANES; lane++) {
            const double product = (double)a[i + lane] * b[i + lane];
            sums[lane] += product * product;
        }
    }
    double sum = 0;
    for (; i < count; i++)
        sum += ((double)a[i] * b[i]) * ((double)a[i] * b[i]);
    for (size_t lane = 0; lane < REDUCTION_LANES; lane++)
        sum += sums[lane];
    return sum;
}

/* The index'th number of the SplitMix64 generator. */
static inline uint64_t random_number(uint64_t index)
{
    uint64_t bits = index * 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

/* Rounds half to even, for magnitudes below 2^22: the sum has no bits left for a fraction. */
static inline float nearest_integer(float x)
{
    const float shift = 0x1.8p23F;
    float shifted = x + shift;
    return shifted - shift;
}

/* The error of rounding `x`. Beyond 2^22, where `x` would saturate, it is small but not exact. */
static inline float rounding_error(float x)
{
    return nearest_integer(x) - x;
}

#endif
