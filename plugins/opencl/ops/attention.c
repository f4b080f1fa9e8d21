/* Attention and CachedAttention. The two kernels round differently, so the choice between them
 * depends only on the graph, never on a run's extents. */
#include "ops/ops.h"
#include "ops/walk.h"

enum { Q, K, V, KEY_BIAS, BIAS, Q_OFFSETS, KV_OFFSETS };
enum { CACHE = V + 1, ENTRIES, CACHED_BIAS };
enum { SAMPLE_AXIS, ROW_AXIS, COLUMN_AXIS };
enum { BIAS_SAMPLES, BIAS_HEADS, BIAS_QUERIES, BIAS_KEYS, BIAS_RANK };

static const qrt_attribute *key_bound(const qrt_node *node)
{
    const qrt_attribute *bound = qrt_node_attribute(node, "max_keys");
    return bound && bound->kind == QRT_ATTRIBUTE_DIMS && bound->count == 1 ? bound : NULL;
}

static qdq qdq_attribute(const qrt_node *node, const char *name)
{
    const qrt_attribute *found = qrt_node_attribute(node, name);
    return found && found->floats && found->count == 2
               ? uint8_qdq(found->floats[0], found->floats[1])
               : (qdq){0};
}

/* Whether each sample has one query, or queries are packed apart from keys, as beams are. */
static bool has_few_queries(const qrt_node *node)
{
    const qrt_operand *q_offsets = qrt_node_input(node, Q_OFFSETS);
    const qrt_operand *kv_offsets = qrt_node_input(node, KV_OFFSETS);
    if (qrt_node_attribute(node, "score_grid") || qrt_node_attribute(node, "weight_grid"))
        return false;
    return q_offsets && kv_offsets ? q_offsets->buffer != kv_offsets->buffer
                                   : node->inputs[Q]->shape[ROW_AXIS] == 1;
}

static const char *claim(const qrt_node *node)
{
    for (size_t slot = Q; slot < node->input_count; slot++)
        if (node->inputs[slot] && node->inputs[slot]->type != QRT_F32 &&
            (slot <= V || node->inputs[slot]->type != QRT_I32))
            return "attention must be float32";
    return NULL;
}

static qrt_status prepare_rows(preparation *p, step *s)
{
    s->kernel = "attention_row";
    return require_kernel(p, KERNEL_ATTENTION_ROW);
}

static qrt_status prepare(preparation *p, step *s)
{
    s->kernel = "attention";
    return has_few_queries(s->node) ? prepare_rows(p, s) : require_kernel(p, KERNEL_ATTENTION);
}

static void add_bias_strides(const dispatch *d, const qrt_operand *bias, attention_arguments *a)
{
    int64_t strides[BIAS_RANK];
    broadcast_strides(d, bias, BIAS_RANK, strides);
    a->bias_sample_stride = strides[BIAS_SAMPLES];
    a->bias_head_stride = strides[BIAS_HEADS];
    a->bias_query_stride = strides[BIAS_QUERIES];
    a->bias_key_stride = strides[BIAS_KEYS];
}

/* Returns the arguments for unpacked operands. `bias` is the index of the bias input. */
static attention_arguments arguments_of(const dispatch *d, const qrt_node *node, size_t bias)
{
    const qrt_operand *q = node->inputs[Q];
    const size_t heads = qrt_node_int(node, "heads", 1);
    attention_arguments a = {.samples = extent_of(d, q, SAMPLE_AXIS),
                             .heads = heads,
                             .queries = extent_of(d, q, ROW_AXIS),
                             .keys = extent_of(d, node->inputs[K], ROW_AXIS),
                             .depth = extent_of(d, q, COLUMN_AXIS) / heads,
                             .value_depth = extent_of(d, node->inputs[V], COLUMN_AXIS) / heads,
                             .scale = qrt_node_float(node, "scale", 1.0F),
                             .score_qdq = qdq_attribute(node, "score_grid"),
                             .weight_qdq = qdq_attribute(node, "weight_grid")};
    if (qrt_node_input(node, bias))
        add_bias_strides(d, node->inputs[bias], &a);
    return a;
}

static qrt_status launch_rows(dispatch *d, const attention_row_arguments *a,
                              const location *tensors)
{
    const size_t row_groups =
        a->attention.heads * divide_up(a->attention.value_depth, TILE_COLUMNS);
    return launch(d, KERNEL_ATTENTION_ROW, a->rows * row_groups, a, tensors);
}

static qrt_status enqueue(dispatch *d, const step *s)
{
    const qrt_node *node = s->node;
    attention_arguments a = arguments_of(d, node, BIAS);
    const size_t rows = (size_t)a.samples * a.queries;
    if (qrt_node_input(node, KV_OFFSETS))
        a.samples = count_of(d, node->inputs[KV_OFFSETS]) - 1;
    if (qrt_node_input(node, Q_OFFSETS) && key_bound(node))
        a.queries = smaller(a.queries, d->extents[key_bound(node)->ints[0]]);
    const location tensors[] = {input_at(d, s, Q),
                                input_at(d, s, K),
                                input_at(d, s, V),
                                input_at(d, s, KEY_BIAS),
                                input_at(d, s, BIAS),
                                input_at(d, s, Q_OFFSETS),
                                input_at(d, s, KV_OFFSETS),
                                output_at(d, s, 0),
                                {0},
                                {0}};
    if (has_few_queries(node))
        return launch_rows(d, &(attention_row_arguments){a, .rows = a.samples ? rows : 0}, tensors);

    const size_t tile_queries = d->device->kernels[KERNEL_ATTENTION].bands * ATTENTION_BAND_ROWS;
    const size_t groups = (size_t)a.samples * a.heads * divide_up(a.queries, tile_queries) *
                          divide_up(a.value_depth, TILE_COLUMNS);
    return launch(d, KERNEL_ATTENTION, groups, &a, tensors);
}

static qrt_status enqueue_cached(dispatch *d, const step *s)
{
    attention_row_arguments a = {arguments_of(d, s->node, CACHED_BIAS),
                                 .rows = extent_of(d, s->node->inputs[Q], SAMPLE_AXIS),
                                 .cache_entries = extent_of(d, s->node->inputs[CACHE], 0)};
    a.attention.keys = extent_of(d, s->node->inputs[ENTRIES], 1);
    if (a.attention.keys == 0 || a.cache_entries == 0)
        return FAIL(d->error, QRT_INVALID, "the KV cache has no entry for the new key");
    const location none = {0};
    return launch_rows(d, &a,
                       (location[]){input_at(d, s, Q), input_at(d, s, K), input_at(d, s, V), none,
                                    input_at(d, s, CACHED_BIAS), none, none, output_at(d, s, 0),
                                    input_at(d, s, CACHE), input_at(d, s, ENTRIES)});
}

const op attention_ops[] = {
    {.name = "Attention", claim, prepare, enqueue},
    {.name = "CachedAttention", claim, prepare_rows, enqueue_cached},
    {0},
};
