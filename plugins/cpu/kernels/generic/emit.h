/* Writes vectors of results to a sink: as FP32, quantized, or both. */
#ifndef QRT_CPU_EMIT_H
#define QRT_CPU_EMIT_H

INLINE floats load_some(const float *from, size_t count)
{
    return load_first(from, count, splat(0));
}

/* Rounds values already divided by the scale, capped so that adding the zero point stays <= 255. */
INLINE ints round_scaled(floats scaled, int32_t zero_point)
{
    return round_to_ints(minimum(splat((float)(QUANTIZED_MAX - zero_point)), scaled));
}

INLINE void store_quantized(uint8_t *quantized, size_t count, floats scaled, int32_t zero_point)
{
    store_integers(quantized, count, round_scaled(scaled, zero_point) + zero_point);
}

INLINE void store_quantized_group(uint8_t *quantized, const floats scaled[GROUP],
                                  int32_t zero_point)
{
    ints rounded[GROUP];
    FOR_GROUP (g)
        rounded[g] = round_scaled(scaled[g], zero_point);
    store_integer_group(quantized, rounded, zero_point);
}

INLINE void emit(const sink *to, size_t row, size_t column, size_t count, floats v)
{
    const quantizer *q = &to->quantizer;
    if (to->values)
        store_first(to->values + row * to->width + column, count, v);
    if (to->quantized)
        store_quantized(to->quantized + row * q->stride + column * QUANTIZED_BYTES, count,
                        v * load(q->multipliers + column), q->zero_point);
}

#endif
