/* Attention on int16 operands, which multiply twice as fast as floats and keep 11 bits or more.
 *
 * There is one scale per query, one for all of a head's keys, and one per column of the values. The
 * integer ranges are the widest for which no int32 sum can overflow. */
#ifndef QRT_CPU_KERNELS_GENERIC_ATTENTION_INT16_H
#define QRT_CPU_KERNELS_GENERIC_ATTENTION_INT16_H

#include "kernels/generic/int16.h"

enum {
    CHUNK_KEYS = 256, /* keys in one int32 sum of values */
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

/* Quantizes queries, negated if `factor` is negative. `scales` gets each scale times |factor|. */
INLINE void quantize_queries(const attention_head *h, const head_scratch *s, size_t query,
                             size_t rows, float limit, float factor, float *scales)
{
    for (size_t r = 0; r < rows; r++) {
        const float *q = h->q + (query + r) * h->qk_stride;
        const float range = max_of_lanes(widen_range(splat(LEAST_RANGE), q, h->depth));
        const float multiplier = copysignf(limit, factor) / range;
        for (size_t d = 0; d < h->depth; d += PAIR_LANES)
            store_ints(s->queries + r * s->query_stride + d,
                       quantize_int16(q, h->depth, d, multiplier));
        scales[r] = range * (fabsf(factor) / limit);
    }
}

INLINE ints int16_weights(const float *products, floats max, floats scale)
{
    const floats power = mul_add(to_floats(load_ints(products)) - max, scale, splat(WEIGHT_BITS));
    return round_to_ints(power_of_two(maximum(power, splat(-2)), true));
}

/* Turns the scores of `rows` queries, from `row` on, into int16 softmax weights. `exp_sums` gets
 * the sums of the weights after rounding, so that normalizing still gives a true weighted mean. */
INLINE void softmax_int16(const attention_head *h, const head_scratch *s, size_t row, size_t rows,
                          const float *scales, float *exp_sums)
{
    const size_t columns = s->key_columns;
    const float *products = s->scores + row * columns;
    int16_t *weights = s->weights + row * columns;
    ints greatest[TILE_ROWS], sums[TILE_ROWS] = {0};
    UNROLL (r, rows)
        greatest[r] = load_ints(products + r * columns);
    for (size_t j = LANES; j < columns; j += LANES)
        UNROLL (r, rows)
            greatest[r] = maximum_ints(greatest[r], load_ints(products + r * columns + j));
    floats maxima[TILE_ROWS];
    UNROLL (r, rows)
        maxima[r] = splat(max_of_lanes(to_floats(greatest[r])));
    for (size_t j = 0; j < columns; j += PAIR_LANES) {
        ints low[TILE_ROWS], high[TILE_ROWS];
        UNROLL (r, rows) {
            low[r] = int16_weights(products + r * columns + j, maxima[r], splat(scales[row + r]));
            high[r] = int16_weights(products + r * columns + j + LANES, maxima[r],
                                    splat(scales[row + r]));
        }
        UNROLL (r, rows) {
            store_ints(weights + r * columns + j, pack_int16(low[r], high[r]));
            sums[r] += low[r] + high[r];
        }
    }
    /* The padding repeats the last key, and so its weight. */
    const float repeats = (float)(columns - h->keys);
    UNROLL (r, rows)
        exp_sums[row + r] =
            sum_of_lanes(to_floats(sums[r])) - repeats * weights[r * columns + h->keys - 1];
}

/* Stores the weighted sums of the values in s->totals. */
INLINE void sum_int16_values(const attention_head *h, const head_scratch *s, tile *t)
{
    for (size_t first = 0; first < h->keys; first += CHUNK_KEYS) {
        t->a = s->weights + first;
        t->b = value_chunk(h, s, first, &t->steps);
        TILES.multiply[TILE_INT16](t);
        for (size_t i = 0; i < t->rows * s->value_columns; i += LANES) {
            const floats chunk = to_floats(load_ints(s->sums + i));
            store(s->totals + i, first ? load(s->totals + i) + chunk : chunk);
        }
    }
}

static void attend_in_int16(const attention_head *head, void *scratch)
{
    const attention_head h = *head; /* a copy, which the stores cannot alias */
    const head_scratch s = lay_out_head(scratch, h.keys, h.depth, h.value_depth);
    const float limit = (float)((int32_t)sqrtf((float)INT32_MAX / (float)s.query_stride) - 1);
    const float factor = pack_int16_keys(&h, &s, limit) * h.scale * (float)M_LOG2E;
    pack_int16_values(&h, &s);
    tile qk = {.columns = s.key_columns,
               .steps = divide_up(h.depth, 2),
               .a = s.queries,
               .a_stride = s.query_stride * sizeof(int16_t),
               .b = s.keys,
               .sums = s.scores,
               .sums_stride = s.key_columns,
               .prefetch = (uintptr_t)s.scores};
    tile pv = {.columns = s.value_columns,
               .a_stride = s.key_columns * sizeof(int16_t),
               .sums = s.sums,
               .sums_stride = s.value_columns,
               .prefetch = (uintptr_t)s.scores};
    for (size_t query = 0; query < h.queries; query += TILE_ROWS) {
        const size_t rows = smaller(h.queries - query, TILE_ROWS);
        float scales[TILE_ROWS], exp_sums[TILE_ROWS];
        qk.rows = pv.rows = rows;
        quantize_queries(&h, &s, query, rows, limit, factor, scales);
        prefetch_next_tile(&h, query);
        TILES.multiply[TILE_INT16](&qk);
        if (rows == TILE_ROWS)
            softmax_int16(&h, &s, 0, TILE_ROWS, scales, exp_sums);
        else
            for (size_t r = 0; r < rows; r++)
                softmax_int16(&h, &s, r, 1, scales, exp_sums);
        sum_int16_values(&h, &s, &pv);
        emit_normalized(&h, &s, query, rows, exp_sums, s.value_scales);
    }
}

#endif
