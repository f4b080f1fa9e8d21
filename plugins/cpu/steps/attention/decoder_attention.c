/* A decoder's self-attention over its KV cache, and its cross-attention. An item is several heads
 * of one sample, which are adjacent in memory: as many as still leave work for every thread. */
#include "steps/steps.h"

enum { Q, K, V };
enum { CACHE = V + 1, ENTRIES, BIAS };
enum { KEY_BIAS = V + 1, Q_OFFSETS = KEY_BIAS + 2, KV_OFFSETS, INPUTS };
enum bias_axis { ROW_AXIS, HEAD_AXIS, QUERY_AXIS, KEY_AXIS };

enum { ITEMS_PER_THREAD = 2 };

typedef struct decoder_attention decoder_attention;
struct decoder_attention {
    /* Fills in `d` for a sample's heads from `head` on. Returns false to skip the sample. */
    bool (*locate)(const decoder_attention *a, worker *w, size_t sample, size_t head,
                   direct_attention *d);
    const qrt_node *node;
    slot_id slots[INPUTS];
    step_output output;
    size_t heads, depth, value_depth;
    float scale;
    qrt_dim samples, max_keys;
    size_t extra_samples; /* 1 if `samples` is the length of an offsets list, else 0 */
};

static float *floats_of(const decoder_attention *a, const worker *w, size_t input)
{
    return w->addresses[a->slots[input]];
}

static void run_decoder_attention(const step *s, worker *w)
{
    const decoder_attention *a = s->data;
    if (!extent(w, a->node->outputs[0]->count) || extent(w, a->samples) <= a->extra_samples)
        return;
    const size_t samples = extent(w, a->samples) - a->extra_samples;
    const size_t parts = smaller(divide_up(w->threads * ITEMS_PER_THREAD, samples), a->heads);
    for (size_t item; take_item(w, samples * parts, &item);) {
        const size_t head = part_start(a->heads, parts, item % parts);
        direct_attention d = {.heads = part_start(a->heads, parts, item % parts + 1) - head,
                              .depth = a->depth,
                              .value_depth = a->value_depth,
                              .scale = a->scale,
                              .q_stride = a->heads * a->depth,
                              .sink = open_output(w, &a->output),
                              .column = head * a->value_depth};
        if (!a->locate(a, w, item / parts, head, &d))
            continue;
        d.q = floats_of(a, w, Q) + d.row * d.q_stride + head * d.depth;
        w->kernels->attend_directly(&d, w->scratch);
    }
}

static size_t decoder_scratch(const step *s, const kernel_set *kernels, const int64_t *capacity)
{
    return kernels->direct_bytes((size_t)capacity[((const decoder_attention *)s->data)->max_keys]);
}

static bool lower_decoder_attention(lowering *l, decoder_attention known, const char *kernel)
{
    decoder_attention *a = lower_alloc(l, sizeof *a);
    if (!a)
        return false;
    *a = known;
    const qrt_node *node = a->node;
    for (size_t i = 0; i < INPUTS; i++)
        a->slots[i] = lower_values(l, qrt_node_input(node, i));
    a->heads = (size_t)qrt_node_int(node, "heads", 1);
    a->depth = fixed_width(node->inputs[Q]) / a->heads;
    a->value_depth = fixed_width(node->inputs[V]) / a->heads;
    a->scale = qrt_node_float(node, "scale", 1);
    a->output = lower_output(l, node->outputs[0], a->heads * a->value_depth, false);
    lower_step(l, (step){.run = run_decoder_attention,
                         .scratch_bytes = decoder_scratch,
                         .data = a,
                         .node_count = 1,
                         .kernel = kernel,
                         .precision = "fp32"});
    return true;
}

/* ---- CachedAttention: a cache entry is a row of k followed by a row of v ---- */

const char *claim_cached_attention(const qrt_node *node)
{
    const qrt_operand *bias = qrt_node_input(node, BIAS);
    if (bias && bias->dims[KEY_AXIS] != node->inputs[ENTRIES]->dims[1])
        return "the bias must have an element for each key";
    return NULL;
}

