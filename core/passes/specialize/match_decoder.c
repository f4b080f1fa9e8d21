/* The decoder is every node that depends on the decoder's input ids. Its layers are matched by
 * structure. Masks are exported in too many forms for that, so they are evaluated and checked. */
#include "core/passes/specialize/match_decoder.h"

#include "core/ops/evaluate.h"
#include "core/passes/specialize/rows.h"

enum { BATCH_AXIS, HEAD_AXIS, QUERY_AXIS, KEY_AXIS, BIAS_RANK };
enum { PROBE_LENGTH = 24 };

static qrt_status refuse(const decoder *d, const node *n, const char *reason, qrt_error *error)
{
    return FAIL(error, QRT_UNSUPPORTED,
                "%s: the decoder cannot be run a token at a time: %s \"%s\" %s", d->graph->source,
                op_row_of(n->op)->name, n->name, reason);
}

/* ---- Structure ---- */

static bool is_marked(const bool *marks, const value *v)
{
    return v && marks[v->id];
}

/* Returns NULL if `n` treats a token the same at every position, or else the reason why not. */
static const char *check_row_wise(const decoder *d, const node *n, const bool *from_tokens)
{
    const token_layout layout = {d->batch, d->target_length};
    /* An imported per-run scale then covers one step's rows, as in a decoder with a past. */
    const bool projects_rows =
        n->op == OP_LINEAR && n->outputs[0]->rank > 2 && has_rows(layout, n->inputs[LINEAR_X]);
    if (!projects_rows && !is_row_wise(layout, n))
        return "is not known to keep tokens apart, and is not fused as Attention";
    for (int slot = 0; slot < n->input_count && !op_has(n->op, TRAIT_VIEW); slot++) {
        const value *v = n->inputs[slot];
        if (v && !v->data && !is_marked(from_tokens, v))
            return "reads a tensor that is not derived from its token, such as a position "
                   "embedding";
    }
    return NULL;
}

static const char *add_self_attention(decoder *d, const node *n, const bool *from_tokens)
{
    const decoder_layer *layers = d->layers.items;
    const value *bias = n->inputs[ATTENTION_BIAS];
    if (d->layers.count && !layers[d->layers.count - 1].cross)
        return "follows a self-attention with no cross-attention between them";
    if (!is_marked(from_tokens, n->inputs[ATTENTION_V]) || n->inputs[ATTENTION_KEY_BIAS] || !bias ||
        is_marked(from_tokens, bias) || n->inputs[ATTENTION_K]->shape[1] != d->target_length ||
        bias->shape[QUERY_AXIS] != d->target_length || bias->shape[KEY_AXIS] != d->target_length)
        return "does not have exactly one mask, the causal one";
    if (d->layers.count && (bias != layers->self->inputs[ATTENTION_BIAS] ||
                            node_int(n, "heads", 0) != node_int(layers->self, "heads", 0)))
        return "differs from the first layer in its position bias or its heads";
    LIST_PUSH(d->graph->arena, d->layers, (decoder_layer){.self = n});
    return NULL;
}

static const char *add_cross_attention(decoder *d, const node *n, const bool *from_tokens)
{
    decoder_layer *layer = d->layers.count ? &d->layers.items[d->layers.count - 1] : NULL;
    value *key_bias = n->inputs[ATTENTION_KEY_BIAS];
    if (!layer || layer->cross)
        return "does not follow a self-attention";
    if (is_marked(from_tokens, n->inputs[ATTENTION_V]) || n->inputs[ATTENTION_BIAS] || !key_bias ||
        is_marked(from_tokens, key_bias) || key_bias->shape[1] != d->source_length ||
        (d->key_bias && key_bias != d->key_bias))
        return "is masked by something other than the attention mask";
    d->key_bias = key_bias;
    layer->cross = n;
    return NULL;
}

static const char *add_node(decoder *d, const node *n, const bool *from_tokens)
{
    if (n->op != OP_ATTENTION)
        return check_row_wise(d, n, from_tokens);
    if (node_attribute(n, "score_grid", ATTRIBUTE_FLOATS) ||
        node_attribute(n, "weight_grid", ATTRIBUTE_FLOATS))
        return "quantizes its scores; quantize the float model with qrt instead";
    const value *q = n->inputs[ATTENTION_Q];
    if (!is_marked(from_tokens, q) || !has_rows((token_layout){d->batch, d->target_length}, q))
        return "has queries that are not the decoder's tokens";
    return is_marked(from_tokens, n->inputs[ATTENTION_K]) ? add_self_attention(d, n, from_tokens)
                                                          : add_cross_attention(d, n, from_tokens);
}

static qrt_status find_layers(decoder *d, qrt_error *error)
{
    const graph *g = d->graph;
    bool *from_tokens = ARENA_NEW(g->arena, bool, g->value_ids);
    from_tokens[g->inputs.items[SEQ2SEQ_DECODER_IDS]->id] = true;
    FOR_EACH_NODE (n, g) {
        bool reads_tokens = false;
        for (int slot = 0; slot < n->input_count; slot++)
            reads_tokens = reads_tokens || is_marked(from_tokens, n->inputs[slot]);
        const char *reason = reads_tokens ? add_node(d, n, from_tokens) : NULL;
        if (reason)
            return refuse(d, n, reason, error);
        for (int i = 0; i < n->output_count; i++)
            from_tokens[n->outputs[i]->id] = reads_tokens;
    }
    if (!d->layers.count || !d->layers.items[d->layers.count - 1].cross)
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s: the decoder is not made of layers of self-attention and cross-attention",
                    g->source);
    return QRT_OK;
}

