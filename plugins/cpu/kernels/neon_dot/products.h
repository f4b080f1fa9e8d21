/* The multiplications that tile_steps.h describes. SDOT takes signed bytes on both sides, so the
 * top bit of each activation is flipped, which subtracts QUANTIZED_OFFSET. */
#ifndef QRT_CPU_NEON_DOT_PRODUCTS_H
#define QRT_CPU_NEON_DOT_PRODUCTS_H

#include "kernels/neon_dot/isa.h"

INLINE ints load_weights(const char *b)
{
    return load_ints(b);
}

/* Four bytes, in both halves of a short vector. */
INLINE uint8x8_t load_four(const char *from)
{
    uint32_t four;
    memcpy(&four, from, sizeof four);
    return (uint8x8_t)vdup_n_u32(four);
}

INLINE ints load_bytes(const char *b)
{
    return vmovl_s16(vget_low_s16(vmovl_s8((int8x8_t)load_four(b))));
}

INLINE ints add_products(tile_kind kind, ints sums, ints a, ints b)
{
    /* Every lane of `a` holds the same k-step. Using lane 0 saves the broadcast instruction. */
    const uint8x8_t quantized = (uint8x8_t)(int32x2_t){a[0]};
    if (kind == TILE_BYTES)
        return vdotq_lane_s32(sums, (int8x16_t)b, (int8x8_t)(quantized ^ QUANTIZED_OFFSET), 0);
    const int16x8_t x = (int16x8_t)a, y = (int16x8_t)b;
    return sums + vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
}

INLINE floats add_float_products(floats sums, floats a, floats b)
{
    return vfmaq_f32(sums, a, b);
}

#endif
