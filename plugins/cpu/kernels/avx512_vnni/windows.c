#include "kernels/avx512_vnni/isa.h"

#include "kernels/avx512/products.h"
#include "kernels/avx512/vector.h"

INLINE ints add_lane_products(ints sums, ints a, ints b)
{
    return add_products(TILE_BYTES, sums, a, b);
}

INLINE ints load_quantized(const char *from)
{
    return (ints)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)from));
}

INLINE ints load_quantized_pairs(const char *from)
{
    const __m512i order = _mm512_set4_epi32(0x0F0E0B0A, 0x0D0C0908, 0x07060302, 0x05040100);
    const __m512i widened = _mm512_cvtepu8_epi16(_mm256_loadu_si256((const void *)from));
    return (ints)_mm512_shuffle_epi8(widened, order);
}

#include "kernels/generic/window_set.h"
