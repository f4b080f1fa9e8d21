/* Attention for one head, a tile of queries at a time, so that scores never leave the cache.
 * With `words`, both products take int16 operands; softmax is in FP32 either way. */
#ifndef QRT_CPU_ATTENTION_H
#define QRT_CPU_ATTENTION_H

#include "kernels/generic/attention_pack.h"

#include <float.h>

/* Weights below 2^-64 count for nothing, and their products could be denormal. */
#define LEAST_WEIGHT_POWER (-64.0F)

/* Gives the query's scale. */
INLINE float narrow_query(const head_space *s, const float *q, size_t depth, int16_t *to)
{
    floats ranges = splat(LEAST_RANGE);
    FOR_VECTORS(depth, ranges = maximum(absolute(load_some(q + i, n)), ranges));
    const float range = max_of_lanes(ranges), inverse = s->qk_range / range;
    for (size_t d = 0; d < depth; d += PAIR_LANES) {
        const size_t middle = smaller(d + LANES, depth);
        const floats first = load_some(q + d, middle - d);
        const floats second = load_some(q + middle, smaller(depth - middle, LANES));
        store_words(to + d, round_to_ints(first * inverse), round_to_ints(second * inverse));
    }
    return range * (1 / s->qk_range);
}

/* Scales a row of products and adds the biases, in place; gives the greatest score. */
INLINE float finish_scores(const attention_head *h, const head_space *s, float *scores, float scale,
                           const float *bias, bool words)
{
    floats tops[2] = {splat(-FLT_MAX), splat(-FLT_MAX)};
    for (size_t pair = 0; pair < s->key_columns; pair += PAIR_LANES) {
        UNROLLED
        for (size_t half = 0; half < 2; half++) {
            const size_t j = pair + half * LANES;
            floats v = load(scores + j);
            if (words)
                v = to_floats((ints)v) * load(s->key_scales + j);
            v = mul_add(v, splat(scale), load(s->key_bias + j));
            if (!words && bias && j < h->keys)
                v += load_some(bias + j, smaller(h->keys - j, LANES));
            store(scores + j, v);
            tops[half] = maximum(v, tops[half]);
        }
    }
    return max_of_lanes(maximum(tops[0], tops[1]));
}

/* Turns a row of scores into weights, in place; gives their sum. */
INLINE float weigh_floats(float *scores, size_t columns, float top)
{
    floats sums = splat(0);
    for (size_t j = 0; j < columns; j += LANES) {
        const floats weights = decay(load(scores + j) - top, LEAST_WEIGHT_POWER);
        store(scores + j, weights);
        sums += weights;
    }
    return sum_of_lanes(sums);
}

INLINE ints word_weights(const float *scores, float top)
{
    const floats power = mul_add(load(scores) - top, splat((float)M_LOG2E), splat(WEIGHT_BITS));
    return round_to_ints(power_of_two(maximum(power, splat(-2)), true));
}

/* The sum is that of the rounded weights, so that they still average the values. */
INLINE float weigh_words(const float *scores, size_t columns, float top, int16_t *weights)
{
    ints sums = {0};
    for (size_t j = 0; j < columns; j += PAIR_LANES) {
        const ints first = word_weights(scores + j, top);
        const ints second = word_weights(scores + j + LANES, top);
        store_words(weights + j, first, second);
        sums += first + second;
    }
    return sum_of_lanes(to_floats(sums));
}

/* Leaves the weights of `rows` queries in the space, and the sum of each row in `masses`. */
INLINE void weigh_keys(const attention_head *h, const head_space *s, size_t query, size_t rows,
                       float masses[TILE_ROWS], bool words)
{
    const float *q = h->q + query * h->qk_stride;
    float scales[TILE_ROWS], tops[TILE_ROWS];
    for (size_t r = 0; r < rows; r++) {
        scales[r] = h->scale;
        if (words)
            scales[r] *=
                narrow_query(s, q + r * h->qk_stride, h->depth, s->queries + r * s->query_stride);
    }
    TILES.multiply[words ? TILE_WORDS : TILE_FLOATS](&(tile){
        .rows = rows,
        .columns = s->key_columns,
        .steps = steps_of(h->depth, words),
        .a = words ? (const void *)s->queries : q,
        .a_stride = words ? s->query_stride * sizeof(int16_t) : h->qk_stride * sizeof(float),
        .b = s->keys,
        .sums = s->scores,
        .sums_stride = s->key_columns,
        .prefetch = (uintptr_t)s->scores,
    });
    for (size_t r = 0; r < rows; r++) {
        const float *bias = h->bias ? h->bias + (query + r) * h->bias_stride : NULL;
        tops[r] = finish_scores(h, s, s->scores + r * s->key_columns, scales[r], bias, words);
    }
    for (size_t r = 0; r < rows; r++) {
        const size_t start = r * s->key_columns;
        masses[r] =
            words ? weigh_words(s->scores + start, s->key_columns, tops[r], s->weights + start)
                  : weigh_floats(s->scores + start, s->key_columns, tops[r]);
    }
}

/* Leaves the weighted sums of the values in the space's totals. */
INLINE void mix_values(const attention_head *h, const head_space *s, size_t rows, bool words)
{
    for (size_t first = 0; first < h->keys; first += CHUNK_KEYS) {
        TILES.multiply[words ? TILE_WORDS : TILE_FLOATS](&(tile){
            .rows = rows,
            .columns = s->value_columns,
            .steps = steps_of(smaller(h->keys - first, CHUNK_KEYS), words),
            .a = words ? (const void *)(s->weights + first) : s->scores + first,
            .a_stride = s->key_columns * (words ? sizeof(int16_t) : sizeof(float)),
            .b = value_chunk(s, first, words),
            .sums = words ? s->sums : s->totals,
            .sums_stride = s->value_columns,
            .resume = !words && first,
            .prefetch = (uintptr_t)s->scores,
        });
        for (size_t i = 0; words && i < rows * s->value_columns; i += LANES) {
            const floats chunk = to_floats(load_ints(s->sums + i));
            store(s->totals + i, first ? load(s->totals + i) + chunk : chunk);
        }
    }
}

INLINE void attend_in(const attention_head *head, void *scratch, bool words)
{
    const attention_head h = *head; /* a copy, which the stores cannot alias */
    const head_space s = lay_out_head(scratch, h.keys, h.depth, h.value_depth);
    pack_keys(&h, &s, words);
    pack_values(&h, &s, words);
    for (size_t query = 0; query < h.queries; query += TILE_ROWS) {
        const size_t rows = smaller(h.queries - query, TILE_ROWS);
        float masses[TILE_ROWS];
        weigh_keys(&h, &s, query, rows, masses, words);
        mix_values(&h, &s, rows, words);
        for (size_t r = 0; r < rows; r++) {
            const float inverse = masses[r] == 0 ? 0 : 1 / masses[r];
            FOR_VECTORS(h.value_depth, {
                const floats mean = load(s.totals + r * s.value_columns + i) * inverse;
                emit(&h.sink, h.row + query + r, h.column + i, n,
                     words ? mean * load(s.value_scales + i) : mean);
            });
        }
    }
}

static void attend(const attention_head *head, void *scratch)
{
    /* Past this many keys, a lane's sum of int16 weights could overflow. */
    const size_t most_keys = (size_t)(INT32_MAX >> (WEIGHT_BITS + 1)) * LANES;
    if (FAST_WORDS && head->relaxed && head->keys <= most_keys)
        attend_in(head, scratch, true);
    else
        attend_in(head, scratch, false);
}

#endif
