#include "kernels/avx512_vnni/products.h"

#include "kernels/avx512_vnni/vector.h"

INLINE ints repeat_codes(const char *from)
{
    return (ints)_mm512_broadcast_i32x4(_mm_loadu_si128((const void *)from));
}

INLINE ints by_channel(ints sums)
{
    const ints lanes = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    return (ints)_mm512_permutexvar_epi32((__m512i)lanes, (__m512i)sums);
}

INLINE ints load_codes(const char *from)
{
    return (ints)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)from));
}

#include "kernels/generic/window_set.h"
