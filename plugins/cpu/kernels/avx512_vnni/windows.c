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

#define HAS_STACK_GROUPS

/* The unpacking works within each quarter of a vector, so the rows' lanes are dealt out first. */
INLINE void load_stack_group(const char *const *rows, size_t height, ints to[GROUP])
{
    const ints order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    __m512i dealt[STEP_BYTES] = {0};
    UNROLL (r, height)
        dealt[r] = _mm512_permutexvar_epi32((__m512i)order, (__m512i)load_ints(rows[r]));
    UNROLL (half, 2) {
        __m512i pairs[2];
        UNROLL (i, 2)
            pairs[i] = half ? _mm512_unpackhi_epi8(dealt[2 * i], dealt[2 * i + 1])
                            : _mm512_unpacklo_epi8(dealt[2 * i], dealt[2 * i + 1]);
        to[2 * half] = (ints)_mm512_unpacklo_epi16(pairs[0], pairs[1]);
        to[2 * half + 1] = (ints)_mm512_unpackhi_epi16(pairs[0], pairs[1]);
    }
}

#include "kernels/generic/window_set.h"
