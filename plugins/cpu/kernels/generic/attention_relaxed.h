/* Relaxed attention: both products in integers, a tile of queries at a time.
 *
 * The keys are taken in chunks, so that each pass finds the last one's results in the L1 cache. The
 * first sweep turns a chunk's products into float scores, and finds each query's greatest. The
 * second turns a chunk's scores into weights, and multiplies them by the values. It
 * skips a chunk whose weights are all 0, as most are under a sliding window. */
#ifndef QRT_CPU_KERNELS_GENERIC_ATTENTION_RELAXED_H
#define QRT_CPU_KERNELS_GENERIC_ATTENTION_RELAXED_H

#include "kernels/generic/attention_int16.h"
#include "kernels/generic/attention_int8.h"

#include <float.h>

#define VANISHING_POWER (-2.0F) /* 2 to this power, or less, rounds to a weight of 0 */

typedef struct relaxed_head {
    attention_head head; /* a copy, which the stores cannot alias */
    head_scratch scratch;
    bool biased;
    /* The keys' scale times the head's, in each precision for which the keys have been packed. */
    bool has_int8_keys, has_int16_keys;
    float int8_factor, int16_factor, int16_limit;
} relaxed_head;

typedef struct query_tile {
    floats maxima[TILE_ROWS];
    ints weight_sums[TILE_ROWS];
    size_t first, rows;
    float scales[TILE_ROWS]; /* of the integer products; later, from a score to a power of two */
    bool in_int8[TILE_ROWS];
    bool has_last_chunk; /* it was not skipped, so its weights are in the scratch */
} query_tile;

INLINE void quantize_queries(relaxed_head *rh, query_tile *t)
{
    const attention_head *h = &rh->head;
    const head_scratch *s = &rh->scratch;
    for (size_t r = 0; r < t->rows; r++) {
        const float *q = h->q + (t->first + r) * h->qk_stride;
        int16_t *to = s->queries + r * s->query_stride;
        t->in_int8[r] =
            rh->has_int8_keys && quantize_int8_query(h, s, q, rh->int8_factor, to, t->scales + r);
        if (t->in_int8[r])
            continue;
        if (!rh->has_int16_keys)
            rh->int16_factor = pack_int16_keys(h, s, rh->int16_limit) * h->scale;
        rh->has_int16_keys = true;
        t->scales[r] = quantize_int16_query(h, q, rh->int16_limit, rh->int16_factor, to);
    }
}

/* Multiplies each run of queries that have one precision by `count` keys from `first` on. */
INLINE void multiply_keys(const relaxed_head *rh, const query_tile *t, size_t first, size_t count)
{
    const head_scratch *s = &rh->scratch;
    for (size_t row = 0, end; row < t->rows; row = end) {
        const bool in_int8 = t->in_int8[row];
        for (end = rh->has_int8_keys ? row + 1 : t->rows;
             end < t->rows && t->in_int8[end] == in_int8;)
            end++;
        const size_t steps =
            in_int8 ? divide_up(rh->head.depth, STEP_BYTES) : divide_up(rh->head.depth, 2);
        TILES.multiply[in_int8 ? TILE_BYTES : TILE_INT16](
            &(tile){.rows = end - row,
                    .columns = count,
                    .steps = steps,
                    .a = s->queries + row * s->query_stride,
                    .a_stride = s->query_stride * sizeof(int16_t),
                    .b = (in_int8 ? s->int8_keys : s->keys) + first * steps,
                    .sums = s->scores + row * s->key_columns + first,
                    .sums_stride = s->key_columns,
                    .prefetch = (uintptr_t)s->queries});
    }
}

/* Converts one query's products to floats, and returns their greatest. If they are `biased` they
 * become true scores; otherwise the scale is left for later. */
