/* T5, Flan-T5 and mT5: an encoder and a decoder with an RMS norm before each block, Linear layers
 * without biases, and a relative position bias. */
#include "core/formats/checkpoint/loader.h"
#include "core/formats/checkpoint/versions.h"
#include "core/passes/passes.h"

#include <inttypes.h>
#include <math.h>

/* What transformers assumes where the config is silent. */
enum {
    DEFAULT_WIDTH = 512,
    DEFAULT_HEAD_WIDTH = 64,
    DEFAULT_BUCKETS = 32,
    DEFAULT_MAX_DISTANCE = 128
};
#define DEFAULT_EPSILON 1e-6

typedef struct variant {
    bool multilingual;
    int64_t vocabulary, inner_width, layers, heads;
    const char *feed_forward;
} variant;

static const variant t5_defaults = {false, 32128, 2048, 6, 8, "relu"};
static const variant mt5_defaults = {true, 250112, 1024, 8, 6, "gated-gelu"};

enum { FEWEST_BUCKETS = 4, GREATEST_MAX_DISTANCE = 1 << 16 };

typedef struct t5 {
    loader *loader;
    int64_t vocabulary, width, head_width, inner_width, heads, buckets, max_distance;
    const char *activation;
    bool gated;
    bool tied;   /* the head shares the embedding table, unless the file has "lm_head" */
    bool scaled; /* the head's input is divided by the root of its width */
    float epsilon;
    value *table, *key_bias;
} t5;

typedef struct stack {
    const char *name;
    int64_t layers;
    value *encoded; /* what a decoder attends to; NULL for the encoder */
} stack;

static const char *submodule(const t5 *t, const char *module, const char *name)
{
    return arena_printf(t->loader->scratch, "%s.%s", module, name);
}

static value *add_stack_bias(const t5 *t, const stack *s, const dim *length)
{
    const bias_buckets buckets = {t->heads, t->buckets, t->max_distance, s->encoded != NULL};
    const char *module =
        submodule(t, s->name, "block.0.layer.0.SelfAttention.relative_attention_bias");
    return add_position_bias(t->loader, module, &buckets, length);
}

/* ---- Blocks ---- */

static value *project(const t5 *t, value *x, const char *module, const char *name,
                      linear_layer layer)
{
    layer.module = submodule(t, module, name);
    layer.unbiased = true;
    return add_linear(t->loader, x, layer);
}

static value *normalize(const t5 *t, value *x, const char *module, const char *name)
{
    return add_rms_norm(t->loader, x, submodule(t, module, name), t->epsilon);
}

/* `source` is NULL for self-attention. Either bias may be NULL. */
static value *add_attention(const t5 *t, const char *part, value *x, value *source, value *key_bias,
                            value *bias)
{
    static const char *const projections[] = {
        [ATTENTION_Q] = "q", [ATTENTION_K] = "k", [ATTENTION_V] = "v"};
    const char *module = submodule(t, part, source ? "EncDecAttention" : "SelfAttention");
    value *normed = normalize(t, x, part, "layer_norm");
    value *inputs[ATTENTION_INPUTS] = {[ATTENTION_KEY_BIAS] = key_bias, [ATTENTION_BIAS] = bias};
    for (size_t i = 0; i < COUNT_OF(projections); i++)
        inputs[i] = project(t, source && i != ATTENTION_Q ? source : normed, module, projections[i],
                            (linear_layer){.width = t->heads * t->head_width});
    builder *b = &t->loader->builder;
    b->name = module;
    value *attended =
        build(b, OP_ATTENTION, ATTRS(ATTR_INT("heads", t->heads), ATTR_FLOAT("scale", 1)), inputs,
              ATTENTION_INPUTS);
    return project(t, attended, module, "o", (linear_layer){.width = t->width, .residual = x});
}

static value *add_feed_forward(const t5 *t, const char *part, value *x)
{
    const char *module = submodule(t, part, "DenseReluDense");
    value *normed = normalize(t, x, part, "layer_norm");
    value *y = project(t, normed, module, t->gated ? "wi_0" : "wi",
                       (linear_layer){.width = t->inner_width, .activation = t->activation});
    if (t->gated) {
        value *linear = project(t, normed, module, "wi_1", (linear_layer){.width = t->inner_width});
        t->loader->builder.name = submodule(t, module, "gate");
        y = BUILD(&t->loader->builder, OP_MUL, y, linear);
    }
    return project(t, y, module, "wo", (linear_layer){.width = t->width, .residual = x});
}

