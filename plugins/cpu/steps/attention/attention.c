/* Attention: finds each sample's queries and keys, and divides the heads among the threads. */
#include "steps/steps.h"

enum input { Q, K, V, KEY_BIAS, BIAS, Q_OFFSETS, KV_OFFSETS, INPUTS };
enum bias_axis { SAMPLE_AXIS, HEAD_AXIS, QUERY_AXIS, KEY_AXIS };

#define MASKED_BIAS (-1e4F)

/* A key whose bias is above this outweighs a masked key, whatever their scores. */
#define OPEN_BIAS (MASKED_BIAS / 2)

/* A key whose biases add up to this or less gets no weight beside an open key. */
#define CLOSED_BIAS (MASKED_BIAS * 0.75F)

/* Threads may split a head's queries, but each part repacks the keys, so parts must be large. */
enum { LEAST_PART_QUERIES = 24 };

typedef struct attention {
    const qrt_operand *operands[INPUTS];
    slot_id slots[INPUTS];
    step_output output;
    size_t heads, depth, value_depth;
    qrt_dim max_keys;
    float scale;
    const float *score_qdq, *weight_qdq;
    bool relaxed;
} attention;

typedef struct span {
    size_t first, count;
} span;

const char *claim_attention(const qrt_node *node)
{
    const qrt_operand *bias = qrt_node_input(node, BIAS);
    if (!fixed_width(node->inputs[Q]) || !fixed_width(node->inputs[V]))
        return "the head size must be fixed";
    if (bias && bias->shape[KEY_AXIS] == 1 && bias->dims[KEY_AXIS] != node->inputs[K]->dims[1])
        return "the bias must have an element for each key";
    return NULL;
}

static size_t sample_count(const attention *a, const worker *w)
{
    const qrt_operand *offsets = a->operands[KV_OFFSETS];
    return offsets ? extent(w, offsets->count) - 1 : extent(w, a->operands[Q]->dims[0]);
}

static span sample_rows(const attention *a, const worker *w, enum input operand,
                        enum input offsets_input, size_t sample)
{
    const int32_t *offsets = w->addresses[a->slots[offsets_input]];
    if (offsets)
        return (span){(size_t)offsets[sample], (size_t)(offsets[sample + 1] - offsets[sample])};
    const size_t length = extent(w, a->operands[operand]->dims[1]);
    return (span){sample * length, length};
}

/* Lists the keys that are not masked, or all keys if none is clearly open. Dropping masked keys
 * makes a sample's result independent of how it is padded or packed. */
static size_t list_keys(const float *key_bias, size_t count, uint32_t *rows)
{
    bool any_open = false;
    for (size_t i = 0; key_bias && i < count && !any_open; i++)
        any_open = key_bias[i] > OPEN_BIAS;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!any_open || !(key_bias[i] <= MASKED_BIAS))
            rows[kept++] = (uint32_t)i;
    return kept;
}

static bool any_biased(const attention_head *h)
{
    for (size_t i = 0; i < h->keys; i++)
        if (h->key_bias[h->key_rows[i]] != 0)
            return true;
    return false;
}

static void find_bias(const attention *a, const worker *w, size_t sample, size_t head,
                      attention_head *h)
{
    const qrt_dim *dims = a->operands[BIAS]->dims;
    const size_t index[] = {sample, head, 0, 0};
    size_t offset = 0;
    for (size_t axis = SAMPLE_AXIS; axis <= KEY_AXIS; axis++) {
        const size_t length = extent(w, dims[axis]);
        offset = offset * length + (length > 1 ? index[axis] : 0);
    }
    h->bias = (const float *)w->addresses[a->slots[BIAS]] + offset;
    h->bias_stride = extent(w, dims[QUERY_AXIS]) > 1 ? extent(w, dims[KEY_AXIS]) : 0;
}

/* Scratch starts with the list of keys or, for a sample with no keys, a row of zeros. */
static size_t list_bytes(const attention *a, size_t keys)
{
    return round_up(larger(keys, larger(a->depth, a->value_depth)) * sizeof(uint32_t), CACHE_LINE);
}

static float biases_at(const attention_head *h, size_t query, size_t key)
{
    return (h->key_bias ? h->key_bias[key] : 0) + h->bias[query * h->bias_stride + key];
}

/* How many keys are left without the last ones that the biases close to every query. */
static size_t unpadded_keys(const attention_head *h)
{
    size_t count = 0;
    for (size_t query = h->bias_stride ? h->queries : 1; query-- > 0 && count < h->keys;)
        for (size_t end = h->keys; end > count; end--)
            if (!(biases_at(h, query, end - 1) <= CLOSED_BIAS))
                count = end;
    return count;
}

/* Starts at the query's own position, which causal masks and windows leave open. */
static bool has_open_key(const attention_head *h, size_t query, size_t keys)
{
    for (size_t i = 0; i < keys; i++)
        if (biases_at(h, query, (query + i) % keys) > OPEN_BIAS)
            return true;
    return false;
}

/* Integer scales must not cover padding, so relaxed attention leaves out the padding that a `bias`
 * masks. A query with no open key does attend to the padding, and is computed in FP32. */
