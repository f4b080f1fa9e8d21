/* The functions of portable/vector.h, in AVX-512. */
#ifndef QRT_CPU_AVX512_VECTOR_H
#define QRT_CPU_AVX512_VECTOR_H

#include <immintrin.h>

#define FAST_INT16 true

#define FUSED_MUL_ADD true

INLINE floats mul_add(floats a, floats b, floats c)
{
    return _mm512_fmadd_ps(a, b, c);
}

INLINE floats maximum(floats a, floats b)
{
    return _mm512_max_ps(a, b);
}

INLINE floats minimum(floats a, floats b)
{
    return _mm512_min_ps(a, b);
}

INLINE floats square_root(floats v)
{
    return _mm512_sqrt_ps(v);
}

INLINE ints round_to_ints(floats v)
{
    return (ints)_mm512_cvtps_epi32(v);
}

INLINE floats fraction_of(floats t)
{
    return _mm512_reduce_ps(t, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

INLINE floats times_whole_power(floats x, floats t)
{
    return _mm512_scalef_ps(x, t);
}

/* Each lane gets the entry that the low bits of its index select. Only this set has the function.
 */
#define TABLE_ENTRIES 32

INLINE floats look_up(const float table[TABLE_ENTRIES], ints index)
{
    return _mm512_permutex2var_ps(load(table), (__m512i)index, load(table + LANES));
}

INLINE ints maximum_ints(ints a, ints b)
{
    return (ints)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

INLINE float sum_of_lanes(floats v)
{
    return _mm512_reduce_add_ps(v);
}

INLINE float max_of_lanes(floats v)
{
    return _mm512_reduce_max_ps(v);
}

INLINE __mmask16 first_lanes(size_t count)
{
    return (__mmask16)((1U << count) - 1);
}

INLINE floats load_first(const float *from, size_t count, floats rest)
{
    if (count == LANES)
        return load(from);
    return _mm512_mask_loadu_ps(rest, first_lanes(count), from);
}

INLINE void store_first(float *to, size_t count, floats v)
{
    if (count == LANES)
        store(to, v);
    else
        _mm512_mask_storeu_ps(to, first_lanes(count), v);
}

INLINE void store_integers(uint8_t *to, size_t count, ints v)
{
    const __m512i raised = _mm512_max_epi32((__m512i)v, (__m512i){0});
    const __m128i quantized = _mm512_cvtepi32_epi8(raised);
    if (QUANTIZED_BYTES == 2)
        _mm256_mask_storeu_epi16(to, first_lanes(count), _mm512_cvtepi32_epi16(raised));
    else if (count == LANES)
        memcpy(to, &quantized, sizeof quantized);
    else
        _mm_mask_storeu_epi8(to, first_lanes(count), quantized);
}

INLINE ints pack_int16(ints first, ints second)
{
    const __m512i order = {0, 2, 4, 6, 1, 3, 5, 7};
    const __m512i quarters = _mm512_packs_epi32((__m512i)first, (__m512i)second);
    return (ints)_mm512_permutexvar_epi64(order, quarters);
}

INLINE void store_integer_group(uint8_t *to, const ints v[GROUP], int32_t zero_point)
{
    const ints order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    const __m512i zero = _mm512_set1_epi16((int16_t)zero_point);
    if (QUANTIZED_BYTES == 2) {
        UNROLL (i, 2) {
            const __m512i narrowed =
                _mm512_add_epi16((__m512i)pack_int16(v[2 * i], v[2 * i + 1]), zero);
            store_ints(to + i * sizeof(ints), (ints)_mm512_max_epi16(narrowed, (__m512i){0}));
        }
        return;
    }
    const __m512i low = _mm512_add_epi16(_mm512_packs_epi32((__m512i)v[0], (__m512i)v[1]), zero);
    const __m512i high = _mm512_add_epi16(_mm512_packs_epi32((__m512i)v[2], (__m512i)v[3]), zero);
    store_ints(to, (ints)_mm512_permutexvar_epi32((__m512i)order, _mm512_packus_epi16(low, high)));
}

/* Interleaving the two halves of the rows, log2(LANES) times over, transposes them. */
INLINE void transpose(floats rows[LANES])
{
    const ints low = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
    const ints high = low + LANES / 2;
    UNROLL (round, 4) {
        floats mixed[LANES];
        UNROLL (i, LANES / 2) {
            mixed[2 * i] = _mm512_permutex2var_ps(rows[i], (__m512i)low, rows[i + LANES / 2]);
            mixed[2 * i + 1] = _mm512_permutex2var_ps(rows[i], (__m512i)high, rows[i + LANES / 2]);
        }
        UNROLL (i, LANES)
            rows[i] = mixed[i];
    }
}

#endif
