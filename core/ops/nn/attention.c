/* Attention and CachedAttention, as plugin.h defines them. */
#include "core/ops/kernel.h"
#include "core/ops/math/quantize.h"
#include "core/ops/rule.h"

#include <math.h>

/* ---- The shape rules ---- */

/* Checks that `heads` divides the widths of q, k and v, the first three inputs of both ops. */
static qrt_status check_heads(const node *n, qrt_error *error)
{
    int64_t heads = node_int(n, "heads", 0);
    for (int slot = ATTENTION_Q; slot <= ATTENTION_V; slot++) {
        const dim *width = dim_resolve(n->inputs[slot]->shape[2]);
        if (heads < 1 || dim_fixed(width) < heads || width->value % heads != 0)
            return FAIL(error, QRT_INVALID, "a width of %s does not divide into %lld heads",
                        extent_text(width).text, (long long)heads);
    }
    return QRT_OK;
}

/* The {scale, zero point} in the attribute `name`, or NULL if it is absent. */
static const float *qdq_of(const node *n, const char *name)
{
    const attribute *params = node_attribute(n, name, ATTRIBUTE_FLOATS);
    return params && params->count == 2 ? params->data : NULL;
}

static float apply_qdq(const float *qdq, float x)
{
    return qdq ? ((float)quantize_real(x, qdq[0], (int32_t)qdq[1], QRT_U8) - qdq[1]) * qdq[0] : x;
}

static qrt_status check_operands(const node *n, qrt_error *error)
{
    static const int ranks[ATTENTION_INPUTS] = {3, 3, 3, 2, 4, 1, 1};
    for (int slot = 0; slot < n->input_count; slot++) {
        qrt_type type = slot < ATTENTION_Q_OFFSETS ? QRT_F32 : QRT_I32;
        TRY(require_type(n->inputs[slot], TYPE_SET(type), error));
        TRY(require_rank(n->inputs[slot], ranks[slot], ranks[slot], error));
    }
    TRY(check_heads(n, error));
    bool packed = node_input(n, ATTENTION_KV_OFFSETS) != NULL;
    if (!packed && node_input(n, ATTENTION_Q_OFFSETS))
        return FAIL(error, QRT_INVALID, "packed queries need packed keys");
    if (packed && node_input(n, ATTENTION_BIAS))
        return FAIL(error, QRT_INVALID, "packed keys cannot have a bias");
    return QRT_OK;
}

static qrt_status infer_attention(graph *g, node *n, qrt_error *error)
{
    TRY(check_operands(n, error));
    resolve_dims_attribute(g, n, "max_keys");
    const value *q = n->inputs[ATTENTION_Q], *k = n->inputs[ATTENTION_K];
    const value *v = n->inputs[ATTENTION_V], *q_offsets = node_input(n, ATTENTION_Q_OFFSETS);
    const value *kv_offsets = node_input(n, ATTENTION_KV_OFFSETS);
    const dim *one = dim_constant(g->dims, 1), *keys = k->shape[1];
    const dim *key_batch = kv_offsets ? one : q->shape[0];
    TRY(require_shape(n, k, &(dim_shape){3, {key_batch, keys, q->shape[2]}}, error));
    TRY(require_shape(n, v, &(dim_shape){3, {key_batch, keys, v->shape[2]}}, error));
    TRY(require_shape(n, node_input(n, ATTENTION_KEY_BIAS), &(dim_shape){2, {key_batch, keys}},
                      error));
    const dim *heads = dim_constant(g->dims, node_int(n, "heads", 0));
    TRY(require_broadcasts_to(n, node_input(n, ATTENTION_BIAS),
                              &(dim_shape){4, {q->shape[0], heads, q->shape[1], keys}}, error));
    if (q_offsets)
        TRY(require_shape(n, q, &(dim_shape){3, {one, q->shape[1], q->shape[2]}}, error));
    const dim *offset_count = q_offsets ? q_offsets->shape[0] : dim_add(q->shape[0], one);
    TRY(require_shape(n, kv_offsets, &(dim_shape){1, {offset_count}}, error));
    set_output(n, 0, QRT_F32, &(dim_shape){3, {q->shape[0], q->shape[1], v->shape[2]}});
    return QRT_OK;
}

