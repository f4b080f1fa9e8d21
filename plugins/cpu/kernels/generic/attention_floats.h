/* Attention in FP32, a tile of queries at a time, so that scores never leave the cache. */
#ifndef QRT_CPU_ATTENTION_FLOATS_H
#define QRT_CPU_ATTENTION_FLOATS_H

#include "kernels/generic/head_scratch.h"

#include <float.h>

INLINE void pack_float_keys(const attention_head *h, const head_scratch *s)
{
    pack_key_bias(h, s);
    for (size_t first = 0; first < s->key_columns; first += LANES) {
        size_t stride;
        float *to = packed_column(s->keys, h->depth, s->key_columns, first, &stride);
        FOR_VECTORS(h->depth, {
            floats block[LANES];
            UNROLL (j, LANES)
                block[j] = load_some(key_at(h, first + j) + i, n);
            store_transposed(block, n, to + i * stride, stride);
        });
    }
}

INLINE void pack_float_values(const attention_head *h, const head_scratch *s)
{
    for (size_t column = 0; column < s->value_columns; column += LANES) {
        const size_t start = smaller(column, h->value_depth);
        const size_t count = smaller(h->value_depth - start, LANES);
        size_t stride;
        float *to = packed_column(s->values, h->keys, s->value_columns, column, &stride);
        for (size_t key = 0; key < h->keys; key++)
            store(to + key * stride, load_some(value_at(h, key) + start, count));
    }
}

/* Replaces the scores of `rows` queries with unnormalized softmax weights, and sums each row. The
 * rows are interleaved to hide latency. */
INLINE void softmax_floats(const attention_head *h, const head_scratch *s, size_t query,
                           size_t rows, float *scores, float *exp_sums)
{
    floats maxima[TILE_ROWS], sums[TILE_ROWS];
    UNROLL (r, rows)
        maxima[r] = splat(-FLT_MAX);
    for (size_t j = 0; j < s->key_columns; j += LANES) {
        UNROLL (r, rows) {
            float *at = scores + r * s->key_columns + j;
            floats v = mul_add(load(at), splat(h->scale), load(s->key_bias + j));
            if (h->bias && j < h->keys)
                v += load_some(h->bias + (query + r) * h->bias_stride + j,
                               smaller(h->keys - j, LANES));
            store(at, v);
            maxima[r] = maximum(v, maxima[r]);
        }
    }
    UNROLL (r, rows) {
        maxima[r] = splat(max_of_lanes(maxima[r]));
        sums[r] = splat(0);
    }
    for (size_t j = 0; j < s->key_columns; j += LANES) {
        floats weights[TILE_ROWS];
        UNROLL (r, rows)
            weights[r] =
                exp_negative(load(scores + r * s->key_columns + j) - maxima[r], LEAST_WEIGHT_POWER);
        UNROLL (r, rows) {
            store(scores + r * s->key_columns + j, weights[r]);
            sums[r] += weights[r];
        }
    }
    UNROLL (r, rows)
        exp_sums[r] = sum_of_lanes(sums[r]);
}

/* QDQ in place: quantizes factor * x to uint8 and back. `params` is {scale, zero point}. */
static void apply_qdq(const float *params, float factor, float *x, size_t count)
{
    const float scale = params[0], zero_point = params[1], inverse = factor / scale;
    for (size_t i = 0; i < count; i += LANES)
        store(x + i, round_half_even(
                         clamp(load(x + i) * inverse, -zero_point, QUANTIZED_MAX - zero_point)) *
                         scale);
}

static void attend_in_floats(const attention_head *head, void *scratch)
{
    const attention_head h = *head; /* a copy, which the stores cannot alias */
    const head_scratch s = lay_out_head(scratch, h.keys, h.depth, h.value_depth);
    pack_float_keys(&h, &s);
    pack_float_values(&h, &s);
    tile qk = {.columns = s.key_columns,
               .steps = h.depth,
               .a_stride = h.qk_stride * sizeof(float),
               .b = s.keys,
               .sums = s.scores,
               .sums_stride = s.key_columns,
               .prefetch = (uintptr_t)s.scores};
    tile pv = {.columns = s.value_columns,
               .steps = h.keys,
               .a = s.scores,
               .a_stride = s.key_columns * sizeof(float),
               .b = s.values,
               .sums = s.totals,
               .sums_stride = s.value_columns,
               .prefetch = (uintptr_t)s.scores};
    for (size_t query = 0; query < h.queries; query += TILE_ROWS) {
        const size_t rows = smaller(h.queries - query, TILE_ROWS);
        qk.rows = pv.rows = rows;
        qk.a = h.q + query * h.qk_stride;
        prefetch_next_tile(&h, query);
        TILES.multiply[TILE_FLOATS](&qk);
        if (h.score_qdq)
            apply_qdq(h.score_qdq, 1, s.scores, rows * s.key_columns);
        float exp_sums[TILE_ROWS];
        if (rows == TILE_ROWS)
            softmax_floats(&h, &s, query, TILE_ROWS, s.scores, exp_sums);
        else
            for (size_t r = 0; r < rows; r++)
                softmax_floats(&h, &s, query + r, 1, s.scores + r * s.key_columns, exp_sums + r);
        for (size_t r = 0; h.weight_qdq && r < rows; r++) {
            apply_qdq(h.weight_qdq, exp_sums[r] == 0 ? 0 : 1 / exp_sums[r],
                      s.scores + r * s.key_columns, s.key_columns);
            exp_sums[r] = 1;
        }
        TILES.multiply[TILE_FLOATS](&pv);
        emit_normalized(&h, &s, query, rows, exp_sums, NULL);
    }
}

#endif
