/* The functions of portable/vector.h, in AVX2. */
#ifndef QRT_CPU_AVX2_VECTOR_H
#define QRT_CPU_AVX2_VECTOR_H

#include <immintrin.h>

#define FAST_INT16 true

#define FUSED_MUL_ADD true

INLINE floats mul_add(floats a, floats b, floats c)
{
    return _mm256_fmadd_ps(a, b, c);
}

INLINE floats maximum(floats a, floats b)
{
    return _mm256_max_ps(a, b);
}

INLINE floats minimum(floats a, floats b)
{
    return _mm256_min_ps(a, b);
}

INLINE floats square_root(floats v)
{
    return _mm256_sqrt_ps(v);
}

INLINE ints round_to_ints(floats v)
{
    return (ints)_mm256_cvtps_epi32(v);
}

INLINE floats fraction_of(floats t)
{
    return t - _mm256_floor_ps(t);
}

INLINE floats times_whole_power(floats x, floats t)
{
    return (floats)((bits)x + ((bits)round_to_ints(_mm256_floor_ps(t)) << MANTISSA_BITS));
}

INLINE ints maximum_ints(ints a, ints b)
{
    return (ints)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

INLINE float sum_of_lanes(floats v)
{
    v += _mm256_permute2f128_ps(v, v, 1);
    v += _mm256_permute_ps(v, _MM_SHUFFLE(1, 0, 3, 2));
    return v[0] + v[1];
}

INLINE float max_of_lanes(floats v)
{
    v = maximum(v, _mm256_permute2f128_ps(v, v, 1));
    v = maximum(v, _mm256_permute_ps(v, _MM_SHUFFLE(1, 0, 3, 2)));
    return maximum(v, _mm256_movehdup_ps(v))[0];
}

INLINE ints first_lanes(size_t count)
{
    return (ints){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count;
}

INLINE floats load_first(const float *from, size_t count, floats rest)
{
    if (count == LANES)
        return load(from);
    const ints mask = first_lanes(count);
    return choose(mask, _mm256_maskload_ps(from, (__m256i)mask), rest);
}

INLINE void store_first(float *to, size_t count, floats v)
{
    if (count == LANES)
        store(to, v);
    else
        _mm256_maskstore_ps(to, (__m256i)first_lanes(count), v);
}

INLINE void store_integers(uint8_t *to, size_t count, ints v)
{
    __m128i quantized = _mm_packus_epi32(_mm256_castsi256_si128((__m256i)v),
                                         _mm256_extracti128_si256((__m256i)v, 1));
    if (QUANTIZED_BYTES == 1)
        quantized = _mm_packus_epi16(quantized, quantized);
    memcpy(to, &quantized, count * QUANTIZED_BYTES);
}

INLINE void store_integer_group(uint8_t *to, const ints v[GROUP], int32_t zero_point)
{
    const __m256i zero = _mm256_set1_epi16((int16_t)zero_point);
    __m256i halves[2];
    UNROLL (i, 2) {
        halves[i] =
            _mm256_add_epi16(_mm256_packs_epi32((__m256i)v[2 * i], (__m256i)v[2 * i + 1]), zero);
        if (QUANTIZED_BYTES == 2)
            store_ints(to + i * sizeof(ints),
                       (ints)_mm256_permute4x64_epi64(_mm256_max_epi16(halves[i], (__m256i){0}),
                                                      _MM_SHUFFLE(3, 1, 2, 0)));
    }
    const ints order = {0, 4, 1, 5, 2, 6, 3, 7};
    if (QUANTIZED_BYTES == 1)
        store_ints(to, (ints)_mm256_permutevar8x32_epi32(_mm256_packus_epi16(halves[0], halves[1]),
                                                         (__m256i)order));
}

INLINE ints pack_int16(ints first, ints second)
{
    const __m256i halves = _mm256_packs_epi32((__m256i)first, (__m256i)second);
    return (ints)_mm256_permute4x64_epi64(halves, _MM_SHUFFLE(3, 1, 2, 0));
}

/* Transposes the 4 x 4 blocks in each half of four rows. */
INLINE void transpose_halves(floats rows[4])
{
    const floats a = _mm256_unpacklo_ps(rows[0], rows[2]), b = _mm256_unpacklo_ps(rows[1], rows[3]);
    const floats c = _mm256_unpackhi_ps(rows[0], rows[2]), d = _mm256_unpackhi_ps(rows[1], rows[3]);
    rows[0] = _mm256_unpacklo_ps(a, b);
    rows[1] = _mm256_unpackhi_ps(a, b);
    rows[2] = _mm256_unpacklo_ps(c, d);
    rows[3] = _mm256_unpackhi_ps(c, d);
}

INLINE void transpose(floats rows[LANES])
{
    transpose_halves(rows);
    transpose_halves(rows + 4);
    UNROLL (i, 4) {
        const floats upper = rows[i], lower = rows[i + 4];
        rows[i] = _mm256_permute2f128_ps(upper, lower, 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(upper, lower, 0x31);
    }
}

#endif
