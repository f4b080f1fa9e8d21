/* BERT and its relatives: encoders with learned positions and a norm after each residual. They
 * differ in their config's keys, their modules' names and their classifier. */
#include "core/formats/checkpoint/loader.h"

#include <inttypes.h>
#include <math.h>

/* What transformers assumes where the config is silent. */
enum {
    DEFAULT_VOCABULARY = 30522,
    DEFAULT_POSITIONS = 512,
    DEFAULT_TOKEN_TYPES = 2,
    DEFAULT_WIDTH = 768,
    DEFAULT_INNER_WIDTH = 3072,
    DEFAULT_HEADS = 12,
    DEFAULT_BERT_LAYERS = 12,
    DEFAULT_DISTILBERT_LAYERS = 6
};
#define DEFAULT_EPSILON 1e-12

typedef struct family {
    const char *class_prefix;
    const char *base;   /* before the encoder's modules, where the checkpoint has a head */
    const char *layers; /* before a layer's number; the next nine follow it */
    const char *attention, *query, *key, *value, *attention_output, *attention_norm;
    const char *inner, *output, *output_norm;
    const char *summary, *summary_activation; /* from the first token to the classifier's input */
    bool summary_is_pooler;                   /* it is part of the encoder, not of the head */
} family;

static const family bert = {
    .class_prefix = "Bert",
    .base = "bert.",
    .layers = "encoder.layer",
    .attention = "attention.self",
    .query = "attention.self.query",
    .key = "attention.self.key",
    .value = "attention.self.value",
    .attention_output = "attention.output.dense",
    .attention_norm = "attention.output.LayerNorm",
    .inner = "intermediate.dense",
    .output = "output.dense",
    .output_norm = "output.LayerNorm",
    .summary = "pooler.dense",
    .summary_activation = "tanh",
    .summary_is_pooler = true,
};

static const family distilbert = {
    .class_prefix = "DistilBert",
    .base = "distilbert.",
    .layers = "transformer.layer",
    .attention = "attention",
    .query = "attention.q_lin",
    .key = "attention.k_lin",
    .value = "attention.v_lin",
    .attention_output = "attention.out_lin",
    .attention_norm = "sa_layer_norm",
    .inner = "ffn.lin1",
    .output = "ffn.lin2",
    .output_norm = "output_layer_norm",
    .summary = "pre_classifier",
    .summary_activation = "relu",
};

typedef struct encoder {
    loader *loader;
    const family *family;
    const char *base; /* the family's, or "" */
    int64_t width, inner_width, heads, layers;
    int64_t token_types; /* 0 if there is no such input */
    const char *activation;
    float epsilon;
} encoder;

static const char *base_module(const encoder *e, const char *name)
{
    return arena_printf(e->loader->scratch, "%s%s", e->base, name);
}

