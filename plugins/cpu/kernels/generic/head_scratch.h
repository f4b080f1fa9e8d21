/* The layout of one attention head in a thread's scratch, and helpers for both FP32 and int16. */
#ifndef QRT_CPU_HEAD_SCRATCH_H
#define QRT_CPU_HEAD_SCRATCH_H

#include "kernels/generic/rows.h"

enum { PAIR_LANES = 2 * LANES }; /* int16 in a vector, and columns in the narrowest panel */

enum { CHUNK_KEYS = 256 }; /* keys in one int32 sum of values */

typedef struct head_scratch {
    size_t key_columns, value_columns; /* rounded up to whole panels */
    size_t query_stride;               /* in int16 */
    float *keys, *values;              /* packed; a lane holds a float or two int16 */
    float *key_bias, *value_scales;
    float *int8_keys, *key_centres, *key_roots; /* see attention_int8.h, as for the next */
    int32_t *key_offsets;
    float *scores, *sums, *totals; /* for one tile of queries, as are the next two */
    int16_t *queries, *weights;    /* the weights of one chunk of keys */
    float *chunk_maxima;           /* a vector for each chunk and each of the tile's queries */
    size_t bytes;
} head_scratch;

INLINE void *carve(char *scratch, size_t *used, size_t elements)
{
    void *part = scratch ? scratch + *used : NULL;
    *used += round_up(elements * sizeof(float), CACHE_LINE);
    return part;
}

/* If `scratch` is NULL, only computes `bytes`. */
INLINE head_scratch lay_out_head(char *scratch, size_t keys, size_t depth, size_t value_depth)
{
    head_scratch s = {.key_columns = round_up(keys, PAIR_LANES),
                      .value_columns = round_up(value_depth, PAIR_LANES),
                      .query_stride = round_up(depth, PAIR_LANES)};
    s.key_bias = carve(scratch, &s.bytes, s.key_columns);
    s.value_scales = carve(scratch, &s.bytes, s.value_columns);
    s.queries = carve(scratch, &s.bytes, TILE_ROWS * s.query_stride / 2);
    s.weights = carve(scratch, &s.bytes, TILE_ROWS * CHUNK_KEYS / 2);
    s.chunk_maxima = carve(scratch, &s.bytes, divide_up(keys, CHUNK_KEYS) * TILE_ROWS * LANES);
    s.scores = carve(scratch, &s.bytes, TILE_ROWS * s.key_columns);
    s.sums = carve(scratch, &s.bytes, TILE_ROWS * s.value_columns);
    s.totals = carve(scratch, &s.bytes, TILE_ROWS * s.value_columns);
    s.keys = carve(scratch, &s.bytes, depth * s.key_columns);
    s.values = carve(scratch, &s.bytes, keys * s.value_columns);
    s.key_centres = carve(scratch, &s.bytes, s.query_stride);
    s.key_roots = carve(scratch, &s.bytes, s.query_stride);
    s.key_offsets = carve(scratch, &s.bytes, s.key_columns);
    s.int8_keys = carve(scratch, &s.bytes, divide_up(depth, STEP_BYTES) * s.key_columns);
    return s;
}

static size_t attention_bytes(size_t keys, size_t depth, size_t value_depth)
{
    return lay_out_head(NULL, keys, depth, value_depth).bytes;
}

/* Returns where a column starts in a packed B operand, and in `*stride` its k-steps' spacing. */
INLINE float *packed_column(float *packed, size_t steps, size_t columns, size_t column,
                            size_t *stride)
{
    const size_t panel = column - column % PANEL_COLUMNS;
    *stride = smaller(columns - panel, PANEL_COLUMNS);
    return packed + panel * steps + (column - panel);
}

/* An index past the end gives the last key, so that padding changes no maximum. */
INLINE const float *key_at(const attention_head *h, size_t key)
{
    return h->k + h->key_rows[smaller(key, h->keys - 1)] * h->qk_stride;
}

INLINE const float *value_at(const attention_head *h, size_t key)
{
    return h->v + h->key_rows[key] * h->v_stride;
}

/* Sets a bias for each column of the scores, which masks the padding. */
INLINE void pack_key_bias(const attention_head *h, const head_scratch *s)
{
    for (size_t j = 0; j < h->keys; j++)
        s->key_bias[j] = h->key_bias ? h->key_bias[h->key_rows[j]] : 0;
    for (size_t j = h->keys; j < s->key_columns; j++)
        s->key_bias[j] = -INFINITY;
}

/* Transposes a block and stores its first `count` rows. */
INLINE void store_transposed(floats block[LANES], size_t count, float *to, size_t stride)
{
    transpose(block);
    UNROLL (i, LANES)
        if (i < count)
            store(to + i * stride, block[i]);
}

/* Prefetches the next tile of queries, and this tile's share of the next head's keys and values. A
 * head's rows are too short and too far apart for the hardware prefetcher. */
INLINE void prefetch_next_tile(const attention_head *h, size_t query)
{
    const size_t qk_bytes = h->depth * sizeof(float), v_bytes = h->value_depth * sizeof(float);
    for (size_t i = query; i < smaller(query + TILE_ROWS, h->queries); i++) {
        const size_t next = i + TILE_ROWS;
        prefetch(next < h->queries ? h->q + next * h->qk_stride
                                   : h->q + i % TILE_ROWS * h->qk_stride + h->depth,
                 qk_bytes, false);
        if (i < h->keys) {
            prefetch(key_at(h, i) + h->depth, qk_bytes, false);
            prefetch(value_at(h, i) + h->value_depth, v_bytes, false);
        }
        prefetch_sink(&h->sink, h->row + i, h->column, h->value_depth);
    }
}

/* Writes s->totals divided by the softmax sums (zeros if a sum is 0), times any column `scales`. */
INLINE void emit_normalized(const attention_head *h, const head_scratch *s, size_t query,
                            size_t rows, const float exp_sums[TILE_ROWS], const float *scales)
{
    for (size_t r = 0; r < rows; r++) {
        const float inverse = exp_sums[r] == 0 ? 0 : 1 / exp_sums[r];
        FOR_VECTORS(h->value_depth, {
            const floats mean = load(s->totals + r * s->value_columns + i) * inverse;
            emit(&h->sink, h->row + query + r, h->column + i, n,
                 scales ? mean * load(scales + i) : mean);
        });
    }
}

#endif