INLINE floats score_row(const relaxed_head *rh, const query_tile *t, size_t r, bool in_int8,
                        bool biased, size_t first, size_t count)
{
    const attention_head *h = &rh->head;
    const head_scratch *s = &rh->scratch;
    float *scores = s->scores + r * s->key_columns;
    const float *bias = biased && h->bias ? h->bias + (t->first + r) * h->bias_stride : NULL;
    const floats scale = splat(t->scales[r]);
    floats greatest[2] = {splat(-FLT_MAX), splat(-FLT_MAX)};
    for (size_t pair = first; pair < first + count; pair += PAIR_LANES) {
        UNROLL (half, 2) {
            const size_t j = pair + half * LANES;
            const ints products = load_ints(scores + j);
            floats v = to_floats(in_int8 ? products - load_ints(s->key_offsets + j) : products);
            if (biased)
                v = mul_add(v, scale, load(s->key_bias + j));
            if (bias && j < h->keys)
                v += load_some(bias + j, smaller(h->keys - j, LANES));
            store(scores + j, v);
            greatest[half] = maximum(v, greatest[half]);
        }
    }
    return maximum(greatest[0], greatest[1]);
}

INLINE float *chunk_maxima(const head_scratch *s, size_t first, size_t row)
{
    return s->chunk_maxima + (first / CHUNK_KEYS * TILE_ROWS + row) * LANES;
}

INLINE void find_scores(const relaxed_head *rh, query_tile *t)
{
    const size_t columns = rh->scratch.key_columns;
    for (size_t first = 0; first < columns; first += CHUNK_KEYS) {
        const size_t count = smaller(columns - first, CHUNK_KEYS);
        multiply_keys(rh, t, first, count);
        for (size_t r = 0; r < t->rows; r++) {
            const floats greatest =
                rh->biased      ? score_row(rh, t, r, t->in_int8[r], true, first, count)
                : t->in_int8[r] ? score_row(rh, t, r, true, false, first, count)
                                : score_row(rh, t, r, false, false, first, count);
            store(chunk_maxima(&rh->scratch, first, r), greatest);
            t->maxima[r] = first ? maximum(greatest, t->maxima[r]) : greatest;
        }
    }
    for (size_t r = 0; r < t->rows; r++) {
        t->maxima[r] = splat(max_of_lanes(t->maxima[r]));
        t->scales[r] = (rh->biased ? 1 : t->scales[r]) * (float)M_LOG2E;
        t->weight_sums[r] = (ints){0};
    }
}

INLINE floats weight_power(const float *scores, floats max, floats scale)
{
    return maximum(mul_add(load(scores) - max, scale, splat(WEIGHT_BITS)), splat(VANISHING_POWER));
}

INLINE ints int16_weights(const float *scores, floats max, floats scale)
{
    return round_to_ints(power_of_two(weight_power(scores, max, scale), true));
}

/* Whether a weight in the chunk that starts at key `first` may be above 0. */
INLINE bool has_weight(const head_scratch *s, const query_tile *t, size_t first)
{
    floats powers = splat(VANISHING_POWER);
    for (size_t r = 0; r < t->rows; r++)
        powers = maximum(weight_power(chunk_maxima(s, first, r), t->maxima[r], splat(t->scales[r])),
                         powers);
    return max_of_lanes(powers) > VANISHING_POWER;
}

/* Turns `count` scores of `rows` queries, from `row` on, into int16 softmax weights. It sums the
 * weights after rounding, so that normalizing still gives a true weighted mean. */
INLINE void weigh_rows(const head_scratch *s, query_tile *t, size_t row, size_t rows, size_t first,
                       size_t count)
{
    const float *scores = s->scores + row * s->key_columns + first;
    int16_t *weights = s->weights + row * CHUNK_KEYS;
    const size_t stride = s->key_columns;
    floats maxima[TILE_ROWS], scales[TILE_ROWS];
    ints sums[TILE_ROWS];
    UNROLL (r, rows) {
        maxima[r] = t->maxima[row + r];
        scales[r] = splat(t->scales[row + r]);
        sums[r] = t->weight_sums[row + r];
    }
    for (size_t j = 0; j < count; j += PAIR_LANES) {
        UNROLL (r, rows) {
            const ints low = int16_weights(scores + r * stride + j, maxima[r], scales[r]);
            const ints high = int16_weights(scores + r * stride + j + LANES, maxima[r], scales[r]);
            store_ints(weights + r * CHUNK_KEYS + j, pack_int16(low, high));
            sums[r] += low + high;
        }
    }
    UNROLL (r, rows)
        t->weight_sums[row + r] = sums[r];
}

