#include "kernels/avx_vnni/products.h"

#include "kernels/avx2/vector.h"

INLINE ints repeat_codes(const char *from)
{
    return (ints)_mm256_broadcastq_epi64(_mm_loadl_epi64((const void *)from));
}

INLINE ints by_channel(ints sums)
{
    const ints lanes = {0, 2, 4, 6, 1, 3, 5, 7};
    return (ints)_mm256_permutevar8x32_epi32((__m256i)sums, (__m256i)lanes);
}

INLINE ints load_codes(const char *from)
{
    return (ints)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)from));
}

#include "kernels/generic/window_set.h"