static const char *block_part(const t5 *t, const stack *s, int64_t layer, int index)
{
    return arena_printf(t->loader->scratch, "%s.block.%" PRId64 ".layer.%d", s->name, layer, index);
}

static value *add_stack(const t5 *t, const stack *s, value *ids)
{
    builder *b = &t->loader->builder;
    value *bias = add_stack_bias(t, s, ids->shape[1]);
    b->name = submodule(t, s->name, "embed_tokens");
    value *x = BUILD(b, OP_EMBEDDING, t->table, ids);
    for (int64_t layer = 0; layer < s->layers && b->status == QRT_OK; layer++) {
        x = add_attention(t, block_part(t, s, layer, 0), x, NULL, s->encoded ? NULL : t->key_bias,
                          bias);
        if (s->encoded)
            x = add_attention(t, block_part(t, s, layer, 1), x, s->encoded, t->key_bias, NULL);
        x = add_feed_forward(t, block_part(t, s, layer, s->encoded ? 2 : 1), x);
    }
    return normalize(t, x, s->name, "final_layer_norm");
}

static value *add_head(const t5 *t, value *x)
{
    loader *l = t->loader;
    linear_layer head = {"lm_head", .width = t->vocabulary, .unbiased = true};
    if (t->tied && !has_module(l, head.module))
        head.weight = t->table;
    if (t->scaled)
        x = BUILD(&l->builder, OP_MUL, x,
                  graph_scalar(l->builder.graph, QRT_F32, 1 / sqrt((double)t->width)));
    return add_linear(l, x, head);
}

/* ---- The model ---- */

/* A file may store tied weights under any one of their names. */
static value *load_shared_table(const t5 *t)
{
    static const char *const modules[] = {"shared", "encoder.embed_tokens", "decoder.embed_tokens"};
    for (size_t i = 0; i < COUNT_OF(modules); i++)
        if (has_module(t->loader, modules[i]))
            return load_table(t->loader, modules[i], t->vocabulary, t->width);
    const bool in_head = t->tied && has_module(t->loader, "lm_head");
    return load_table(t->loader, in_head ? "lm_head" : modules[0], t->vocabulary, t->width);
}

/* "feed_forward_proj" is "ACTIVATION" or "gated-ACTIVATION"; two other keys may overrule it. */
static void read_feed_forward(t5 *t, const variant *v)
{
    static const char gated[] = "gated-";
    loader *l = t->loader;
    const char *kind = config_text(l, "feed_forward_proj", v->feed_forward);
    const bool is_gated = strncmp(kind, gated, strlen(gated)) == 0;
    const char *name = is_gated ? kind + strlen(gated) : kind;
    t->gated = config_flag(l, "is_gated_act", is_gated);
    t->activation =
        config_activation(l, "dense_act_fn", strcmp(kind, "gated-gelu") == 0 ? "gelu_new" : name);
}

/* Up to transformers 4, a head is scaled if it is tied. Version 5 calls every head tied, saves
 * T5's scaling under a key of its own, and never scales mT5's. */
static void read_head(t5 *t, const variant *v)
{
    loader *l = t->loader;
    const bool recent_mt5 = v->multilingual && saved_by_transformers_5(&l->config);
    t->tied = config_flag(l, "tie_word_embeddings", !v->multilingual || recent_mt5);
    t->scaled = config_flag(l, "scale_decoder_outputs", t->tied && !recent_mt5);
}

static void refuse_other_attention(loader *l)
{
    config_refuse(l, "tie_encoder_decoder");
    /* transformers' key-value cache obeys these, whatever the model. */
    config_refuse(l, "sliding_window");
    config_refuse(l, "attention_chunk_size");
    config_refuse(l, "layer_types");
    if (json_is_false(config_member(l->config.root, "is_causal")))
        CONFIG_FAIL(l, QRT_UNSUPPORTED, "models with \"is_causal\": false are not supported");
}

