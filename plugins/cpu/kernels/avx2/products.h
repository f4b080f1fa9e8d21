/* vpmaddubsw would multiply twice as many bytes at once, but it saturates. Codes are therefore
 * written as int16 by their producers, weights are widened as they are loaded, and vpmaddwd does
 * the rest exactly. */
#ifndef QRT_CPU_AVX2_PRODUCTS_H
#define QRT_CPU_AVX2_PRODUCTS_H

#include "kernels/avx2/isa.h"
#include "kernels/x86.h"

INLINE ints load_weights(const char *b)
{
    return (ints)_mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)b));
}

INLINE ints load_bytes(const char *b)
{
    return (ints)_mm256_cvtepi8_epi32(_mm_loadl_epi64((const void *)b));
}

INLINE ints add_products(tile_kind kind, ints sums, ints a, ints b)
{
    (void)kind;
    return sums + (ints)_mm256_madd_epi16((__m256i)a, (__m256i)b);
}

INLINE floats add_float_products(floats sums, floats a, floats b)
{
    return (floats)_mm256_fmadd_ps((__m256)a, (__m256)b, (__m256)sums);
}

#endif
