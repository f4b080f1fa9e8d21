#include "core/formats/checkpoint/encoder.h"

#include <inttypes.h>
#include <math.h>

#define POOLER "pooler.dense"

static const char *base_module(const encoder *e, const char *name)
{
    return arena_printf(e->loader->scratch, "%s%s", e->base, name);
}

static const char *layer_module(const encoder *e, int64_t layer, const char *name)
{
    return arena_printf(e->loader->scratch, "%s%s.%" PRId64 ".%s", e->base, e->family->layer->list,
                        layer, name);
}

/* ---- The encoder ---- */

/* 0, 1, ... up to `sequence`, as [1, sequence]. */
static value *add_positions(builder *b, const dim *sequence, int64_t limit)
{
    graph *g = b->graph;
    dim_require_at_most(sequence, dim_constant(g->dims, limit), "the position table");
    int64_t *numbers = ARENA_NEW(g->arena, int64_t, limit);
    for (int64_t i = 0; i < limit; i++)
        numbers[i] = i;
    value *all = graph_constant(g, "position_ids", &(tensor){QRT_I64, 2, {1, limit}, numbers});
    value *start = graph_int64s(g, (int64_t[]){0}, 1);
    value *end = build_dims(b, &sequence, 1);
    return BUILD(b, OP_SLICE, all, start, end, graph_int64s(g, (int64_t[]){1}, 1));
}

/* RoBERTa's position ids: `pad` for padding, and pad + 1, pad + 2, ... for the other tokens. */
static value *add_positions_after_padding(builder *b, value *ids, int64_t pad, int64_t limit)
{
    graph *g = b->graph;
    dim_require_at_most(ids->shape[1], dim_constant(g->dims, limit - pad - 1),
                        "the position table");
    value *padding = graph_scalar(g, QRT_I64, (double)pad);
    value *is_real = BUILD(b, OP_NOT, BUILD(b, OP_EQUAL, ids, padding));
    value *real = build_cast(b, is_real, QRT_I64);
    value *count = BUILD(b, OP_CUM_SUM, real, graph_scalar(g, QRT_I64, 1));
    return BUILD(b, OP_ADD, BUILD(b, OP_MUL, count, real), padding);
}

/* Adds a model's only token-type vector to every position vector, which saves a lookup. */
static value *fold_token_type(graph *g, const value *positions, const value *type)
{
    tensor sum = value_layout(positions);
    float *numbers = ARENA_NEW(g->arena, float, tensor_count(&sum));
    const void *by_position = constant_elements(positions);
    for (int64_t i = tensor_count(&sum); i-- > 0;)
        numbers[i] = (float)(element_real(by_position, QRT_F32, i) +
                             element_real(type->data, QRT_F32, i % sum.shape[1]));
    sum.data = numbers;
    return graph_constant(g, positions->name, &sum);
}

static value *load_embeddings(const encoder *e, const char *kind, int64_t rows)
{
    const char *name = arena_printf(e->loader->scratch, "embeddings.%s_embeddings", kind);
    return load_table(e->loader, base_module(e, name), rows, e->embedding_width);
}

static value *add_embeddings(const encoder *e, value *ids, value *type_ids)
{
    loader *l = e->loader;
    builder *b = &l->builder;
    value *words = load_embeddings(e, "word", e->vocabulary);
    value *types = e->token_types > 0 ? load_embeddings(e, "token_type", e->token_types) : NULL;
    value *positions = load_embeddings(e, "position", e->positions);
    if (b->status != QRT_OK)
        return ids;
    if (types && !type_ids)
        positions = fold_token_type(b->graph, positions, types);
    b->name = base_module(e, "embeddings.position_ids");
    value *position_ids = e->family->positions_follow_padding
                              ? add_positions_after_padding(b, ids, e->pad, e->positions)
                              : add_positions(b, ids->shape[1], e->positions);
    b->name = base_module(e, "embeddings");
    value *x = type_ids
                   ? BUILD(b, OP_EMBEDDING, words, ids, types, type_ids, positions, position_ids)
                   : BUILD(b, OP_EMBEDDING, words, ids, positions, position_ids);
    x = add_layer_norm(l, x, base_module(e, "embeddings.LayerNorm"), e->epsilon);
    if (e->embedding_width == e->width)
        return x;
    return add_linear(l, x,
                      (linear_layer){base_module(e, "embeddings_project"), .width = e->width});
}