/* For some keys, transformers also accepts other models' names, and prefers them. */
static t5 read_config(loader *l, const variant *v)
{
    t5 t = {.loader = l};
    refuse_other_attention(l);
    t.vocabulary = config_size(l, "vocab_size", v->vocabulary);
    t.width = config_size(l, "hidden_size", config_size(l, "d_model", DEFAULT_WIDTH));
    t.head_width = config_size(l, "head_dim", config_size(l, "d_kv", DEFAULT_HEAD_WIDTH));
    t.inner_width = config_size(l, "d_ff", v->inner_width);
    t.heads = config_size(l, "num_attention_heads", config_size(l, "num_heads", v->heads));
    t.buckets = config_size(l, "relative_attention_num_buckets", DEFAULT_BUCKETS);
    t.max_distance = config_size(l, "relative_attention_max_distance", DEFAULT_MAX_DISTANCE);
    t.epsilon = (float)config_real(l, "layer_norm_epsilon", DEFAULT_EPSILON);
    read_head(&t, v);
    read_feed_forward(&t, v);
    if (t.buckets < FEWEST_BUCKETS || t.max_distance <= t.buckets / 2 ||
        t.max_distance > GREATEST_MAX_DISTANCE)
        CONFIG_FAIL(l, QRT_UNSUPPORTED,
                    "\"relative_attention_num_buckets\" must be at least %d, and "
                    "\"relative_attention_max_distance\" above half of it and at most %d",
                    FEWEST_BUCKETS, GREATEST_MAX_DISTANCE);
    return t;
}

/* Returns whether the model has a decoder. The second name is what transformers 2 wrote. */
static bool read_class(loader *l)
{
    const char *name = config_class(l);
    if (!name)
        return true;
    const char *as_t5 = name + (*name == 'M');
    if (strcmp(as_t5, "T5EncoderModel") == 0)
        return false;
    if (strcmp(as_t5, "T5ForConditionalGeneration") != 0 && strcmp(name, "T5WithLMHeadModel") != 0)
        CONFIG_FAIL(l, QRT_UNSUPPORTED,
                    "%s is not supported; export it to ONNX. Supported: "
                    "T5ForConditionalGeneration, T5EncoderModel, and those of MT5",
                    name);
    return true;
}

static void load_variant(loader *l, const variant *v)
{
    builder *b = &l->builder;
    graph *g = b->graph;
    t5 t = read_config(l, v);
    const bool decodes = !l->is_pooled && read_class(l);
    if (!decodes)
        config_refuse(l, "is_decoder");
    const int64_t layers = config_size(l, "num_layers", v->layers);
    const stack encoder = {"encoder", config_size(l, "num_hidden_layers", layers), NULL};
    const dim *shape[2];
    shape[0] = dim_symbol(g->dims, "batch");
    shape[1] = dim_symbol(g->dims, "sequence");
    value *ids = graph_add_input(g, seq2seq_input_names[SEQ2SEQ_IDS], QRT_I64, 2, shape);
    value *mask = graph_add_input(g, seq2seq_input_names[SEQ2SEQ_MASK], QRT_I64, 2, shape);
    t.table = load_shared_table(&t);
    t.key_bias = add_key_bias(b, mask);
    value *result = add_stack(&t, &encoder, ids);
    if (decodes) {
        const stack decoder = {"decoder", config_size(l, "num_decoder_layers", layers), result};
        shape[1] = dim_symbol(g->dims, "decoder_sequence");
        ids = graph_add_input(g, seq2seq_input_names[SEQ2SEQ_DECODER_IDS], QRT_I64, 2, shape);
        result = add_head(&t, add_stack(&t, &decoder, ids));
    }
    graph_add_output(g, decodes ? SEQ2SEQ_LOGITS : "last_hidden_state", result);
    /* A tied head that was saved beside the embeddings may be a copy of them. */
    if (b->status == QRT_OK && decodes && t.tied && has_module(l, "lm_head"))
        b->status = share_weights(g, b->error);
}

void load_t5(loader *l)
{
    load_variant(l, &t5_defaults);
}

void load_mt5(loader *l)
{
    load_variant(l, &mt5_defaults);
}
