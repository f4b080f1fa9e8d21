/* Vectors of LANES elements, on which the compiler supplies the arithmetic operators.
 * Define LANES first. */
#ifndef QRT_CPU_LANES_H
#define QRT_CPU_LANES_H

#include <stdint.h>
#include <string.h>

/* Forced inlining and unrolling specialize the generic code for its constant arguments. They are
 * off under sanitizers and SIMDe, where the many copies would take minutes to compile. */
#if defined(QRT_SANITIZED) || defined(QRT_EMULATE_X86)
#define INLINE static inline
#define UNROLLED
#elif defined(__clang__)
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#endif

/* GROUP vectors are processed together, to hide instruction latency. */
enum { GROUP = 4, GROUP_LANES = GROUP * LANES };

/* Loops whose counts are constants once inlined, so that arrays of vectors stay in registers. */
#define UNROLL(i, count) UNROLLED for (size_t i = 0; (i) < (count); (i)++)
#define FOR_GROUP(g) UNROLL (g, GROUP)

enum { PANEL_COLUMNS = PANEL_VECTORS * LANES };

/* Runs the statement for each vector of `count` elements, with `i` at its first element and `n` of
 * its lanes in use. The whole vectors get a loop of their own, in which `n` is a constant. */
#define FOR_VECTORS(count, ...)                                                                    \
    do {                                                                                           \
        size_t i = 0;                                                                              \
        for (const size_t n = LANES; i + n <= (count); i += n)                                     \
            __VA_ARGS__;                                                                           \
        const size_t n = (count) % LANES;                                                          \
        if (n)                                                                                     \
            __VA_ARGS__;                                                                           \
    } while (0)

enum { MANTISSA_BITS = 23 };

typedef float floats __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t ints __attribute__((vector_size(LANES * sizeof(int32_t))));
typedef uint32_t bits __attribute__((vector_size(LANES * sizeof(uint32_t))));

INLINE floats load(const void *from)
{
    floats v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE ints load_ints(const void *from)
{
    ints v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE void store(void *to, floats v)
{
    memcpy(to, &v, sizeof v);
}

INLINE void store_ints(void *to, ints v)
{
    memcpy(to, &v, sizeof v);
}

INLINE floats splat(float x)
{
    return x - (floats){0};
}

/* For an operand whose stride is 1, or 0 to repeat one element: where to load its vectors. */
INLINE const float *whole_vector(const float *x, size_t stride, float spare[LANES])
{
    if (stride)
        return x;
    store(spare, splat(*x));
    return spare;
}

INLINE floats to_floats(ints v)
{
    return __builtin_convertvector(v, floats);
}

INLINE floats absolute(floats v)
{
    return (floats)((ints)v & INT32_MAX);
}

/* `mask` is the result of a comparison. */
INLINE floats choose(ints mask, floats if_set, floats if_clear)
{
    return (floats)((mask & (ints)if_set) | (~mask & (ints)if_clear));
}

#endif
