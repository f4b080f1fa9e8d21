#include "kernels/portable/products.h"

#include "kernels/portable/vector.h"

INLINE ints add_lane_products(ints sums, ints a, ints b)
{
    return add_products(TILE_BYTES, sums, a, b);
}

INLINE ints load_quantized(const char *from)
{
    uint16_t quantized[LANES];
    memcpy(quantized, from, sizeof quantized);
    return (ints){quantized[0], quantized[1], quantized[2], quantized[3]};
}

#include "kernels/generic/window_set.h"