/* Stores the weighted sums of the values in s->totals. */
INLINE void sum_weighted_values(const relaxed_head *rh, query_tile *t)
{
    const head_scratch *s = &rh->scratch;
    tile pv = {.rows = t->rows,
               .columns = s->value_columns,
               .a = s->weights,
               .a_stride = CHUNK_KEYS * sizeof(int16_t),
               .sums = s->sums,
               .sums_stride = s->value_columns,
               .prefetch = (uintptr_t)s->weights};
    bool started = false;
    for (size_t first = 0; first < s->key_columns; first += CHUNK_KEYS) {
        const size_t count = smaller(s->key_columns - first, CHUNK_KEYS);
        t->has_last_chunk =
            (!started && first + count == s->key_columns) || has_weight(s, t, first);
        if (!t->has_last_chunk)
            continue;
        if (t->rows == TILE_ROWS)
            weigh_rows(s, t, 0, TILE_ROWS, first, count);
        else
            for (size_t r = 0; r < t->rows; r++)
                weigh_rows(s, t, r, 1, first, count);
        pv.b = value_chunk(&rh->head, s, first, &pv.steps);
        TILES.multiply[TILE_INT16](&pv);
        for (size_t i = 0; i < t->rows * s->value_columns; i += LANES) {
            const floats chunk = to_floats(load_ints(s->sums + i));
            store(s->totals + i, started ? load(s->totals + i) + chunk : chunk);
        }
        started = true;
    }
}

INLINE void emit_tile(const relaxed_head *rh, const query_tile *t)
{
    const attention_head *h = &rh->head;
    const head_scratch *s = &rh->scratch;
    /* The padding repeats the last key, and so its weight, unless a bias has masked it. */
    const float repeats = rh->biased || !t->has_last_chunk ? 0 : (float)(s->key_columns - h->keys);
    float exp_sums[TILE_ROWS];
    for (size_t r = 0; r < t->rows; r++)
        exp_sums[r] = sum_of_lanes(to_floats(t->weight_sums[r])) -
                      repeats * s->weights[r * CHUNK_KEYS + (h->keys - 1) % CHUNK_KEYS];
    emit_normalized(h, s, t->first, t->rows, exp_sums, s->value_scales);
}

/* With a bias and few keys, FP32 is as fast. */
INLINE bool gains_from_integers(const attention_head *h)
{
    enum { LEAST_BIASED_KEYS = 33 };
    return h->keys <= MOST_INT16_KEYS && (!h->bias || h->keys >= LEAST_BIASED_KEYS);
}

static void attend_in_integers(const attention_head *head, void *scratch)
{
    relaxed_head rh = {.head = *head,
                       .scratch = lay_out_head(scratch, head->keys, head->depth, head->value_depth),
                       .biased = head->bias || head->key_bias,
                       .has_int8_keys = allows_int8_scores(head)};
    const attention_head *h = &rh.head;
    const head_scratch *s = &rh.scratch;
    rh.int16_limit = (float)((int32_t)sqrtf((float)INT32_MAX / (float)s->query_stride) - 1);
    if (rh.has_int8_keys) {
        const head_scratch copy = *s;
        rh.int8_factor = pack_int8_keys(head, &copy) * h->scale;
    }
    if (rh.biased)
        pack_key_bias(h, s);
    pack_int16_values(h, s);
    query_tile t = {0};
    for (t.first = 0; t.first < h->queries; t.first += TILE_ROWS) {
        t.rows = smaller(h->queries - t.first, TILE_ROWS);
        quantize_queries(&rh, &t);
        prefetch_next_tile(h, t.first);
        find_scores(&rh, &t);
        sum_weighted_values(&rh, &t);
        emit_tile(&rh, &t);
    }
}

#endif