static qrt_status infer_cached_attention(graph *g, node *n, qrt_error *error)
{
    static const int ranks[CACHED_INPUTS] = {3, 3, 3, 2, 2, 4};
    for (int slot = 0; slot < n->input_count; slot++) {
        qrt_type type = slot == CACHED_ENTRIES ? QRT_I32 : QRT_F32;
        TRY(require_type(n->inputs[slot], TYPE_SET(type), error));
        TRY(require_rank(n->inputs[slot], ranks[slot], ranks[slot], error));
    }
    TRY(check_heads(n, error));
    const value *q = n->inputs[CACHED_Q], *v = n->inputs[CACHED_V];
    const value *cache = n->inputs[CACHED_CACHE], *entries = n->inputs[CACHED_ENTRIES];
    if (cache->data || cache->producer)
        return FAIL(error, QRT_INVALID, "the cache \"%s\" must be an input of the graph",
                    cache->name);
    const dim *one = dim_constant(g->dims, 1), *rows = q->shape[0], *keys = entries->shape[1];
    const dim *heads = dim_constant(g->dims, node_int(n, "heads", 0));
    const dim_shape result = {3, {rows, one, v->shape[2]}};
    for (int slot = CACHED_Q; slot <= CACHED_K; slot++)
        TRY(require_shape(n, n->inputs[slot], &(dim_shape){3, {rows, one, q->shape[2]}}, error));
    TRY(require_shape(n, v, &result, error));
    const dim *entry_width = dim_add(q->shape[2], v->shape[2]);
    TRY(require_shape(n, cache, &(dim_shape){2, {cache->shape[0], entry_width}}, error));
    TRY(require_shape(n, entries, &(dim_shape){2, {rows, keys}}, error));
    TRY(require_at_least(n, keys, 1, "the number of entries in a row", error));
    TRY(require_broadcasts_to(n, node_input(n, CACHED_BIAS),
                              &(dim_shape){4, {rows, heads, one, keys}}, error));
    set_output(n, 0, QRT_F32, &result);
    return QRT_OK;
}

/* ---- The kernels ---- */

typedef struct row_range {
    int64_t first, count;
} row_range;

/* One head of one sample. */
typedef struct head {
    const kernel_call *call;
    float scale;
    const float *score_qdq, *weight_qdq;
    int64_t sample, index, depth, value_depth;
    row_range queries, keys;
    const tensor *k, *v, *key_bias, *bias;
    int64_t value_column;   /* where the first head starts in a row of v */
    const int32_t *entries; /* if not NULL, `keys` is a range of this list of cache rows */
} head;

/* The first head of the first sample. The caller sets its operands and row ranges. */
static head first_head(const kernel_call *call)
{
    int64_t heads = node_int(call->node, "heads", 1);
    return (head){.call = call,
                  .scale = node_float(call->node, "scale", 1),
                  .score_qdq = qdq_of(call->node, "score_grid"),
                  .weight_qdq = qdq_of(call->node, "weight_grid"),
                  .depth = call->inputs[0].shape[2] / heads,
                  .value_depth = call->outputs->shape[2] / heads};
}

static int64_t key_row(const head *h, int64_t key)
{
    return h->entries ? h->entries[h->keys.first + key] : h->keys.first + key;
}

static qrt_status sample_rows(const kernel_call *call, int slot, int offsets_slot, int64_t sample,
                              row_range *rows)
{
    int64_t length = call->inputs[slot].shape[1];
    const tensor *offsets = optional_input(call, offsets_slot);
    if (!offsets) {
        *rows = (row_range){sample * length, length};
        return QRT_OK;
    }
    int64_t first = integer_at(offsets, sample), end = integer_at(offsets, sample + 1);
    if (first < 0 || end < first || end > length)
        return FAIL(call->error, QRT_INVALID, "offsets %lld to %lld are out of range for %lld rows",
                    (long long)first, (long long)end, (long long)length);
    *rows = (row_range){first, end - first};
    return QRT_OK;
}

static float *head_row(const head *h, const tensor *t, int64_t row, int64_t depth)
{
    return (float *)t->data + row * t->shape[t->rank - 1] + h->index * depth;
}

static float score(const head *h, int64_t query, int64_t key)
{
    const tensor *inputs = h->call->inputs;
    const float *q = head_row(h, &inputs[ATTENTION_Q], h->queries.first + query, h->depth);
    const float *k = head_row(h, h->k, key_row(h, key), h->depth);
    float result = h->scale * apply_qdq(h->score_qdq, dot_product(q, k, h->depth));
    if (h->key_bias)
        result += (float)real_at(h->key_bias, h->keys.first + key);
    const tensor *bias = h->bias;
    if (bias) {
        const int64_t place[] = {h->sample, h->index, query, key};
        int64_t at = 0;
        for (size_t i = 0; i < COUNT_OF(place); i++)
            at = at * bias->shape[i] + (bias->shape[i] == 1 ? 0 : place[i]);
        result += (float)real_at(bias, at);
    }
    return result;
}

/* A second pass for quantized attention weights, which need the softmax's divisor first. */
static void mix_quantized(const head *h, int64_t query, float greatest, double total, float *y)
{
    memset(y, 0, (size_t)h->value_depth * sizeof *y);
    for (int64_t key = 0; key < h->keys.count; key++) {
        float weight =
            apply_qdq(h->weight_qdq, (float)(expf(score(h, query, key) - greatest) / total));
        const float *v = head_row(h, h->v, key_row(h, key), h->value_depth) + h->value_column;
        for (int64_t i = 0; i < h->value_depth; i++)
            y[i] += weight * v[i];
    }
}

