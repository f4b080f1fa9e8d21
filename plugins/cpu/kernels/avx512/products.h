/* The multiplications of avx2/products.h, for AVX-512 with and without VNNI. */
#ifndef QRT_CPU_AVX512_PRODUCTS_H
#define QRT_CPU_AVX512_PRODUCTS_H

#include "kernels/x86.h"

#if QUANTIZED_BYTES == 1 /* VNNI */
INLINE ints load_weights(const char *b)
{
    return load_ints(b);
}

INLINE ints add_products(tile_kind kind, ints sums, ints a, ints b)
{
    if (kind == TILE_BYTES)
        return (ints)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)a, (__m512i)b);
    return (ints)_mm512_dpwssd_epi32((__m512i)sums, (__m512i)a, (__m512i)b);
}
#else
INLINE ints load_weights(const char *b)
{
    return (ints)_mm512_cvtepi8_epi16(_mm256_loadu_si256((const void *)b));
}

INLINE ints add_products(tile_kind kind, ints sums, ints a, ints b)
{
    (void)kind;
    return sums + (ints)_mm512_madd_epi16((__m512i)a, (__m512i)b);
}
#endif

INLINE ints load_bytes(const char *b)
{
#ifdef QRT_EMULATE_X86 /* SIMDe lacks the instruction */
    typedef int8_t narrow __attribute__((vector_size(LANES), aligned(1)));
    return __builtin_convertvector(*(const narrow *)b, ints);
#else
    return (ints)_mm512_cvtepi8_epi32(_mm_loadu_si128((const void *)b));
#endif
}

INLINE floats add_float_products(floats sums, floats a, floats b)
{
    return (floats)_mm512_fmadd_ps((__m512)a, (__m512)b, (__m512)sums);
}

#endif
