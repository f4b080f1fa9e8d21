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

#include "kernels/generic/window_set.h"
