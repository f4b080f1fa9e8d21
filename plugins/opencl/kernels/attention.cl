/* Attention with an online softmax, so that scores never reach global memory.
 *
 * A work-group takes TILE_QUERIES queries of one head and TILE_COLUMNS columns of their result, and
 * iterates over the keys TILE_COLUMNS at a time. Both matrix products use the same two local tiles,
 * CHUNK of the inner axis at a time, so a head may have any size. Masked keys and keys past the end
 * get a weight of exactly zero, so right padding changes no bit.
 *
 * A QDQ on the softmax weights needs the softmax's denominator first, and so takes a second
 * pass. */

#define ROWS ATTENTION_BAND_ROWS
#define TILE_QUERIES (BANDS * ROWS)
#define CHUNK 32

/* A vector of padding spreads the tiles' columns over the banks of local memory. */
#define PITCH (TILE_COLUMNS + WIDTH)

/* A part of a row-major matrix, from `first` on. */
typedef struct matrix_view {
    global const float *first;
    uint stride;
    int rows, columns; /* that remain from there; the rest reads as zero */
} matrix_view;

matrix_view view_at(matrix_view whole, int row, int column)
{
    const matrix_view part = {whole.first + row * whole.stride + column, whole.stride,
                              whole.rows - row, whole.columns - column};
    return part;
}

/* Copies a tile to local memory. Global reads are coalesced, even if the tile is transposed. */
void load_tile(matrix_view from, uint rows, uint columns, local float *tile, uint row_step,
               uint column_step)
{
    for (uint i = get_local_id(0); i < rows * columns; i += GROUP_SIZE) {
        const int row = i / columns;
        const int column = i % columns;
        const bool inside = row < from.rows && column < from.columns;
        tile[row * row_step + column * column_step] =
            inside ? from.first[row * from.stride + column] : 0.0f;
    }
}

void multiply_add(local const float *left, local const floatv *right, floatv *sums)
{
#pragma unroll 4
    for (uint i = 0; i < CHUNK; i++) {
        const floatv columns = right[i * (PITCH / WIDTH)];
#pragma unroll
        for (uint r = 0; r < ROWS; r++)
            sums[r] += left[r * PITCH + i] * columns;
    }
}

float reduce_lanes(uint reduction, local const float *lanes)
{
    float result = lanes[0];
    for (uint i = 1; i < LANES; i++)
        result = combine(reduction, result, lanes[i]);
    return result;
}

/* Applies QDQ, scale and biases to a query's scores from `key` on. Lanes past `count` get -inf. */
floatv bias_scores(const attention_arguments *a, floatv products, uint key, int count,
                   global const float *key_bias, global const float *bias_row)
{
    float order[WIDTH];
#pragma unroll
    for (uint i = 0; i < WIDTH; i++)
        order[i] = i;
    floatv scores = apply_qdq(a->score_qdq, products) * a->scale;
    if (key_bias)
        scores += load_some(key_bias + key, count);
    if (bias_row)
        scores += a->bias_key_stride ? load_some(bias_row + key, count) : (floatv)bias_row[0];
    return select((floatv)(-INFINITY), scores, vloadv(0, order) < (float)count);
}