static const char *layer_module(const encoder *e, int64_t layer, const char *name)
{
    return arena_printf(e->loader->scratch, "%s%s.%" PRId64 ".%s", e->base, e->family->layers,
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

static value *add_embeddings(const encoder *e, value *ids, value *type_ids)
{
    loader *l = e->loader;
    builder *b = &l->builder;
    int64_t vocabulary = config_size(l, "vocab_size", DEFAULT_VOCABULARY);
    int64_t positions = config_size(l, "max_position_embeddings", DEFAULT_POSITIONS);
    value *inputs[2 * MAX_EMBEDDING_TABLES];
    int count = 0;
    inputs[count++] =
        load_table(l, base_module(e, "embeddings.word_embeddings"), vocabulary, e->width);
    inputs[count++] = ids;
    if (type_ids) {
        inputs[count++] = load_table(l, base_module(e, "embeddings.token_type_embeddings"),
                                     e->token_types, e->width);
        inputs[count++] = type_ids;
    }
    inputs[count++] =
        load_table(l, base_module(e, "embeddings.position_embeddings"), positions, e->width);
    if (b->status != QRT_OK)
        return ids;
    b->name = base_module(e, "embeddings.position_ids");
    inputs[count++] = add_positions(b, ids->shape[1], positions);
    b->name = base_module(e, "embeddings");
    value *sum = build(b, OP_EMBEDDING, NULL, inputs, count);
    return add_layer_norm(l, sum, base_module(e, "embeddings.LayerNorm"), e->epsilon);
}

static value *add_self_attention(const encoder *e, int64_t layer, value *x, value *key_bias)
{
    loader *l = e->loader;
    const family *f = e->family;
    const char *const projections[] = {
        [ATTENTION_Q] = f->query, [ATTENTION_K] = f->key, [ATTENTION_V] = f->value};
    value *inputs[ATTENTION_INPUTS] = {[ATTENTION_KEY_BIAS] = key_bias};
    for (size_t i = 0; i < COUNT_OF(projections); i++)
        inputs[i] = add_linear(
            l, x, (linear_layer){layer_module(e, layer, projections[i]), .width = e->width});
    float scale = (float)(1 / sqrt((double)e->width / (double)e->heads));
    l->builder.name = layer_module(e, layer, f->attention);
    return build(&l->builder, OP_ATTENTION,
                 ATTRS(ATTR_INT("heads", e->heads), ATTR_FLOAT("scale", scale)), inputs,
                 ATTENTION_INPUTS);
}

static value *add_layer(const encoder *e, int64_t layer, value *x, value *key_bias)
{
    loader *l = e->loader;
    const family *f = e->family;
    value *y = add_self_attention(e, layer, x, key_bias);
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
    value *type_ids =
        e->token_types > 0 ? graph_add_input(g, "token_type_ids", QRT_I64, 2, shape) : NULL;
    value *x = add_embeddings(e, ids, type_ids);
    value *key_bias = add_key_bias(b, mask);
    for (int64_t layer = 0; layer < e->layers && b->status == QRT_OK; layer++)
        x = add_layer(e, layer, x, key_bias);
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

static value *add_summary(const encoder *e, value *hidden)
{
    const family *f = e->family;
    value *first = add_pick(&e->loader->builder, "first_token", hidden, 1, 0);
    const char *module = f->summary_is_pooler ? base_module(e, f->summary) : f->summary;
    return add_linear(e->loader, first,
                      (linear_layer){module, e->width, .activation = f->summary_activation});
}

static void add_no_head(const encoder *e, value *hidden)
{
    add_output(e, "last_hidden_state", hidden);
    if (e->family->summary_is_pooler && has_module(e->loader, base_module(e, e->family->summary)))
        add_output(e, "pooler_output", add_summary(e, hidden));
}

static void drop_pretraining_head(const encoder *e, value *hidden)
{
    log_info("%s: the pretraining head is not used; the outputs are the encoder's",
             e->loader->builder.graph->source);
    add_no_head(e, hidden);
}

static void add_classifier(const encoder *e, value *hidden)
{
    linear_layer classifier = {"classifier", .width = config_label_count(e->loader)};
    add_output(e, "logits", add_linear(e->loader, add_summary(e, hidden), classifier));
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
    {"ForQuestionAnswering", add_answer_span},
};

/* NULL after a failure. */
static const struct head *find_head(const encoder *e)
{
    loader *l = e->loader;
    const char *prefix = e->family->class_prefix;
    const char *name = config_class(l);
    if (!name && !has_module(l, "classifier") && !has_module(l, "qa_outputs"))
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
        if (strcmp(name, candidate) == 0)
            return &heads[i];
        known = arena_printf(l->scratch, "%s%s%s", known, i > 0 ? ", " : "", candidate);
    }
    CONFIG_FAIL(l, QRT_UNSUPPORTED, "%s is not supported; export it to ONNX. Supported: %s", name,
                known);
    return NULL;
}

static void load_encoder(encoder *e)
{
    loader *l = e->loader;
    config_refuse(l, "is_decoder");
    config_refuse(l, "add_cross_attention");
    if (e->width % e->heads != 0)
        CONFIG_FAIL(l, QRT_INVALID, "%" PRId64 " attention heads do not divide a width of %" PRId64,
                    e->heads, e->width);
    e->base = has_module(l, "embeddings.word_embeddings") ? "" : e->family->base;
    const struct head *head = find_head(e);
    if (head && l->builder.status == QRT_OK)
        head->add(e, add_encoder(e));
}

void load_bert(loader *l)
{
    const char *positions = config_text(l, "position_embedding_type", "absolute");
    if (strcmp(positions, "absolute") != 0)
        CONFIG_FAIL(l, QRT_UNSUPPORTED, "\"position_embedding_type\": \"%s\" is not supported",
                    positions);
    encoder e = {.loader = l, .family = &bert};
    e.width = config_size(l, "hidden_size", DEFAULT_WIDTH);
    e.inner_width = config_size(l, "intermediate_size", DEFAULT_INNER_WIDTH);
    e.heads = config_size(l, "num_attention_heads", DEFAULT_HEADS);
    e.layers = config_size(l, "num_hidden_layers", DEFAULT_BERT_LAYERS);
    e.token_types = config_size(l, "type_vocab_size", DEFAULT_TOKEN_TYPES);
    e.activation = config_activation(l, "hidden_act", "gelu");
    e.epsilon = (float)config_real(l, "layer_norm_eps", DEFAULT_EPSILON);
    load_encoder(&e);
}

/* For three of its keys, transformers also accepts BERT's, and prefers them. */
void load_distilbert(loader *l)
{
    encoder e = {.loader = l, .family = &distilbert, .epsilon = (float)DEFAULT_EPSILON};
    e.width = config_size(l, "hidden_size", config_size(l, "dim", DEFAULT_WIDTH));
    e.inner_width = config_size(l, "hidden_dim", DEFAULT_INNER_WIDTH);
    e.heads = config_size(l, "num_attention_heads", config_size(l, "n_heads", DEFAULT_HEADS));
    e.layers =
        config_size(l, "num_hidden_layers", config_size(l, "n_layers", DEFAULT_DISTILBERT_LAYERS));
    e.activation = config_activation(l, "activation", "gelu");
    load_encoder(&e);
}
