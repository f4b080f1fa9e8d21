/* The scores of a long sequence from 8-bit queries and keys, which VNNI multiplies twice as fast as
 * int16.
 *
 * Two changes that the softmax cannot see make 8 bits enough. Each channel of the keys is centred,
 * which adds the same number to all of a query's scores. It is then divided by the root of its
 * range, and the queries' channel is multiplied by that, so that the two share an outlier.
 *
 * The weights and the values stay in int16: in 8 bits they add two or three times as much error. */
#ifndef QRT_CPU_KERNELS_GENERIC_ATTENTION_INT8_H
#define QRT_CPU_KERNELS_GENERIC_ATTENTION_INT8_H

#include "kernels/generic/head_scratch.h"

/* In a shorter sequence the scores are too small a part of a model's work to be worth any error. */
enum { LEAST_INT8_KEYS = 513 };

/* A query keeps to int16 if rounding would typically move its scores by more than this. */
#define MOST_SCORE_NOISE 0.08F

/* The RMS error of one rounded product, in units of the largest product over INT8_MAX, when the
 * operands are about normally distributed. */
#define PRODUCT_NOISE 0.13F

INLINE bool allows_int8_scores(const attention_head *h)
{
    return QUANTIZED_BYTES == 1 && h->keys >= LEAST_INT8_KEYS;
}

/* Sets the centre and the root of the range of each channel, and returns the greatest root. */
INLINE float measure_channels(const attention_head *h, const head_scratch *s)
{
    float *lows = s->key_centres, *highs = s->key_roots;
    FOR_VECTORS(h->depth, {
        store(lows + i, load_some(key_at(h, 0) + i, n));
        store(highs + i, load(lows + i));
    });
    for (size_t key = 1; key < h->keys; key++) {
        FOR_VECTORS(h->depth, {
            const floats k = load_some(key_at(h, key) + i, n);
            store(lows + i, minimum(k, load(lows + i)));
            store(highs + i, maximum(k, load(highs + i)));
        });
    }
    floats greatest = splat(0);
    for (size_t i = 0; i < h->depth; i += LANES) {
        const floats half = (load(highs + i) - load(lows + i)) * 0.5F;
        store(s->key_centres + i, load(lows + i) + half);
        store(s->key_roots + i, square_root(half + LEAST_RANGE));
        greatest = maximum(load(s->key_roots + i), greatest);
    }
    return max_of_lanes(greatest);
}

/* Quantizes the GROUP_LANES channels from `first` on, of the LANES keys from `key` on. */
INLINE void quantize_int8_keys(const attention_head *h, const head_scratch *s, size_t key,
                               size_t first, float multiplier, floats block[LANES])
{
    floats centres[GROUP], multipliers[GROUP];
    size_t starts[GROUP], counts[GROUP];
    FOR_GROUP (g) {
        starts[g] = smaller(first + g * LANES, h->depth);
        counts[g] = smaller(h->depth - starts[g], LANES);
        centres[g] = load_some(s->key_centres + starts[g], counts[g]);
        multipliers[g] = multiplier / load_first(s->key_roots + starts[g], counts[g], splat(1));
    }
    for (size_t j = 0; j < LANES; j++) {
        floats scaled[GROUP];
        FOR_GROUP (g)
            scaled[g] = (load_some(key_at(h, key + j) + starts[g], counts[g]) - centres[g]) *
                        multipliers[g];
        uint8_t bytes[GROUP_LANES * QUANTIZED_BYTES];
        store_quantized_group(bytes, scaled, SIGNED_QUANTIZED_OFFSET);
        block[j] = (floats)((bits)load_ints(bytes) ^ 0x80808080U);
    }
}

/* Packs the keys as a B operand and returns their scale. The queries will be unsigned, so also sets
 * s->key_offsets to the scores of a query that is all zero point. Overwrites s->queries. */
static float pack_int8_keys(const attention_head *h, const head_scratch *s)
{
    const float range = measure_channels(h, s);
    const size_t steps = divide_up(h->depth, STEP_BYTES);
    for (size_t first = 0; first < s->key_columns; first += LANES) {
        size_t stride;
        float *to = packed_column(s->int8_keys, steps, s->key_columns, first, &stride);
        for (size_t step = 0; step < steps; step += LANES) {
            floats block[LANES];
            quantize_int8_keys(h, s, first, step * STEP_BYTES, INT8_MAX / range, block);
            store_transposed(block, steps - step, to + step * stride, stride);
        }
    }
    TILES.multiply[TILE_BYTES](
        &(tile){.rows = 1,
                .columns = s->key_columns,
                .steps = steps,
                .a = memset(s->queries, SIGNED_QUANTIZED_OFFSET, steps * STEP_BYTES),
                .b = s->int8_keys,
                .sums = s->key_offsets,
                .prefetch = (uintptr_t)s->scores});
    return range / INT8_MAX;
}

/* Quantizes a query, negated if `factor` is negative, and sets `*scale` to its scale times
 * |factor|. Returns false if its scores would be too noisy. */
INLINE bool quantize_int8_query(const attention_head *h, const head_scratch *s, const float *q,
                                float factor, void *to, float *scale)
{
    floats ranges = splat(LEAST_RANGE);
    FOR_VECTORS(h->depth,
                ranges = maximum(absolute(load_some(q + i, n) * load(s->key_roots + i)), ranges));
    const float range = max_of_lanes(ranges), multiplier = copysignf(INT8_MAX, factor) / range;
    FOR_VECTORS(h->depth, store_quantized((uint8_t *)to + i, LANES,
                                          load_some(q + i, n) * load(s->key_roots + i) * multiplier,
                                          SIGNED_QUANTIZED_OFFSET));
    *scale = range * (fabsf(factor) / INT8_MAX);
    return *scale * sqrtf((float)h->depth) <= MOST_SCORE_NOISE / (PRODUCT_NOISE * INT8_MAX);
}

#endif
