/* The step graph is the decoder applied to texts of one token, with one sample in each row. Only
 * Attention changes: self-attention gets a cache, and cross-attention reads prepare's outputs. */
#include "core/passes/specialize/build_step.h"

#include "core/ops/copy.h"
#include "core/ops/evaluate.h"
#include "core/passes/passes.h"
#include "core/passes/rewrite.h"
#include "core/passes/specialize/match_decoder.h"

static const char *cross_kv_name(arena *a, size_t layer, int slot)
{
    return arena_printf(a, "source.%zu.%s", layer, slot == ATTENTION_K ? "key" : "value");
}

/* ---- prepare ---- */

static const node *find_or_build_pack(builder *b, value *key_bias)
{
    FOR_EACH_USE (u, key_bias)
        if (u->node->op == OP_PACK)
            return u->node;
    const dim *tokens = dim_symbol(b->graph->dims, "tokens");
    b->name = "real tokens";
    return build_node(b, OP_PACK, ATTRS(ATTR_DIMS("tokens", &tokens, 1)), VALUES(key_bias, NULL),
                      NULL, PACK_OUTPUTS);
}

/* Packs every output. The last output, the key bias, only had to survive skip_padding: drop it. */
static qrt_status pack_outputs(builder *b)
{
    graph *g = b->graph;
    value *key_bias = g->outputs.items[--g->outputs.count].value;
    key_bias->output_count--;
    const node *pack = find_or_build_pack(b, key_bias);
    for (size_t i = 0; pack && i < g->outputs.count; i++) {
        value *padded = g->outputs.items[i].value;
        const node *unpacking = producer_of(padded, OP_GATHER_ROWS);
        const bool was_packed = unpacking && unpacking->inputs[1] == pack->outputs[PACK_SLOTS];
        b->name = g->outputs.items[i].name;
        graph_set_output(g, i,
                         was_packed ? unpacking->inputs[0]
                                    : BUILD(b, OP_GATHER_ROWS, padded, pack->outputs[PACK_ROWS]));
    }
    graph_sweep(g);
    return b->status;
}

static qrt_status build_prepare(arena *scratch, const decoder *d, bool keep_padding, graph *g,
                                qrt_error *error)
{
    copier c = copier_open(scratch, g, d->graph, error);
    copy_input(&c, d->graph->inputs.items[SEQ2SEQ_IDS]);
    copy_input(&c, d->graph->inputs.items[SEQ2SEQ_MASK]);
    value *key_bias = copy_value(&c, d->key_bias);
    for (size_t i = 0; i < d->layers.count; i++)
        for (int slot = ATTENTION_K; slot <= ATTENTION_V; slot++)
            graph_add_output(g, cross_kv_name(scratch, i, slot),
                             copy_value(&c, d->layers.items[i].cross->inputs[slot]));
    graph_add_output(g, "key_bias", key_bias);
    TRY(c.builder.status);
    if (!keep_padding)
        TRY(skip_padding(g, true, error));
    return pack_outputs(&c.builder);
}

/* ---- step ---- */

#define ADD_INPUT(g, name, type, ...)                                                              \
    graph_add_input(g, name, type, (int)COUNT_OF(((const dim *[]){__VA_ARGS__})),                  \
                    (const dim *[]){__VA_ARGS__})

static const dim *fixed_width(graph *g, const node *attention, int slot)
{
    return dim_constant(g->dims, dim_fixed(attention->inputs[slot]->shape[2]));
}

