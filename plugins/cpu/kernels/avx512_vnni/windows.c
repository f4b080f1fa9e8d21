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

#include "kernels/generic/window_set.h"
