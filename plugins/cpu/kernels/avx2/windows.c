#include "kernels/avx2/isa.h"

#include "kernels/avx2/products.h"
#include "kernels/avx2/vector.h"

INLINE ints add_lane_products(ints sums, ints a, ints b)
{
    return add_products(TILE_BYTES, sums, a, b);
}

INLINE ints load_quantized(const char *from)
{
    return (ints)_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)from));
}

#include "kernels/generic/window_set.h"
