#include "kernels/avx2/products.h"

#include "kernels/avx2/vector.h"

INLINE ints repeat_codes(const char *from)
{
    return (ints)_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)from));
}

INLINE ints by_channel(ints sums)
{
    const ints lanes = {0, 4, 1, 5, 2, 6, 3, 7};
    return (ints)_mm256_permutevar8x32_epi32((__m256i)sums, (__m256i)lanes);
}

INLINE ints load_codes(const char *from)
{
    return (ints)_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)from));
}

#include "kernels/generic/window_set.h"
