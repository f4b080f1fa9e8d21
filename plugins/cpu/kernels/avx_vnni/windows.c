#include "kernels/avx_vnni/isa.h"

#include "kernels/avx2/products.h"
#include "kernels/avx2/vector.h"

INLINE ints add_lane_products(ints sums, ints a, ints b)
{
    return add_products(TILE_BYTES, sums, a, b);
}

INLINE ints load_quantized(const char *from)
{
    return (ints)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)from));
}

INLINE ints load_quantized_pairs(const char *from)
{
    const ints order = {0x05040100, 0x07060302, 0x0D0C0908, 0x0F0E0B0A,
                        0x05040100, 0x07060302, 0x0D0C0908, 0x0F0E0B0A};
    const __m256i widened = _mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)from));
    return (ints)_mm256_shuffle_epi8(widened, (__m256i)order);
}

#include "kernels/generic/window_set.h"