static void add_step_inputs(arena *scratch, const decoder *d, graph *g)
{
    dim_table *dims = g->dims;
    const dim *one = dim_constant(dims, 1);
    const dim *rows = dim_symbol(dims, "rows");
    const dim *length = dim_symbol(dims, "length");
    const dim *offsets = dim_symbol(dims, "offsets");
    const dim *tokens = dim_symbol(dims, "tokens");
    const dim *capacity = dim_symbol(dims, "capacity");
    const dim *banned = dim_symbol(dims, "banned");
    const dim *top = dim_symbol(dims, "top");
    const dim *span = dim_symbol(dims, "span");
    const dim *heads = dim_constant(dims, node_int(d->layers.items->self, "heads", 1));
    ADD_INPUT(g, "tokens", QRT_I64, rows, one);
    ADD_INPUT(g, "entries", QRT_I32, rows, length);
    ADD_INPUT(g, "position_bias", QRT_F32, one, heads, one, length);
    ADD_INPUT(g, "row_offsets", QRT_I32, offsets);
    ADD_INPUT(g, "key_offsets", QRT_I32, offsets);
    ADD_INPUT(g, "banned", QRT_I32, rows, banned);
    ADD_INPUT(g, "top", QRT_U8, top);
    ADD_INPUT(g, "span", QRT_U8, span);
    for (size_t i = 0; i < d->layers.count; i++)
        for (int slot = ATTENTION_K; slot <= ATTENTION_V; slot++)
            ADD_INPUT(g, cross_kv_name(scratch, i, slot), QRT_F32, one, tokens,
                      fixed_width(g, d->layers.items[i].cross, slot));
    for (size_t i = 0; i < d->layers.count; i++) {
        const node *self = d->layers.items[i].self;
        ADD_INPUT(g, arena_printf(scratch, "cache.%zu", i), QRT_F32, capacity,
                  dim_add(fixed_width(g, self, ATTENTION_K), fixed_width(g, self, ATTENTION_V)));
    }
}

/* Builds an `op` with the name and attributes of `like`, plus `extra` unless its name is NULL. */
static value *build_attention(builder *b, op_id op, const node *like, attribute extra,
                              value *const *inputs, int input_count)
{
    b->name = like->name;
    return build(b, op,
                 ATTRS(ATTR_INT("heads", node_int(like, "heads", 1)),
                       ATTR_FLOAT("scale", node_float(like, "scale", 1)),
                       ATTR_INT("relaxed", node_int(like, "relaxed", 0)), extra),
                 inputs, input_count);
}

static void copy_self_attention(copier *c, const node *n, value *cache)
{
    value *const *step_inputs = c->builder.graph->inputs.items;
    value *inputs[CACHED_INPUTS] = {[CACHED_CACHE] = cache,
                                    [CACHED_ENTRIES] = step_inputs[STEP_ENTRIES],
                                    [CACHED_BIAS] = step_inputs[STEP_BIAS]};
    inputs[CACHED_Q] = copy_value(c, n->inputs[ATTENTION_Q]);
    inputs[CACHED_K] = copy_value(c, n->inputs[ATTENTION_K]);
    inputs[CACHED_V] = copy_value(c, n->inputs[ATTENTION_V]);
    c->values[n->outputs[0]->id] =
        build_attention(&c->builder, OP_CACHED_ATTENTION, n, (attribute){0}, inputs, CACHED_INPUTS);
}

/* Reshapes [R, 1, width] to [1, R, width], or back. */
static value *swap_row_axes(builder *b, value *x)
{
    if (b->status != QRT_OK)
        return x;
    return build_reshape(b, x, (const dim *[]){x->shape[1], x->shape[0], x->shape[2]}, 3);
}

static void copy_cross_attention(copier *c, const node *n, value *const *keys_and_values)
{
    builder *b = &c->builder;
    value *const *step_inputs = b->graph->inputs.items;
    value *inputs[ATTENTION_INPUTS] = {[ATTENTION_Q] =
                                           swap_row_axes(b, copy_value(c, n->inputs[ATTENTION_Q])),
                                       [ATTENTION_K] = keys_and_values[0],
                                       [ATTENTION_V] = keys_and_values[1],
                                       [ATTENTION_Q_OFFSETS] = step_inputs[STEP_ROW_OFFSETS],
                                       [ATTENTION_KV_OFFSETS] = step_inputs[STEP_KEY_OFFSETS]};
    const attribute span = ATTR_DIMS("max_keys", step_inputs[STEP_SPAN]->shape, 1);
    c->values[n->outputs[0]->id] =
        swap_row_axes(b, build_attention(b, OP_ATTENTION, n, span, inputs, ATTENTION_INPUTS));
}

