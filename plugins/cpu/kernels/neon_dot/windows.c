#include "kernels/neon_dot/products.h"

#include "kernels/neon_dot/vector.h"

INLINE ints repeat_codes(const char *from)
{
    return (ints)vdupq_lane_u32((uint32x2_t)load_four(from), 0);
}

/* A vector's codes make one step, so its lanes are in order. */
INLINE ints by_channel(ints sums)
{
    return sums;
}

INLINE ints load_codes(const char *from)
{
    return (ints)vmovl_u16(vget_low_u16(vmovl_u8(load_four(from))));
}

#include "kernels/generic/window_set.h"
