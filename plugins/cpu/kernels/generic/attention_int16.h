/* Attention's operands in int16, which multiply twice as fast as floats and keep 11 bits or more.
 *
 * There is one scale per query, one for all of a head's keys, and one per column of the values. The
 * integer ranges are the widest for which no int32 sum can overflow. */
#ifndef QRT_CPU_KERNELS_GENERIC_ATTENTION_INT16_H
#define QRT_CPU_KERNELS_GENERIC_ATTENTION_INT16_H

#include "kernels/generic/int16.h"

enum {
    WEIGHT_BITS = 13, /* the greatest weight of a row is 2^13 */
    VALUE_RANGE = 1023,
    MOST_INT16_KEYS = (INT32_MAX >> (WEIGHT_BITS + 1)) * LANES /* for a lane's sum of weights */
};

INLINE floats widen_range(floats ranges, const float *row, size_t count)
{
    floats own = splat(0);
    FOR_VECTORS(count, own = maximum(absolute(load_some(row + i, n)), own));
    return maximum(own, ranges);
}

/* Quantizes the keys into [-limit, limit] and packs them as a B operand. Returns their scale. */
INLINE float pack_int16_keys(const attention_head *h, const head_scratch *s, float limit)
{
    floats ranges = splat(LEAST_RANGE);
    for (size_t key = 0; key < h->keys; key++)
        ranges = widen_range(ranges, key_at(h, key), h->depth);
    const float range = max_of_lanes(ranges), multiplier = limit / range;
    const size_t steps = divide_up(h->depth, 2);
    for (size_t first = 0; first < s->key_columns; first += LANES) {
        size_t stride;
        float *to = packed_column(s->keys, steps, s->key_columns, first, &stride);
        for (size_t step = 0; step < steps; step += LANES) {
            floats block[LANES];
            UNROLL (j, LANES)
                block[j] =
                    (floats)quantize_int16(key_at(h, first + j), h->depth, 2 * step, multiplier);
            store_transposed(block, steps - step, to + step * stride, stride);
        }
    }
    return range / limit;
}

/* Returns the chunk of packed values that starts at key `first`, and its number of k-steps. */
INLINE float *value_chunk(const attention_head *h, const head_scratch *s, size_t first,
                          size_t *steps)
{
    *steps = divide_up(smaller(h->keys - first, CHUNK_KEYS), 2);
    return s->values + first / 2 * s->value_columns;
}

INLINE void pack_int16_columns(const attention_head *h, const head_scratch *s, size_t column,
                               size_t count)
{
    floats range = splat(LEAST_RANGE);
    for (size_t key = 0; key < h->keys; key += 2) {
        const floats even = load_some(value_at(h, key) + column, count);
        const floats odd = load_some(value_at(h, smaller(key + 1, h->keys - 1)) + column, count);
        range = maximum(maximum(absolute(even), absolute(odd)), range);
    }
    store(s->value_scales + column, range * (1.0F / VALUE_RANGE));
    const floats multiplier = (float)VALUE_RANGE / range;
    for (size_t first = 0, steps, stride; first < h->keys; first += CHUNK_KEYS) {
        float *chunk = value_chunk(h, s, first, &steps);
        float *to = packed_column(chunk, steps, s->value_columns, column, &stride);
        for (size_t key = first; key < first + 2 * steps; key += 2, to += stride) {
            const floats even = load_some(value_at(h, key) + column, count);
            const floats odd =
                key + 1 < h->keys ? load_some(value_at(h, key + 1) + column, count) : splat(0);
            const bits low = (bits)round_to_ints(even * multiplier);
            const bits high = (bits)round_to_ints(odd * multiplier);
            store_ints(to, (ints)((low & UINT16_MAX) | high << 16));
        }
    }
}

INLINE void pack_int16_values(const attention_head *h, const head_scratch *s)
{
    FOR_VECTORS(h->value_depth, pack_int16_columns(h, s, i, n));
    if (round_up(h->value_depth, LANES) < s->value_columns)
        pack_int16_columns(h, s, s->value_columns - LANES, 0);
}

/* Quantizes a query, negated if `factor` is negative. Returns its scale times |factor|. */
INLINE float quantize_int16_query(const attention_head *h, const float *q, float limit,
                                  float factor, int16_t *to)
{
    const float range = max_of_lanes(widen_range(splat(LEAST_RANGE), q, h->depth));
    const float multiplier = copysignf(limit, factor) / range;
    for (size_t d = 0; d < h->depth; d += PAIR_LANES)
        store_ints(to + d, quantize_int16(q, h->depth, d, multiplier));
    return range * (fabsf(factor) / limit);
}

#endif