static qrt_status build_step(arena *scratch, const decoder *d, graph *g, qrt_error *error)
{
    add_step_inputs(scratch, d, g);
    value *const *step_inputs = g->inputs.items;
    copier c = copier_open(scratch, g, d->graph, error);
    c.values[d->graph->inputs.items[SEQ2SEQ_DECODER_IDS]->id] = step_inputs[STEP_TOKENS];
    c.dims[d->batch->id] = step_inputs[STEP_TOKENS]->shape[0];
    c.dims[d->target_length->id] = step_inputs[STEP_TOKENS]->shape[1];
    value *const *cross_kv = step_inputs + STEP_FIRST_RESIDENT;
    value *const *caches = cross_kv + 2 * d->layers.count;
    for (size_t i = 0; i < d->layers.count; i++) {
        copy_self_attention(&c, d->layers.items[i].self, caches[i]);
        copy_cross_attention(&c, d->layers.items[i].cross, cross_kv + 2 * i);
    }
    value *logits = copy_value(&c, d->graph->outputs.items->value);
    c.builder.name = "top_tokens";
    const node *top = build_node(&c.builder, OP_TOP_TOKENS,
                                 ATTRS(ATTR_DIMS("k", step_inputs[STEP_TOP]->shape, 1)),
                                 VALUES(logits, step_inputs[STEP_BANNED]), NULL, TOP_OUTPUTS);
    if (!top)
        return c.builder.status;
    graph_add_output(g, "scores", top->outputs[TOP_SCORES]);
    graph_add_output(g, "ids", top->outputs[TOP_IDS]);
    graph_add_output(g, "logits", logits);
    return QRT_OK;
}

/* ---- The position bias ---- */

static qrt_status build_bias(arena *scratch, const decoder *d, graph *g, qrt_error *error)
{
    copier c = copier_open(scratch, g, d->graph, error);
    c.dims[d->batch->id] = dim_constant(g->dims, 1);
    copy_input(&c, d->graph->inputs.items[SEQ2SEQ_DECODER_IDS]);
    graph_add_output(g, "position_bias", copy_value(&c, d->bias_row));
    return c.builder.status;
}

qrt_status step_bias_table(arena *scratch, const step_graphs *d, size_t length, float *table,
                           qrt_error *error)
{
    arena *a = arena_create(scratch);
    graph *g = graph_clone(a, d->bias);
    const tensor tokens = {QRT_I64, 2, {1, (int64_t)length}, NULL};
    tensor row;
    const qrt_status status = evaluate_value(a, g, g->outputs.items->value, &tokens, &row, error);
    if (status == QRT_OK)
        memcpy(table, row.data, tensor_bytes(&row));
    arena_destroy(a);
    if (status != QRT_OK)
        return FAIL_AT(error, status, "%s: no position bias for %zu tokens", d->bias->source,
                       length);
    return QRT_OK;
}

static qrt_status build_graphs(arena *scratch, const graph *g, bool keep_padding,
                               step_graphs *result, qrt_error *error)
{
    decoder d;
    TRY(match_decoder(scratch, g, &d, error));
    choose_approximations(d.graph);
    result->prepare->exact = result->step->exact = d.graph->exact;
    result->heads = (size_t)node_int(d.layers.items->self, "heads", 1);
    TRY(build_prepare(scratch, &d, keep_padding, result->prepare, error));
    TRY(build_step(scratch, &d, result->step, error));
    return build_bias(scratch, &d, result->bias, error);
}

qrt_status build_step_graphs(arena *a, const graph *g, bool keep_padding, step_graphs *result,
                             qrt_error *error)
{
    *result = (step_graphs){.prepare = graph_create(a, g->source),
                            .step = graph_create(a, g->source),
                            .bias = graph_create(a, g->source)};
    arena *scratch = arena_create(a);
    const qrt_status status = build_graphs(scratch, g, keep_padding, result, error);
    arena_destroy(scratch);
    return status;
}