KERNEL attention(const attention_arguments a, global const float *q, uint q_at,
                 global const float *k, uint k_at, global const float *v, uint v_at,
                 global const float *key_bias, uint key_bias_at, global const float *bias,
                 uint bias_at, global const int *q_offsets, uint q_offsets_at,
                 global const int *kv_offsets, uint kv_offsets_at, global float *y, uint y_at)
{
    local floatv left[TILE_QUERIES * PITCH / WIDTH];
    local floatv right[CHUNK * PITCH / WIDTH];
    local float by_lane[TILE_QUERIES][LANES];

    const uint query_tiles = divide_up(a.queries, TILE_QUERIES);
    const uint column_tiles = divide_up(a.value_depth, TILE_COLUMNS);
    const uint head_groups = query_tiles * column_tiles;
    if (group_index() >= a.samples * a.heads * head_groups)
        return;
    const uint tile_query = group_index() % query_tiles * TILE_QUERIES;
    const uint tile_column = group_index() / query_tiles % column_tiles * TILE_COLUMNS;
    const uint head = group_index() / head_groups % a.heads;
    const uint sample = group_index() / head_groups / a.heads;

    const int2 query_rows = sample_rows(q_offsets + q_offsets_at, sample, a.queries);
    const int2 key_rows = sample_rows(kv_offsets + kv_offsets_at, sample, a.keys);
    if (tile_query >= query_rows.y)
        return;
    const uint stride = a.heads * a.depth;
    const uint value_stride = a.heads * a.value_depth;
    const matrix_view queries = {q + q_at + query_rows.x * stride + head * a.depth, stride,
                                 query_rows.y, a.depth};
    const matrix_view keys = {k + k_at + key_rows.x * stride + head * a.depth, stride, key_rows.y,
                              a.depth};
    const matrix_view values = {v + v_at + key_rows.x * value_stride + head * a.value_depth,
                                value_stride, key_rows.y, a.value_depth};
    if (key_bias)
        key_bias += key_bias_at + key_rows.x;
    if (bias)
        bias += bias_at + sample * a.bias_sample_stride + head * a.bias_head_stride;

    const uint lane = get_local_id(0) % LANES;
    const uint band_row = get_local_id(0) / LANES * ROWS;
    local const float *band = (local const float *)left + band_row * PITCH;

    /* For each query: the maximum score so far, and this work-item's sums relative to it. */
    float row_max[ROWS], total[ROWS];
    floatv result[ROWS];
#pragma unroll
    for (uint r = 0; r < ROWS; r++) {
        row_max[r] = -FLT_MAX;
        total[r] = 0.0f;
        result[r] = 0.0f;
    }

    const uint key_tiles = divide_up(keys.rows, TILE_COLUMNS);
    const bool has_qdq = a.weight_qdq.scale != 0.0f;
    for (uint turn = 0; turn < (has_qdq ? 2 : 1) * key_tiles; turn++) {
        const bool second_pass = turn >= key_tiles;
        const int tile_key = (second_pass ? turn - key_tiles : turn) * TILE_COLUMNS;
        floatv scores[ROWS];
#pragma unroll
        for (uint r = 0; r < ROWS; r++)
            scores[r] = 0.0f;
        for (uint d = 0; d < a.depth; d += CHUNK) {
            load_tile(view_at(queries, tile_query, d), TILE_QUERIES, CHUNK, (local float *)left,
                      PITCH, 1);
            load_tile(view_at(keys, tile_key, d), TILE_COLUMNS, CHUNK, (local float *)right, 1,
                      PITCH);
            barrier(CLK_LOCAL_MEM_FENCE);
            multiply_add(band, right + lane, scores);
            barrier(CLK_LOCAL_MEM_FENCE);
        }

        const int key = tile_key + lane * WIDTH;
#pragma unroll
        for (uint r = 0; r < ROWS; r++) {
            const uint query = min(tile_query + band_row + r, (uint)queries.rows - 1);
            global const float *bias_row = bias ? bias + query * a.bias_query_stride : 0;
            scores[r] = bias_scores(&a, scores[r], key, keys.rows - key, key_bias, bias_row);
            by_lane[band_row + r][lane] =
                second_pass ? total[r] : reduce_vector(REDUCE_MAX, scores[r]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);

#pragma unroll
        for (uint r = 0; r < ROWS; r++) {
            const float shared =
                reduce_lanes(second_pass ? REDUCE_SUM : REDUCE_MAX, by_lane[band_row + r]);
            const float new_max = second_pass ? row_max[r] : fmax(row_max[r], shared);
            floatv weights = exp(scores[r] - new_max);
            if (second_pass) {
                weights = apply_qdq(a.weight_qdq, weights / shared);
                result[r] = turn == key_tiles ? (floatv)0.0f : result[r];
            } else {
                const float rescale = exp(row_max[r] - new_max);
                total[r] = total[r] * rescale + reduce_vector(REDUCE_SUM, weights);
                result[r] *= rescale;
            }
            row_max[r] = new_max;
            left[(band_row + r) * (PITCH / WIDTH) + lane] = weights;
        }

        for (uint part = 0; part < TILE_COLUMNS; part += CHUNK) {
            load_tile(view_at(values, tile_key + part, tile_column), CHUNK, TILE_COLUMNS,
                      (local float *)right, PITCH, 1);
            barrier(CLK_LOCAL_MEM_FENCE);
            multiply_add(band + part, right + lane, result);
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }

#pragma unroll
    for (uint r = 0; r < ROWS; r++)
        by_lane[band_row + r][lane] = total[r];
    barrier(CLK_LOCAL_MEM_FENCE);

    const int column = tile_column + lane * WIDTH;
    y += y_at + query_rows.x * value_stride + head * a.value_depth + column;
#pragma unroll
    for (uint r = 0; r < ROWS; r++) {
        const int query = tile_query + band_row + r;
        const float sum = reduce_lanes(REDUCE_SUM, by_lane[band_row + r]);
        if (query < queries.rows)
            store_some(sum == 0.0f ? (floatv)0.0f : result[r] / (has_qdq ? 1.0f : sum),
                       y + query * value_stride, values.columns - column);
    }
    final_barrier();
}
