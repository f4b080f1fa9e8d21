#include "kernels/avx512_vnni/isa.h"
#include "kernels/x86.h"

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

INLINE floats add_float_products(floats sums, floats a, floats b)
{
    return (floats)_mm512_fmadd_ps((__m512)a, (__m512)b, (__m512)sums);
}

#include "kernels/generic/tile_loops.h"