static void locate_bias(const decoder_attention *a, const worker *w, size_t row, size_t head,
                        direct_attention *d)
{
    const qrt_dim *dims = a->node->inputs[BIAS]->dims;
    const size_t heads = extent(w, dims[HEAD_AXIS]);
    const size_t row_stride = extent(w, dims[ROW_AXIS]) > 1 ? heads * d->keys : 0;
    d->bias_stride = heads > 1 ? d->keys : 0;
    d->bias = floats_of(a, w, BIAS) + row * row_stride + head * d->bias_stride;
}

static bool locate_entries(const decoder_attention *a, worker *w, size_t row, size_t head,
                           direct_attention *d)
{
    const size_t key_width = a->heads * a->depth, value_width = a->heads * a->value_depth;
    const size_t capacity = extent(w, a->node->inputs[CACHE]->dims[0]);
    d->row = row;
    d->queries = 1;
    d->keys = extent(w, a->max_keys);
    d->key_rows = (const int32_t *)w->addresses[a->slots[ENTRIES]] + row * d->keys;
    for (size_t i = 0; i < d->keys; i++) {
        if ((size_t)d->key_rows[i] >= capacity) {
            w->problem = "an entry is outside the cache";
            return false;
        }
    }
    float *k = floats_of(a, w, CACHE) + head * a->depth;
    float *v = floats_of(a, w, CACHE) + key_width + d->column;
    d->k = k;
    d->v = v;
    d->k_stride = d->v_stride = key_width + value_width;
    const size_t newest = (size_t)d->key_rows[d->keys - 1] * d->k_stride;
    memcpy(k + newest, floats_of(a, w, K) + row * key_width + head * a->depth,
           d->heads * a->depth * sizeof *k);
    memcpy(v + newest, floats_of(a, w, V) + row * value_width + d->column,
           d->heads * a->value_depth * sizeof *v);
    if (a->slots[BIAS])
        locate_bias(a, w, row, head, d);
    return true;
}

bool lower_cached_attention(lowering *l, const qrt_node *node)
{
    const qrt_dim *dims = node->inputs[ENTRIES]->dims;
    const decoder_attention a = {locate_entries, node, .samples = dims[0], .max_keys = dims[1]};
    return lower_decoder_attention(l, a, "cached_attention");
}

/* ---- Attention over the encoder's keys ---- */

bool is_cross_attention(const qrt_node *node)
{
    const qrt_operand *queries = qrt_node_input(node, Q_OFFSETS);
    return queries && queries->buffer != node->inputs[KV_OFFSETS]->buffer &&
           !node->inputs[KEY_BIAS];
}

static bool locate_keys(const decoder_attention *a, worker *w, size_t sample, size_t head,
                        direct_attention *d)
{
    const int32_t *queries = (const int32_t *)w->addresses[a->slots[Q_OFFSETS]] + sample;
    const int32_t *keys = (const int32_t *)w->addresses[a->slots[KV_OFFSETS]] + sample;
    d->row = (size_t)queries[0];
    d->queries = (size_t)(queries[1] - queries[0]);
    d->keys = (size_t)(keys[1] - keys[0]);
    d->k_stride = d->q_stride;
    d->v_stride = a->heads * a->value_depth;
    /* With no keys nothing is read, but the pointers must still be valid. */
    d->k = d->v = floats_of(a, w, Q);
    if (d->keys) {
        d->k = floats_of(a, w, K) + (size_t)keys[0] * d->k_stride + head * a->depth;
        d->v = floats_of(a, w, V) + (size_t)keys[0] * d->v_stride + d->column;
    }
    return d->queries > 0;
}

bool lower_cross_attention(lowering *l, const qrt_node *node)
{
    const decoder_attention a = {
        locate_keys, node, .samples = node->inputs[KV_OFFSETS]->count, .extra_samples = 1,
        .max_keys = (qrt_dim)qrt_node_int(node, "max_keys", node->inputs[K]->dims[1])};
    return lower_decoder_attention(l, a, "cross_attention");
}
