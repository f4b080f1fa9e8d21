/* One head's keys and values, laid out as the B operands of attention's two products.
 *
 * As int16, each key has a scale of its own and each column of the values has one. The ranges are
 * the widest for which no int32 sum can overflow. */
#ifndef QRT_CPU_ATTENTION_PACK_H
#define QRT_CPU_ATTENTION_PACK_H

#include "kernels/generic/rows.h"

enum {
    PANEL_COLUMNS = PANEL_VECTORS * LANES,
    PAIR_LANES = 2 * LANES, /* int16 in a vector, and columns in the narrowest panel */
    CHUNK_KEYS = 256,       /* keys in one pass over the values */
    WEIGHT_BITS = 13,       /* the greatest weight of a row is 2^13 */
    VALUE_RANGE = 1023
};

/* A head's place in its thread's scratch memory. */
typedef struct head_space {
    size_t key_columns, value_columns; /* rounded up to whole panels */
    size_t query_stride;               /* in int16 */
    float qk_range;
    float *key_bias; /* -infinity past the last key */
    float *key_scales, *value_scales;
    float *keys, *values; /* packed; a lane holds a float or two int16 */
    float *turned;        /* [depth][LANES] */
    float *scores, *sums, *totals;
    int16_t *queries, *weights;
    size_t bytes;
} head_space;

INLINE void *carve(char *scratch, size_t *used, size_t elements)
{
    void *part = scratch ? scratch + *used : NULL;
    *used += round_up(elements * sizeof(float), CACHE_LINE);
    return part;
}

/* With no scratch, only measures. */
INLINE head_space lay_out_head(char *scratch, size_t keys, size_t depth, size_t value_depth)
{
    head_space s = {.key_columns = round_up(keys, PAIR_LANES),
                    .value_columns = round_up(value_depth, PAIR_LANES),
                    .query_stride = round_up(depth, PAIR_LANES)};
    s.qk_range = (float)((int32_t)sqrtf((float)INT32_MAX / (float)s.query_stride) - 1);
    s.key_bias = carve(scratch, &s.bytes, s.key_columns);
    s.key_scales = carve(scratch, &s.bytes, s.key_columns);
    s.value_scales = carve(scratch, &s.bytes, s.value_columns);
    s.turned = carve(scratch, &s.bytes, s.query_stride * LANES);
    s.queries = carve(scratch, &s.bytes, TILE_ROWS * s.query_stride / 2);
    s.weights = carve(scratch, &s.bytes, TILE_ROWS * s.key_columns / 2);
    s.scores = carve(scratch, &s.bytes, TILE_ROWS * s.key_columns);
    s.sums = carve(scratch, &s.bytes, TILE_ROWS * s.value_columns);
    s.totals = carve(scratch, &s.bytes, TILE_ROWS * s.value_columns);
    s.keys = carve(scratch, &s.bytes, depth * s.key_columns);
    s.values = carve(scratch, &s.bytes, keys * s.value_columns);
    return s;
}

static size_t attention_bytes(size_t keys, size_t depth, size_t value_depth)
{
    return lay_out_head(NULL, keys, depth, value_depth).bytes;
}

INLINE size_t steps_of(size_t depth, bool words)
{
    return words ? divide_up(depth, 2) : depth;
}

/* Where a column starts in a packed operand; `*stride` gets the distance between its steps. */
INLINE float *packed_column(float *packed, size_t steps, size_t columns, size_t column,
                            size_t *stride)
{
    const size_t panel = column - column % PANEL_COLUMNS;
    *stride = smaller(columns - panel, PANEL_COLUMNS);
    return packed + panel * steps + (column - panel);
}

INLINE void store_pairs(float *to, floats first, floats second)
{
    const bits low = (bits)round_to_ints(first), high = (bits)round_to_ints(second);
    store_ints(to, (ints)((low & UINT16_MAX) | high << 16));
}