static qrt_status find_extents(decoder *d, qrt_error *error)
{
    value *const *inputs = d->graph->inputs.items;
    d->batch = inputs[SEQ2SEQ_IDS]->shape[0];
    d->source_length = inputs[SEQ2SEQ_IDS]->shape[1];
    d->target_length = inputs[SEQ2SEQ_DECODER_IDS]->shape[1];
    if (d->batch->kind != DIM_SYMBOL || d->source_length->kind != DIM_SYMBOL ||
        d->target_length->kind != DIM_SYMBOL || d->source_length == d->target_length ||
        !same_shape(inputs[SEQ2SEQ_IDS], inputs[SEQ2SEQ_MASK]) ||
        inputs[SEQ2SEQ_DECODER_IDS]->shape[0] != d->batch ||
        dim_fixed(d->graph->outputs.items->value->shape[2]) < 1)
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s: to generate, the batch and both lengths must be free to vary; export the "
                    "model with dynamic axes",
                    d->graph->source);
    return QRT_OK;
}

/* ---- Masks ---- */

/* Evaluates `v` for a source of two tokens and one of padding. Only `mask`, if given, has data. */
static qrt_status probe(arena *a, const decoder *d, const value *v, const int64_t *mask,
                        int64_t target_length, tensor *result, qrt_error *error)
{
    const tensor inputs[SEQ2SEQ_INPUTS] = {
        [SEQ2SEQ_IDS] = {QRT_I64, 2, {1, 3}, NULL},
        [SEQ2SEQ_MASK] = {QRT_I64, 2, {1, 3}, (void *)mask},
        [SEQ2SEQ_DECODER_IDS] = {QRT_I64, 2, {1, target_length}, NULL}};
    const qrt_status status = evaluate_value(a, d->graph, v, inputs, result, error);
    if (status == QRT_OK)
        return QRT_OK;
    return FAIL_AT(error, status, "%s: the decoder's mask \"%s\" cannot be computed in advance",
                   d->graph->source, v->name);
}

/* Whether the [query, key] bias `square` hides future keys, and otherwise depends on distance
 * alone. `row` is the last row of the same bias for a longer text. */
static bool is_causal_by_distance(const tensor *square, const tensor *row)
{
    const int64_t length = square->shape[KEY_AXIS];
    const int64_t longer = row->shape[KEY_AXIS];
    const float *at = square->data;
    for (int64_t head = 0; head < square->shape[HEAD_AXIS]; head++) {
        const float *at_distance_0 = (const float *)row->data + (head + 1) * longer - 1;
        for (int64_t query = 0; query < length; query++)
            for (int64_t key = 0; key < length; key++, at++)
                if (key > query ? !(*at < MASKED_BIAS / 2) : *at != at_distance_0[key - query])
                    return false;
    }
    return true;
}

static qrt_status check_masks(arena *a, const decoder *d, qrt_error *error)
{
    const decoder_layer *first = d->layers.items;
    tensor square, row, by_key;
    TRY(probe(a, d, first->self->inputs[ATTENTION_BIAS], NULL, PROBE_LENGTH, &square, error));
    TRY(probe(a, d, d->bias_row, NULL, PROBE_LENGTH + 1, &row, error));
    if (!is_causal_by_distance(&square, &row))
        return refuse(d, first->self, "is not causal, or its bias depends on more than distance",
                      error);
    TRY(probe(a, d, d->key_bias, (const int64_t[]){1, 1, 0}, 1, &by_key, error));
    const float *bias = by_key.data;
    if (bias[0] != 0 || bias[1] != 0 || !(bias[2] <= MASKED_BIAS))
        return refuse(d, first->cross, "does not hide the same tokens as the attention mask",
                      error);
    return QRT_OK;
}

static qrt_status build_bias_row(decoder *d, qrt_error *error)
{
    const node *self = d->layers.items->self;
    builder b = {.graph = d->graph, .name = "position_bias", .error = error};
    value *row = build_last_row(&b, self->inputs[ATTENTION_BIAS], QUERY_AXIS);
    TRY(b.status);
    row = build_last_row(&b, row, BATCH_AXIS);
    const dim *one = dim_constant(d->graph->dims, 1);
    const dim *heads = dim_constant(d->graph->dims, node_int(self, "heads", 1));
    if (b.status == QRT_OK && row->shape[HEAD_AXIS] != heads)
        row = BUILD(&b, OP_EXPAND, row,
                    build_dims(&b, (const dim *[]){one, heads, one, d->target_length}, BIAS_RANK));
    d->bias_row = row;
    return b.status;
}

qrt_status match_decoder(arena *a, const graph *g, decoder *result, qrt_error *error)
{
    if (!graph_is_seq2seq(g))
        return FAIL(error, QRT_UNSUPPORTED, "%s: not an encoder-decoder model", g->source);
    *result = (decoder){.graph = graph_clone(a, g)};
    TRY(find_extents(result, error));
    TRY(find_layers(result, error));
    TRY(build_bias_row(result, error));
    arena *scratch = arena_create(a);
    const qrt_status status = check_masks(scratch, result, error);
    arena_destroy(scratch);
    return status;
}