/* What every layer adds to its attention scores. */
typedef struct biases {
    value *by_key, *by_distance;
} biases;

static value *add_self_attention(const encoder *e, int64_t layer, value *x, biases bias)
{
    loader *l = e->loader;
    const layer_names *f = e->family->layer;
    const char *const projections[] = {
        [ATTENTION_Q] = f->query, [ATTENTION_K] = f->key, [ATTENTION_V] = f->value};
    value *inputs[ATTENTION_INPUTS] = {
        [ATTENTION_KEY_BIAS] = bias.by_key, [ATTENTION_BIAS] = bias.by_distance};
    for (size_t i = 0; i < COUNT_OF(projections); i++)
        inputs[i] = add_linear(
            l, x, (linear_layer){layer_module(e, layer, projections[i]), .width = e->width});
    float scale = (float)(1 / sqrt((double)e->width / (double)e->heads));
    l->builder.name = layer_module(e, layer, f->attention);
    return build(&l->builder, OP_ATTENTION,
                 ATTRS(ATTR_INT("heads", e->heads), ATTR_FLOAT("scale", scale)), inputs,
                 ATTENTION_INPUTS);
}

static value *add_layer(const encoder *e, int64_t layer, value *x, biases bias)
{
    loader *l = e->loader;
    const layer_names *f = e->family->layer;
    value *y = add_self_attention(e, layer, x, bias);
    y = add_linear(
        l, y, (linear_layer){layer_module(e, layer, f->attention_output), e->width, .residual = x});
    x = add_layer_norm(l, y, layer_module(e, layer, f->attention_norm), e->epsilon);
    y = add_linear(l, x,
                   (linear_layer){layer_module(e, layer, f->inner), e->inner_width,
                                  .activation = e->activation});
    y = add_linear(l, y,
                   (linear_layer){layer_module(e, layer, f->output), e->width, .residual = x});
    return add_layer_norm(l, y, layer_module(e, layer, f->output_norm), e->epsilon);
}

static value *add_encoder(const encoder *e)
{
    builder *b = &e->loader->builder;
    graph *g = b->graph;
    const dim *shape[2];
    shape[0] = dim_symbol(g->dims, "batch");
    shape[1] = dim_symbol(g->dims, "sequence");
    value *ids = graph_add_input(g, "input_ids", QRT_I64, 2, shape);
    value *mask = graph_add_input(g, "attention_mask", QRT_I64, 2, shape);
    const bool typed = e->token_types > (e->family->positions_follow_padding ? 1 : 0);
    value *type_ids = typed ? graph_add_input(g, "token_type_ids", QRT_I64, 2, shape) : NULL;
    value *x = add_embeddings(e, ids, type_ids);
    biases bias = {.by_key = add_key_bias(b, mask)};
    if (e->buckets.count > 0)
        bias.by_distance = add_position_bias(
            e->loader, base_module(e, "encoder.relative_attention_bias"), &e->buckets, shape[1]);
    for (int64_t layer = 0; layer < e->layers && b->status == QRT_OK; layer++)
        x = add_layer(e, layer, x, bias);
    return x;
}

/* ---- The heads ---- */

static void add_output(const encoder *e, const char *name, value *v)
{
    if (e->loader->builder.status == QRT_OK)
        graph_add_output(e->loader->builder.graph, name, v);
}

static value *add_pick(builder *b, const char *name, value *x, int axis, int index)
{
    b->name = name;
    return BUILD_WITH(b, OP_GATHER, ATTRS(ATTR_INT("axis", axis)), x,
                      graph_scalar(b->graph, QRT_I64, index));
}

static value *add_summary(const encoder *e, value *hidden, const char *module,
                          const char *activation)
{
    value *first = add_pick(&e->loader->builder, "first_token", hidden, 1, 0);
    return add_linear(e->loader, first, (linear_layer){module, e->width, .activation = activation});
}

static value *add_pooler(const encoder *e, value *hidden)
{
    return add_summary(e, hidden, base_module(e, POOLER), "tanh");
}

static void add_no_head(const encoder *e, value *hidden)
{
    add_output(e, "last_hidden_state", hidden);
    if (e->family->has_pooler && has_module(e->loader, base_module(e, POOLER)))
        add_output(e, "pooler_output", add_pooler(e, hidden));
}

