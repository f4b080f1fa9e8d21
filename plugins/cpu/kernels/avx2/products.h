/* The multiplications that tile_steps.h describes, for AVX2 and AVX-VNNI. Include an isa.h first.
 *
 * Without VNNI, vpmaddubsw could multiply bytes, but it saturates. So quantized activations are
 * stored as int16, weights are widened as they are loaded, and vpmaddwd multiplies exactly. */
#ifndef QRT_CPU_AVX2_PRODUCTS_H
#define QRT_CPU_AVX2_PRODUCTS_H

#include "kernels/x86.h"

#if QUANTIZED_BYTES == 1 /* VNNI */
INLINE ints load_weights(const char *b)
{
    return load_ints(b);
}

INLINE ints add_products(tile_kind kind, ints sums, ints a, ints b)
{
    if (kind == TILE_BYTES)
        return (ints)_mm256_dpbusd_epi32((__m256i)sums, (__m256i)a, (__m256i)b);
    return (ints)_mm256_dpwssd_epi32((__m256i)sums, (__m256i)a, (__m256i)b);
}
#else
INLINE ints load_weights(const char *b)
{
    return (ints)_mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)b));
}

INLINE ints add_products(tile_kind kind, ints sums, ints a, ints b)
{
    (void)kind;
    return sums + (ints)_mm256_madd_epi16((__m256i)a, (__m256i)b);
}
#endif

INLINE ints load_bytes(const char *b)
{
    return (ints)_mm256_cvtepi8_epi32(_mm_loadl_epi64((const void *)b));
}

INLINE floats add_float_products(floats sums, floats a, floats b)
{
    return (floats)_mm256_fmadd_ps((__m256)a, (__m256)b, (__m256)sums);
}

#endif
