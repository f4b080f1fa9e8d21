#include "kernels/neon_dot/products.h"

#include "kernels/neon_dot/vector.h"

INLINE ints add_lane_products(ints sums, ints a, ints b)
{
    return vdotq_s32(sums, (int8x16_t)b, (int8x16_t)((uint8x16_t)a ^ QUANTIZED_OFFSET));
}

INLINE ints load_quantized(const char *from)
{
    return (ints)vmovl_u16(vget_low_u16(vmovl_u8(load_four(from))));
}

#include "kernels/generic/window_set.h"
