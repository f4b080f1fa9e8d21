/* The functions of portable/vector.h, in NEON. */
#ifndef QRT_CPU_NEON_DOT_VECTOR_H
#define QRT_CPU_NEON_DOT_VECTOR_H

#define FAST_INT16 false

#define FUSED_MUL_ADD true

INLINE floats mul_add(floats a, floats b, floats c)
{
    return vfmaq_f32(c, a, b);
}

/* Neither FMAX nor FMAXNM returns `b` whenever either operand is NaN, as callers require. */
INLINE floats maximum(floats a, floats b)
{
    return vbslq_f32(vcgtq_f32(a, b), a, b);
}

INLINE floats minimum(floats a, floats b)
{
    return vbslq_f32(vcltq_f32(a, b), a, b);
}

INLINE floats square_root(floats v)
{
    return vsqrtq_f32(v);
}

/* The conversion alone would turn NaN into 0. */
INLINE ints round_to_ints(floats v)
{
    return vcvtnq_s32_f32(maximum(v, splat(-0x1p22F)));
}

INLINE floats fraction_of(floats t)
{
    return t - vrndmq_f32(t);
}

INLINE floats times_whole_power(floats x, floats t)
{
    return (floats)((bits)x + ((bits)vcvtmq_s32_f32(t) << MANTISSA_BITS));
}

INLINE ints maximum_ints(ints a, ints b)
{
    return vmaxq_s32(a, b);
}

INLINE float sum_of_lanes(floats v)
{
    return vaddvq_f32(v);
}

INLINE float max_of_lanes(floats v)
{
    v = maximum(v, vextq_f32(v, v, 2));
    return maximum(v, vrev64q_f32(v))[0];
}

INLINE floats load_first(const float *from, size_t count, floats rest)
{
    if (count == LANES)
        return load(from);
    UNROLL (i, LANES - 1)
        if (i < count)
            memcpy((float *)&rest + i, from + i, sizeof *from);
    return rest;
}

INLINE void store_first(float *to, size_t count, floats v)
{
    if (count == LANES)
        store(to, v);
    else
        memcpy(to, &v, count * sizeof *to);
}

INLINE void store_integers(uint8_t *to, size_t count, ints v)
{
    const uint16x4_t narrowed = vqmovun_s32(v);
    const uint8x8_t quantized = vmovn_u16(vcombine_u16(narrowed, narrowed));
    memcpy(to, &quantized, count);
}

INLINE void store_integer_group(uint8_t *to, const ints v[GROUP], int32_t zero_point)
{
    int16x8_t halves[2];
    UNROLL (i, 2)
        halves[i] = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(v[2 * i]), v[2 * i + 1]),
                               vdupq_n_s16((int16_t)zero_point));
    vst1q_u8(to, vqmovun_high_s16(vqmovun_s16(halves[0]), halves[1]));
}

INLINE ints pack_int16(ints first, ints second)
{
    return (ints)vuzp1q_s16((int16x8_t)first, (int16x8_t)second);
}

INLINE void transpose(floats rows[LANES])
{
    const float32x4x2_t even = vzipq_f32(rows[0], rows[2]), odd = vzipq_f32(rows[1], rows[3]);
    UNROLL (i, 2) {
        rows[2 * i] = vzip1q_f32(even.val[i], odd.val[i]);
        rows[2 * i + 1] = vzip2q_f32(even.val[i], odd.val[i]);
    }
}

#endif
