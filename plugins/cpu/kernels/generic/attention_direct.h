/* Attention that reads keys and values in place, one query at a time, for decoding. They are used
 * too few times to repay packing and are seldom in cache, so the score loop prefetches the values
 * and the value loop prefetches the next head's keys. */
#ifndef QRT_CPU_ATTENTION_DIRECT_H
#define QRT_CPU_ATTENTION_DIRECT_H

#include "kernels/generic/rows.h"

#include <float.h>

/* Each array has one element per key, padded to a multiple of LANES. */
typedef struct direct_scratch {
    float *weights;
    size_t *key_starts, *value_starts; /* offsets into k and v; padding repeats the last key */
} direct_scratch;

static size_t direct_bytes(size_t keys)
{
    return round_up(keys, LANES) * (sizeof(float) + 2 * sizeof(size_t));
}

INLINE direct_scratch lay_out_keys(const direct_attention *a, void *scratch)
{
    const size_t padded = round_up(a->keys, LANES);
    size_t *starts = (size_t *)((float *)scratch + padded);
    const direct_scratch s = {scratch, starts, starts + padded};
    for (size_t j = 0; j < padded; j++) {
        const size_t key = smaller(j, a->keys - 1);
        const size_t row = a->key_rows ? (size_t)a->key_rows[key] : key;
        s.key_starts[j] = row * a->k_stride;
        s.value_starts[j] = row * a->v_stride;
    }
    return s;
}

/* Returns the dot products of a query with LANES keys. */
INLINE floats key_products(const float *q, const float *k, const size_t *starts, size_t depth)
{
    floats sums[LANES];
    UNROLL (j, LANES)
        sums[j] = splat(0);
    FOR_VECTORS(depth, {
        const floats part = load_some(q + i, n);
        UNROLL (j, LANES)
            sums[j] = mul_add(part, load_some(k + i + starts[j], n), sums[j]);
    });
    transpose(sums);
    UNROLL (j, LANES / 2)
        sums[j] += sums[j + LANES / 2];
    UNROLL (j, LANES / 2 - 1)
        sums[0] += sums[j + 1];
    return sums[0];
}

/* Stores the unnormalized softmax weights in s->weights, and returns their sum. */
INLINE float softmax_keys(const direct_attention *a, const direct_scratch *s, size_t head,
                          size_t query)
{
    const float *q = a->q + query * a->q_stride + head * a->depth;
    const float *v = a->v + head * a->value_depth;
    const floats absent = splat(-INFINITY);
    floats maxima = splat(-FLT_MAX), exp_sums = splat(0);
    for (size_t first = 0; first < a->keys; first += LANES) {
        const size_t count = smaller(a->keys - first, LANES);
        floats scores =
            a->scale * key_products(q, a->k + head * a->depth, s->key_starts + first, a->depth);
        for (size_t j = first; query == 0 && j < first + count; j++)
            prefetch_l2(v + s->value_starts[j], a->value_depth * sizeof(float));
        if (a->bias)
            scores += load_some(a->bias + head * a->bias_stride + first, count);
        store(s->weights + first, scores);
        maxima = maximum(load_first(s->weights + first, count, absent), maxima);
    }
    const float max = max_of_lanes(maxima);
    FOR_VECTORS(a->keys, {
        const floats weights =
            exp_negative(load_first(s->weights + i, n, absent) - max, LEAST_WEIGHT_POWER);
        store(s->weights + i, weights);
        exp_sums += weights;
    });
    return sum_of_lanes(exp_sums);
}

/* Writes the values' weighted sum: `vectors` vectors of `lanes` columns, from `column` on. */
INLINE void sum_values(const direct_attention *a, const direct_scratch *s, size_t query,
                       size_t column, size_t vectors, size_t lanes, float inverse,
                       const float *next_keys)
{
    floats sums[GROUP] = {0};
    for (size_t j = 0; j < a->keys; j++) {
        const float *v = a->v + s->value_starts[j] + column;
        if (next_keys)
            prefetch_l2(next_keys + s->key_starts[j], vectors * sizeof(floats));
        UNROLL (g, vectors)
            sums[g] = mul_add(splat(s->weights[j]), load_some(v + g * LANES, lanes), sums[g]);
    }
    UNROLL (g, vectors)
        emit(&a->sink, a->row + query, a->column + column + g * LANES, lanes, sums[g] * inverse);
}

INLINE void attend_to_keys(const direct_attention *a, const direct_scratch *s, size_t head,
                           size_t query)
{
    const float exp_sum = softmax_keys(a, s, head, query), inverse = exp_sum == 0 ? 0 : 1 / exp_sum;
    const bool fetches = query == 0 && head + 1 < a->heads;
    const size_t start = head * a->value_depth;
    size_t done = 0;
    for (; done + GROUP_LANES <= a->value_depth; done += GROUP_LANES)
        sum_values(a, s, query, start + done, GROUP, LANES, inverse,
                   fetches && done < a->depth ? a->k + (head + 1) * a->depth + done : NULL);
    FOR_VECTORS(a->value_depth - done,
                sum_values(a, s, query, start + done + i, 1, n, inverse, NULL));
}

static void attend_directly(const direct_attention *heads, void *scratch)
{
    const direct_attention a = *heads; /* a copy, which the stores cannot alias */
    const direct_scratch s = lay_out_keys(&a, scratch);
    for (size_t head = 0; head < a.heads; head++)
        for (size_t query = 0; query < a.queries; query++)
            attend_to_keys(&a, &s, head, query);
}

#endif