/* Writes LANES keys, from `first` on, as columns. Past the last key, it repeats that key. */
INLINE void turn_keys(const attention_head *h, size_t first, float *to, size_t stride)
{
    const float *keys[LANES];
    for (size_t j = 0; j < LANES; j++)
        keys[j] = h->k + h->key_rows[smaller(first + j, h->keys - 1)] * h->qk_stride;
    FOR_VECTORS(h->depth, {
        floats block[LANES];
        UNROLLED
        for (size_t j = 0; j < LANES; j++)
            block[j] = load_some(keys[j] + i, n);
        transpose(block);
        for (size_t d = 0; d < n; d++)
            store(to + (i + d) * stride, block[d]);
    });
}

INLINE void narrow_keys(const head_space *s, size_t depth, size_t first, float *to, size_t stride)
{
    const size_t steps = steps_of(depth, true);
    if (depth % 2)
        store(s->turned + depth * LANES, splat(0));
    floats range = splat(LEAST_RANGE);
    for (const float *pair = s->turned; pair < s->turned + steps * PAIR_LANES; pair += PAIR_LANES)
        range = maximum(maximum(absolute(load(pair)), absolute(load(pair + LANES))), range);
    store(s->key_scales + first, range * (1 / s->qk_range));
    const floats inverse = s->qk_range / range;
    for (size_t step = 0; step < steps; step++) {
        const float *pair = s->turned + step * PAIR_LANES;
        store_pairs(to + step * stride, load(pair) * inverse, load(pair + LANES) * inverse);
    }
}

INLINE void pack_keys(const attention_head *h, const head_space *s, bool words)
{
    for (size_t j = 0; j < h->keys; j++)
        s->key_bias[j] = h->key_bias ? h->key_bias[h->key_rows[j]] : 0;
    for (size_t j = h->keys; j < s->key_columns; j++)
        s->key_bias[j] = -INFINITY;
    for (size_t first = 0; first < s->key_columns; first += LANES) {
        size_t stride;
        float *to =
            packed_column(s->keys, steps_of(h->depth, words), s->key_columns, first, &stride);
        turn_keys(h, first, words ? s->turned : to, words ? LANES : stride);
        if (words)
            narrow_keys(s, h->depth, first, to, stride);
    }
}

/* `count` elements of a key's value, and zeros past the last key. */
INLINE floats value_at(const attention_head *h, size_t key, size_t column, size_t count)
{
    if (key >= h->keys)
        return splat(0);
    return load_some(h->v + h->key_rows[key] * h->v_stride + column, count);
}

/* The chunk of values that starts at key `first`. */
INLINE float *value_chunk(const head_space *s, size_t first, bool words)
{
    return s->values + steps_of(first, words) * s->value_columns;
}

INLINE void pack_value_columns(const attention_head *h, const head_space *s, size_t column,
                               size_t count, bool words)
{
    floats range = splat(LEAST_RANGE);
    for (size_t key = 0; words && key < h->keys; key += 2)
        range = maximum(maximum(absolute(value_at(h, key, column, count)),
                                absolute(value_at(h, key + 1, column, count))),
                        range);
    store(s->value_scales + column, range * (1.0F / VALUE_RANGE));
    const floats inverse = (float)VALUE_RANGE / range;
    for (size_t first = 0; first < h->keys; first += CHUNK_KEYS) {
        const size_t steps = steps_of(smaller(h->keys - first, CHUNK_KEYS), words);
        size_t stride;
        float *to =
            packed_column(value_chunk(s, first, words), steps, s->value_columns, column, &stride);
        for (size_t step = 0; step < steps; step++, to += stride) {
            if (words)
                store_pairs(to, value_at(h, first + 2 * step, column, count) * inverse,
                            value_at(h, first + 2 * step + 1, column, count) * inverse);
            else
                store(to, value_at(h, first + step, column, count));
        }
    }
}

INLINE void pack_values(const attention_head *h, const head_space *s, bool words)
{
    FOR_VECTORS(h->value_depth, pack_value_columns(h, s, i, n, words));
    if (round_up(h->value_depth, LANES) < s->value_columns)
        pack_value_columns(h, s, s->value_columns - LANES, 0, words);
}

#endif
