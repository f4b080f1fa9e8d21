#include "kernels/portable/products.h"

#include "kernels/portable/vector.h"

INLINE ints add_lane_products(ints sums, ints a, ints b)
{
    return add_products(TILE_BYTES, sums, a, b);
}

INLINE ints load_codes(const char *from)
{
    uint16_t codes[LANES];
    memcpy(codes, from, sizeof codes);
    return (ints){codes[0], codes[1], codes[2], codes[3]};
}

#include "kernels/generic/window_set.h"