static void drop_pretraining_head(const encoder *e, value *hidden)
{
    log_info("%s: the pretraining head is not used; the outputs are the encoder's",
             e->loader->builder.graph->source);
    add_no_head(e, hidden);
}

static void add_logits(const encoder *e, const char *module, value *x)
{
    linear_layer classifier = {module, .width = config_label_count(e->loader)};
    add_output(e, "logits", add_linear(e->loader, x, classifier));
}

static void add_classifier(const encoder *e, value *hidden)
{
    const family *f = e->family;
    add_logits(e, f->classifier,
               f->summary ? add_summary(e, hidden, f->summary, f->summary_activation)
                          : add_pooler(e, hidden));
}

static void add_token_classifier(const encoder *e, value *hidden)
{
    add_logits(e, "classifier", hidden);
}

static void add_answer_span(const encoder *e, value *hidden)
{
    static const char *const names[] = {"start_logits", "end_logits"};
    value *logits =
        add_linear(e->loader, hidden, (linear_layer){"qa_outputs", .width = COUNT_OF(names)});
    for (int i = 0; i < (int)COUNT_OF(names); i++)
        add_output(e, names[i], add_pick(&e->loader->builder, names[i], logits, 2, i));
}

static const struct head {
    const char *class_suffix;
    void (*add)(const encoder *e, value *hidden);
} heads[] = {
    {"Model", add_no_head},
    {"ForMaskedLM", drop_pretraining_head},
    {"ForPreTraining", drop_pretraining_head},
    {"ForSequenceClassification", add_classifier},
    {"ForTokenClassification", add_token_classifier},
    {"ForQuestionAnswering", add_answer_span},
};

static bool is_class(const family *f, const char *name, const char *suffix)
{
    for (size_t i = 0; i < COUNT_OF(f->class_prefixes) && f->class_prefixes[i]; i++) {
        size_t length = strlen(f->class_prefixes[i]);
        if (strncmp(name, f->class_prefixes[i], length) == 0 && strcmp(name + length, suffix) == 0)
            return true;
    }
    return false;
}

/* NULL after a failure. */
static const struct head *find_head(const encoder *e)
{
    loader *l = e->loader;
    const char *prefix = e->family->class_prefixes[0];
    const char *name = config_class(l);
    const bool has_head = has_module(l, "classifier") || has_module(l, e->family->classifier) ||
                          has_module(l, "qa_outputs");
    if (l->is_pooled ? !name || !has_head : !name && !has_head)
        return &heads[0];
    if (!name) {
        CONFIG_FAIL(l, QRT_INVALID,
                    "the weights have a head, but no \"architectures\" says which; "
                    "add it, as in [\"%sForSequenceClassification\"]",
                    prefix);
        return NULL;
    }
    const char *known = "";
    for (size_t i = 0; i < COUNT_OF(heads); i++) {
        const char *candidate = arena_printf(l->scratch, "%s%s", prefix, heads[i].class_suffix);
        if (is_class(e->family, name, heads[i].class_suffix))
            return &heads[i];
        known = arena_printf(l->scratch, "%s%s%s", known, i > 0 ? ", " : "", candidate);
    }
    CONFIG_FAIL(l, QRT_UNSUPPORTED, "%s is not supported; export it to ONNX. Supported: %s", name,
                known);
    return NULL;
}

void load_encoder(encoder *e)
{
    loader *l = e->loader;
    config_refuse(l, "is_decoder");
    config_refuse(l, "add_cross_attention");
    if (e->width % e->heads != 0)
        CONFIG_FAIL(l, QRT_INVALID, "%" PRId64 " attention heads do not divide a width of %" PRId64,
                    e->heads, e->width);
    if (e->family->positions_follow_padding && e->pad + 1 >= e->positions)
        CONFIG_FAIL(l, QRT_INVALID,
                    "\"max_position_embeddings\" leaves no position after %" PRId64
                    ", which is that of padding",
                    e->pad);
    e->base = has_module(l, "embeddings.word_embeddings") ? "" : e->family->base;
    const struct head *head = find_head(e);
    if (!head || l->builder.status != QRT_OK)
        return;
    value *hidden = add_encoder(e);
    head->add(e, hidden);
    /* Such a folder is an embedder to sentence-transformers, and has a head to transformers. */
    if (l->is_pooled && head->add != add_no_head && head->add != drop_pretraining_head)
        add_output(e, "last_hidden_state", hidden);
}