static void attend_queries(const worker *w, const attention_head *h, size_t first, size_t end,
                           void *scratch)
{
    const size_t keys = h->relaxed && h->bias ? unpadded_keys(h) : h->keys;
    const bool padded = keys < h->keys;
    for (size_t next; first < end; first = next) {
        const bool open = !padded || has_open_key(h, first, keys);
        for (next = padded ? first + 1 : end; next < end && has_open_key(h, next, keys) == open;)
            next++;
        attention_head run = *h;
        run.queries = next - first;
        run.keys = open ? keys : h->keys;
        run.relaxed &= open;
        run.q += first * h->qk_stride;
        run.bias = h->bias ? h->bias + first * h->bias_stride : NULL;
        run.row += first;
        w->kernels->attend(&run, scratch);
    }
}

static void attend_part(const attention *a, const worker *w, size_t sample, size_t head,
                        size_t part, size_t parts)
{
    const span queries = sample_rows(a, w, Q, Q_OFFSETS, sample);
    const span keys = sample_rows(a, w, K, KV_OFFSETS, sample);
    const size_t first = part_start(queries.count, parts, part);
    const size_t end = part_start(queries.count, parts, part + 1);
    attention_head h = {.queries = queries.count,
                        .depth = a->depth,
                        .value_depth = a->value_depth,
                        .scale = a->scale,
                        .score_qdq = a->score_qdq,
                        .weight_qdq = a->weight_qdq,
                        .qk_stride = a->heads * a->depth,
                        .v_stride = a->heads * a->value_depth,
                        .key_rows = w->scratch,
                        .sink = open_output(w, &a->output),
                        .row = queries.first,
                        .column = head * a->value_depth};
    if (first == end)
        return;
    h.q = (const float *)w->addresses[a->slots[Q]] + h.row * h.qk_stride + head * h.depth;
    if (keys.count) {
        h.k = (const float *)w->addresses[a->slots[K]] + keys.first * h.qk_stride + head * h.depth;
        h.v = (const float *)w->addresses[a->slots[V]] + keys.first * h.v_stride + h.column;
        if (a->operands[KEY_BIAS])
            h.key_bias = (const float *)w->addresses[a->slots[KEY_BIAS]] + keys.first;
        if (a->operands[BIAS])
            find_bias(a, w, sample, head, &h);
        /* Keep masked keys if there is a `bias`, which may mask all of a query's open keys. */
        h.keys = list_keys(h.bias ? NULL : h.key_bias, keys.count, w->scratch);
        if (h.key_bias && !any_biased(&h))
            h.key_bias = NULL;
        h.relaxed = a->relaxed;
    } else {
        /* With no keys the result is zeros, which one all-zero key and value also give. */
        h.k = h.v = memset(w->scratch, 0, list_bytes(a, 0));
        h.keys = 1;
    }
    attend_queries(w, &h, first, end, (char *)w->scratch + list_bytes(a, keys.count));
}

static void run_attention(const step *s, worker *w)
{
    const attention *a = s->data;
    const size_t samples = sample_count(a, w), heads = samples * a->heads;
    if (!heads)
        return;
    const size_t queries = extent(w, a->operands[Q]->count) / (heads * a->depth);
    const size_t parts =
        larger(1, smaller(divide_up(w->threads, heads), queries / LEAST_PART_QUERIES));
    for (size_t item; take_item(w, heads * parts, &item);)
        attend_part(a, w, item / parts / a->heads, item / parts % a->heads, item % parts, parts);
}

static size_t attention_scratch(const step *s, const kernel_set *kernels, const int64_t *capacity)
{
    const attention *a = s->data;
    const size_t keys = larger(1, (size_t)capacity[a->max_keys]);
    return list_bytes(a, keys) + kernels->attention_bytes(keys, a->depth, a->value_depth);
}

static const float *qdq_params(const qrt_node *node, const char *name)
{
    const qrt_attribute *params = qrt_node_attribute(node, name);
    return params ? params->floats : NULL;
}

bool lower_attention(lowering *l, const qrt_node *node)
{
    const bool has_qdq = qdq_params(node, "score_grid") || qdq_params(node, "weight_grid");
    if (is_cross_attention(node) && !has_qdq)
        return lower_cross_attention(l, node);
    attention *a = lower_alloc(l, sizeof *a);
    if (!a)
        return false;
    for (size_t i = 0; i < INPUTS; i++) {
        a->operands[i] = qrt_node_input(node, i);
        a->slots[i] = lower_values(l, a->operands[i]);
    }
    a->heads = (size_t)qrt_node_int(node, "heads", 1);
    a->depth = fixed_width(a->operands[Q]) / a->heads;
    a->value_depth = fixed_width(a->operands[V]) / a->heads;
    a->max_keys = a->operands[K]->dims[1];
    if (a->operands[KV_OFFSETS])
        a->max_keys = (qrt_dim)qrt_node_int(node, "max_keys", a->max_keys);
    a->scale = qrt_node_float(node, "scale", 1);
    a->score_qdq = qdq_params(node, "score_grid");
    a->weight_qdq = qdq_params(node, "weight_grid");
    a->relaxed =
        qrt_node_int(node, "relaxed", 0) && !has_qdq && l->program->device->isa.kernels->fast_int16;
    a->output = lower_output(l, node->outputs[0], a->heads * a->value_depth, false);
    lower_step(l, (step){.run = run_attention,
                         .scratch_bytes = attention_scratch,
                         .data = a,
                         .node_count = 1,
                         .kernel = "attention",
                         .precision = a->relaxed ? "int16" : "fp32"});
    return true;
}
