/* Attention, as plugin.h defines it. */
#include "core/ops/kernel.h"
#include "core/ops/rule.h"

#include <math.h>

/* ---- The shape rule ---- */

static qrt_status check_operands(const node *n, qrt_error *error)
{
    static const int ranks[ATTENTION_INPUTS] = {3, 3, 3, 2, 4, 1, 1};
    for (int slot = 0; slot < n->input_count; slot++) {
        qrt_type type = slot < ATTENTION_Q_OFFSETS ? QRT_F32 : QRT_I32;
        TRY(require_type(n->inputs[slot], TYPE_SET(type), error));
        TRY(require_rank(n->inputs[slot], ranks[slot], ranks[slot], error));
    }
    int64_t heads = node_int(n, "heads", 0);
    for (int slot = ATTENTION_Q; slot <= ATTENTION_V; slot++) {
        const dim *width = dim_resolve(n->inputs[slot]->shape[2]);
        if (heads < 1 || dim_fixed(width) < heads || width->value % heads != 0)
            return FAIL(error, QRT_INVALID, "a width of %s does not divide into %lld heads",
                        dim_text(width).text, (long long)heads);
    }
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

/* ---- The kernel ---- */

typedef struct row_range {
    int64_t first, count;
} row_range;

/* One head of one sample. */
typedef struct head {
    const kernel_call *call;
    float scale;
    int64_t sample, index, depth, value_depth;
    row_range queries, keys;
} head;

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
    return (float *)t->data + row * t->shape[2] + h->index * depth;
}

static float dot(const float *a, const float *b, int64_t count)
{
    enum { LANES = 8 }; /* separate sums, which a compiler may keep in vectors */
    float lanes[LANES] = {0}, sum = 0;
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] += a[i + lane] * b[i + lane];
    for (; i < count; i++)
        sum += a[i] * b[i];
    for (int lane = 0; lane < LANES; lane++)
        sum += lanes[lane];
    return sum;
}

static float score(const head *h, int64_t query, int64_t key)
{
    const tensor *inputs = h->call->inputs;
    const float *q = head_row(h, &inputs[ATTENTION_Q], h->queries.first + query, h->depth);
    const float *k = head_row(h, &inputs[ATTENTION_K], h->keys.first + key, h->depth);
    float result = h->scale * dot(q, k, h->depth);
    const tensor *key_bias = optional_input(h->call, ATTENTION_KEY_BIAS);
    if (key_bias)
        result += (float)real_at(key_bias, h->keys.first + key);
    const tensor *bias = optional_input(h->call, ATTENTION_BIAS);
    if (bias) {
        const int64_t place[] = {h->sample, h->index, query, key};
        int64_t at = 0;
        for (size_t i = 0; i < COUNT_OF(place); i++)
            at = at * bias->shape[i] + (bias->shape[i] == 1 ? 0 : place[i]);
        result += (float)real_at(bias, at);
    }
    return result;
}

/* One pass over the keys needs no room for the scores: whenever a greater score appears, what has
 * been summed so far is scaled down. The row starts as zeros, and stays so if no key has weight. */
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
        const float *v =
            head_row(h, &h->call->inputs[ATTENTION_V], h->keys.first + key, h->value_depth);
        for (int64_t i = 0; i < h->value_depth; i++)
            y[i] = y[i] * kept + weight * v[i];
        total = total * kept + weight;
    }
    for (int64_t i = 0; total != 0 && i < h->value_depth; i++)
        y[i] = (float)(y[i] / total);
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
    head h = {.call = call,
              .scale = node_float(call->node, "scale", 1),
              .depth = q->shape[2] / heads,
              .value_depth = y->shape[2] / heads};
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
    "Attention",     TRAIT_OWN,     3, ATTENTION_INPUTS, 1, "heads scale max_keys relaxed",
    infer_attention, run_attention,
};
