/* Attention for one query at a time, as in decoding, and CachedAttention.
 *
 * A work-group takes one query, one head and TILE_COLUMNS columns of the result, and iterates over
 * the keys GROUP_SIZE at a time with an online softmax. Each work-item scores one key, and then the
 * bands divide the values. A cache entry holds all heads' keys, followed by all heads' values. */

/* One head's keys, or its values. */
typedef struct kv_rows {
    global const float *given; /* the node's input; with a cache, only the newest row */
    uint stride;
    global float *cache;
    global const int *entries;
    uint entry_stride, last_entry, count;
} kv_rows;

global float *cached_at(const kv_rows *h, uint key)
{
    return h->cache + min((uint)h->entries[key], h->last_entry) * h->entry_stride;
}

/* Reads the newest row from the input, since another work-group may not have cached it yet. */
global const float *kv_row_at(const kv_rows *h, uint key)
{
    if (!h->entries)
        return h->given + key * h->stride;
    return key + 1 == h->count ? h->given : cached_at(h, key);
}

void store_newest(const kv_rows *h, uint length)
{
    for (uint i = get_local_id(0); i < length; i += GROUP_SIZE)
        cached_at(h, h->count - 1)[i] = h->given[i];
}

float dot_rows(global const float *a, global const float *b, int length)
{
    floatv sums = 0.0f;
    for (int i = 0; i < length; i += WIDTH)
        sums += load_some(a + i, length - i) * load_some(b + i, length - i);
    return reduce_vector(REDUCE_SUM, sums);
}

/* The last sample that starts at `row` or before it. */
uint owner_of(global const int *offsets, uint samples, uint row)
{
    uint low = 0;
    for (uint high = samples; high - low > 1;) {
        const uint middle = (low + high) / 2;
        if (offsets[middle] <= row)
            low = middle;
        else
            high = middle;
    }
    return low;
}

KERNEL attention_row(const attention_row_arguments arguments, global const float *q, uint q_at,
                     global const float *k, uint k_at, global const float *v, uint v_at,
                     global const float *key_bias, uint key_bias_at, global const float *bias,
                     uint bias_at, global const int *q_offsets, uint q_offsets_at,
                     global const int *kv_offsets, uint kv_offsets_at, global float *y, uint y_at,
                     global float *cache, uint cache_at, global const int *entries, uint entries_at)
{
    local float shared[GROUP_SIZE];
    local floatv by_item[GROUP_SIZE];

    const attention_arguments a = arguments.attention;
    const uint column_tiles = divide_up(a.value_depth, TILE_COLUMNS);
    if (group_index() >= arguments.rows * a.heads * column_tiles)
        return;
    const uint head = group_index() / column_tiles % a.heads;
    const uint row = group_index() / column_tiles / a.heads;
    const uint sample = q_offsets ? owner_of(q_offsets + q_offsets_at, a.samples, row) : row;
    const int2 key_rows =
        entries ? (int2)(row, a.keys) : sample_rows(kv_offsets + kv_offsets_at, sample, a.keys);

    const uint stride = a.heads * a.depth;
    const uint value_stride = a.heads * a.value_depth;
    const uint value_column = head * a.value_depth;
    const kv_rows keys = {k + k_at + key_rows.x * stride + head * a.depth,
                          stride,
                          cache + cache_at + head * a.depth,
                          entries ? entries + entries_at + row * a.keys : 0,
                          stride + value_stride,
                          arguments.cache_entries - 1,
                          key_rows.y};
    kv_rows values = keys;
    values.given = v + v_at + key_rows.x * value_stride + value_column;
    values.stride = value_stride;
    values.cache = cache + cache_at + stride + value_column;
    if (entries && group_index() % column_tiles == 0) {
        store_newest(&keys, a.depth);
        store_newest(&values, a.value_depth);
    }
    q += q_at + row * stride + head * a.depth;
    const uint bias_row = bias_at + sample * a.bias_sample_stride + head * a.bias_head_stride;

    const uint item = get_local_id(0);
    const int column = group_index() % column_tiles * TILE_COLUMNS + item % LANES * WIDTH;
    const int columns = a.value_depth - column;
    float row_max = -FLT_MAX, total = 0.0f;
    floatv result = 0.0f;
    for (uint first = 0; first < keys.count; first += GROUP_SIZE) {
        const uint key = first + item;
        float score = -INFINITY;
        if (key < keys.count) {
            score = a.scale * dot_rows(q, kv_row_at(&keys, key), a.depth);
            score += key_bias ? key_bias[key_bias_at + key_rows.x + key] : 0.0f;
            score += bias ? bias[bias_row + key * a.bias_key_stride] : 0.0f;
        }
        const float new_max = fmax(row_max, group_reduce(REDUCE_MAX, score, shared));
        const float rescale = exp(row_max - new_max);
        row_max = new_max;
        shared[item] = exp(score - row_max);
        barrier(CLK_LOCAL_MEM_FENCE);

        total *= rescale;
        result *= rescale;
        for (uint i = item / LANES; i < min((uint)GROUP_SIZE, keys.count - first); i += BANDS) {
            total += shared[i];
            result += shared[i] * load_some(kv_row_at(&values, first + i) + column, columns);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    shared[item] = total;
    by_item[item] = result;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < LANES) {
        for (uint i = item + LANES; i < GROUP_SIZE; i += LANES) {
            total += shared[i];
            result += by_item[i];
        }
        store_some(total == 0.0f ? (floatv)0.0f : result / total,
                   y + y_at + row * value_stride + value_column + column, columns);
    }
    final_barrier();
}
