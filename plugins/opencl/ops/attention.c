#include "ops/ops.h"
#include "ops/walk.h"

enum { Q, K, V, KEY_BIAS, BIAS, Q_OFFSETS, KV_OFFSETS };
enum { SAMPLE_AXIS, ROW_AXIS, COLUMN_AXIS };
enum { BIAS_SAMPLES, BIAS_HEADS, BIAS_QUERIES, BIAS_KEYS, BIAS_RANK };

static const qrt_attribute *key_bound(const qrt_node *node)
{
    const qrt_attribute *bound = qrt_node_attribute(node, "max_keys");
    return bound && bound->kind == QRT_ATTRIBUTE_DIMS && bound->count == 1 ? bound : NULL;
}

static const char *claim(const op *row, const qrt_node *node)
{
    (void)row;
    for (size_t slot = Q; slot <= BIAS; slot++)
        if (qrt_node_input(node, slot) && node->inputs[slot]->type != QRT_F32)
            return "Attention must be float32";
    if (qrt_node_attribute(node, "score_grid") || qrt_node_attribute(node, "weight_grid"))
        return "rounded scores and weights have no OpenCL kernel";
    return NULL;
}

static qrt_status prepare(preparation *p, step *s)
{
    s->kernel = "attention";
    return require_kernel(p, KERNEL_ATTENTION);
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

static attention_arguments arguments_of(const dispatch *d, const qrt_node *node)
{
    const qrt_operand *q = node->inputs[Q];
    const qrt_operand *kv_offsets = qrt_node_input(node, KV_OFFSETS);
    const size_t heads = qrt_node_int(node, "heads", 1);
    attention_arguments a = {.samples = kv_offsets ? count_of(d, kv_offsets) - 1
                                                   : extent_of(d, q, SAMPLE_AXIS),
                             .heads = heads,
                             .queries = extent_of(d, q, ROW_AXIS),
                             .keys = extent_of(d, node->inputs[K], ROW_AXIS),
                             .depth = extent_of(d, q, COLUMN_AXIS) / heads,
                             .value_depth = extent_of(d, node->inputs[V], COLUMN_AXIS) / heads,
                             .scale = qrt_node_float(node, "scale", 1.0F)};
    if (qrt_node_input(node, Q_OFFSETS) && key_bound(node))
        a.queries = smaller(a.queries, d->extents[key_bound(node)->ints[0]]);
    if (qrt_node_input(node, BIAS))
        add_bias_strides(d, node->inputs[BIAS], &a);
    return a;
}

static qrt_status enqueue(dispatch *d, const step *s)
{
    const attention_arguments a = arguments_of(d, s->node);
    const size_t tile_queries = d->device->kernels[KERNEL_ATTENTION].bands * ATTENTION_BAND_ROWS;
    const size_t groups = (size_t)a.samples * a.heads * divide_up(a.queries, tile_queries) *
                          divide_up(a.value_depth, TILE_COLUMNS);
    const location tensors[] = {input_at(d, s, Q),          input_at(d, s, K),
                                input_at(d, s, V),          input_at(d, s, KEY_BIAS),
                                input_at(d, s, BIAS),       input_at(d, s, Q_OFFSETS),
                                input_at(d, s, KV_OFFSETS), output_at(d, s, 0)};
    return launch(d, KERNEL_ATTENTION, groups, &a, tensors);
}

const op attention_ops[] = {{.name = "Attention", claim, prepare, enqueue}, {0}};
