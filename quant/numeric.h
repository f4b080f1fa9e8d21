/* Arithmetic for inner loops, where fmaxf, fminf and rintf would be calls that block vectorising.
 */
#ifndef QRT_QUANT_NUMERIC_H
#define QRT_QUANT_NUMERIC_H

#include <math.h>
#include <stddef.h>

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

/* Rounds half to even, for magnitudes below 2^22: the sum has no bits left for a fraction. */
static inline float nearest_integer(float x)
{
    const float shift = 0x1.8p23F;
    float shifted = x + shift;
    return shifted - shift;
}

#endif