/* Online softmax: one pass over the keys, rescaling the running sums whenever a greater score
 * appears. The output row starts as zeros, and stays so if every key is masked. */
static void attend(const head *h, int64_t query)
{
    float *y = head_row(h, h->call->outputs, h->queries.first + query, h->value_depth);
    float greatest = -INFINITY;
    double total = 0;
    for (int64_t key = 0; key < h->keys.count; key++) {
        float current = score(h, query, key);
        if (current == -INFINITY)
            continue;
        float kept = 1;
        if (current > greatest) {
            kept = expf(greatest - current);
            greatest = current;
        }
        float weight = expf(current - greatest);
        const float *v = head_row(h, h->v, key_row(h, key), h->value_depth) + h->value_column;
        for (int64_t i = 0; i < h->value_depth; i++)
            y[i] = y[i] * kept + weight * v[i];
        total = total * kept + weight;
    }
    for (int64_t i = 0; total != 0 && i < h->value_depth; i++)
        y[i] = (float)(y[i] / total);
    if (h->weight_qdq && total != 0)
        mix_quantized(h, query, greatest, total, y);
}

static qrt_status run_attention(const kernel_call *call)
{
    const tensor *q = &call->inputs[ATTENTION_Q], *y = call->outputs;
    const tensor *q_offsets = optional_input(call, ATTENTION_Q_OFFSETS);
    if (tensor_count(y) == 0)
        return QRT_OK;
    memset(y->data, 0, tensor_bytes(y));
    int64_t heads = node_int(call->node, "heads", 1);
    int64_t batch = q_offsets ? q_offsets->shape[0] - 1 : q->shape[0];
    head h = first_head(call);
    h.k = &call->inputs[ATTENTION_K];
    h.v = &call->inputs[ATTENTION_V];
    h.key_bias = optional_input(call, ATTENTION_KEY_BIAS);
    h.bias = optional_input(call, ATTENTION_BIAS);
    for (h.sample = 0; h.sample < batch; h.sample++) {
        TRY(sample_rows(call, ATTENTION_Q, ATTENTION_Q_OFFSETS, h.sample, &h.queries));
        TRY(sample_rows(call, ATTENTION_K, ATTENTION_KV_OFFSETS, h.sample, &h.keys));
        for (h.index = 0; h.index < heads; h.index++)
            for (int64_t query = 0; query < h.queries.count; query++)
                attend(&h, query);
    }
    return QRT_OK;
}

const op_row op_attention = {
    "Attention",
    TRAIT_OWN,
    3,
    ATTENTION_INPUTS,
    1,
    "heads scale max_keys relaxed score_grid weight_grid",
    infer_attention,
    run_attention,
};

/* An entry is a row of k and then a row of v. */
static qrt_status run_cached_attention(const kernel_call *call)
{
    const tensor *cache = &call->inputs[CACHED_CACHE], *entries = &call->inputs[CACHED_ENTRIES];
    const tensor *k = &call->inputs[CACHED_K], *v = &call->inputs[CACHED_V], *y = call->outputs;
    if (tensor_count(y) == 0)
        return QRT_OK;
    head h = first_head(call);
    h.k = h.v = cache;
    h.value_column = k->shape[2];
    h.bias = optional_input(call, CACHED_BIAS);
    h.entries = entries->data;
    for (int64_t i = 0; i < tensor_count(entries); i++)
        if (h.entries[i] < 0 || h.entries[i] >= cache->shape[0])
            return FAIL(call->error, QRT_INVALID, "entry %d is outside a cache of %lld",
                        h.entries[i], (long long)cache->shape[0]);
    memset(y->data, 0, tensor_bytes(y));
    int64_t heads = node_int(call->node, "heads", 1), length = entries->shape[1];
    for (h.sample = 0; h.sample < y->shape[0]; h.sample++) {
        h.queries = (row_range){h.sample, 1};
        h.keys = (row_range){h.sample * length, length};
        int64_t newest = key_row(&h, length - 1) * cache->shape[1];
        copy_elements(cache, newest, k, h.sample * k->shape[2], k->shape[2]);
        copy_elements(cache, newest + h.value_column, v, h.sample * v->shape[2], v->shape[2]);
        for (h.index = 0; h.index < heads; h.index++)
            attend(&h, 0);
    }
    return QRT_OK;
}

const op_row op_cached_attention = {
    "CachedAttention",
    TRAIT_OWN,
    CACHED_BIAS,
    CACHED_INPUTS,
    1,
    "heads scale relaxed",
    infer_cached_attention,
    run_cached_attention,
};
