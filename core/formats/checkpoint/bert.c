/* BERT and its relatives, which differ in their config's keys, their modules' names, their
 * positions and their classifier. */
#include "core/formats/checkpoint/encoder.h"

/* What transformers assumes where the config is silent. */
typedef struct defaults {
    int64_t vocabulary, width, inner_width, heads;
} defaults;

static const defaults bert_defaults = {30522, 768, 3072, 12};
static const defaults roberta_defaults = {50265, 768, 3072, 12};
static const defaults mpnet_defaults = {30527, 768, 3072, 12};
static const defaults electra_defaults = {30522, 256, 1024, 4};

enum {
    DEFAULT_POSITIONS = 512,
    DEFAULT_TOKEN_TYPES = 2,
    DEFAULT_LAYERS = 12,
    DEFAULT_DISTILBERT_LAYERS = 6,
    DEFAULT_ELECTRA_EMBEDDING_WIDTH = 128,
    DEFAULT_ROBERTA_PAD = 1
};
#define DEFAULT_EPSILON 1e-12

/* These are fixed in transformers' code, whatever the config says. */
enum { MPNET_PAD = 1, MPNET_BUCKETS = 32, MPNET_MAX_DISTANCE = 128 };

static const layer_names bert_layer = {
    .list = "encoder.layer",
    .attention = "attention.self",
    .query = "attention.self.query",
    .key = "attention.self.key",
    .value = "attention.self.value",
    .attention_output = "attention.output.dense",
    .attention_norm = "attention.output.LayerNorm",
    .inner = "intermediate.dense",
    .output = "output.dense",
    .output_norm = "output.LayerNorm",
};

static const layer_names distilbert_layer = {
    .list = "transformer.layer",
    .attention = "attention",
    .query = "attention.q_lin",
    .key = "attention.k_lin",
    .value = "attention.v_lin",
    .attention_output = "attention.out_lin",
    .attention_norm = "sa_layer_norm",
    .inner = "ffn.lin1",
    .output = "ffn.lin2",
    .output_norm = "output_layer_norm",
};

static const layer_names mpnet_layer = {
    .list = "encoder.layer",
    .attention = "attention.attn",
    .query = "attention.attn.q",
    .key = "attention.attn.k",
    .value = "attention.attn.v",
    .attention_output = "attention.attn.o",
    .attention_norm = "attention.LayerNorm",
    .inner = "intermediate.dense",
    .output = "output.dense",
    .output_norm = "output.LayerNorm",
};

static const family bert = {
    .class_prefixes = {"Bert"},
    .base = "bert.",
    .layer = &bert_layer,
    .has_pooler = true,
    .classifier = "classifier",
};

static const family distilbert = {
    .class_prefixes = {"DistilBert"},
    .base = "distilbert.",
    .layer = &distilbert_layer,
    .summary = "pre_classifier",
    .summary_activation = "relu",
    .classifier = "classifier",
};

static const family roberta = {
    .class_prefixes = {"Roberta", "XLMRoberta", "Camembert"},
    .base = "roberta.",
    .layer = &bert_layer,
    .has_pooler = true,
    .summary = "classifier.dense",
    .summary_activation = "tanh",
    .classifier = "classifier.out_proj",
    .positions_follow_padding = true,
};

static const family mpnet = {
    .class_prefixes = {"MPNet"},
    .base = "mpnet.",
    .layer = &mpnet_layer,
    .has_pooler = true,
    .summary = "classifier.dense",
    .summary_activation = "tanh",
    .classifier = "classifier.out_proj",
    .positions_follow_padding = true,
};

static const family electra = {
    .class_prefixes = {"Electra"},
    .base = "electra.",
    .layer = &bert_layer,
    .summary = "classifier.dense",
    .summary_activation = "gelu",
    .classifier = "classifier.out_proj",
};

/* Reads the sizes from a config that uses BERT's keys. */
static encoder read_encoder(loader *l, const family *f, const defaults *absent)
{
    const char *positions = config_text(l, "position_embedding_type", "absolute");
    if (strcmp(positions, "absolute") != 0)
        CONFIG_FAIL(l, QRT_UNSUPPORTED, "\"position_embedding_type\": \"%s\" is not supported",
                    positions);
    encoder e = {.loader = l, .family = f};
    e.vocabulary = config_size(l, "vocab_size", absent->vocabulary);
    e.positions = config_size(l, "max_position_embeddings", DEFAULT_POSITIONS);
    e.embedding_width = e.width = config_size(l, "hidden_size", absent->width);
    e.inner_width = config_size(l, "intermediate_size", absent->inner_width);
    e.heads = config_size(l, "num_attention_heads", absent->heads);
    e.layers = config_size(l, "num_hidden_layers", DEFAULT_LAYERS);
    e.token_types = config_size(l, "type_vocab_size", DEFAULT_TOKEN_TYPES);
    e.activation = config_activation(l, "hidden_act", "gelu");
    e.epsilon = (float)config_real(l, "layer_norm_eps", DEFAULT_EPSILON);
    return e;
}

void load_bert(loader *l)
{
    encoder e = read_encoder(l, &bert, &bert_defaults);
    load_encoder(&e);
}

void load_roberta(loader *l)
{
    encoder e = read_encoder(l, &roberta, &roberta_defaults);
    e.pad = config_index(l, "pad_token_id", DEFAULT_ROBERTA_PAD);
    load_encoder(&e);
}

void load_mpnet(loader *l)
{
    encoder e = read_encoder(l, &mpnet, &mpnet_defaults);
    e.pad = MPNET_PAD;
    e.token_types = 0;
    if (config_size(l, "relative_attention_num_buckets", MPNET_BUCKETS) != MPNET_BUCKETS)
        CONFIG_FAIL(l, QRT_UNSUPPORTED, "MPNet's \"relative_attention_num_buckets\" must be %d",
                    MPNET_BUCKETS);
    e.buckets = (bias_buckets){e.heads, MPNET_BUCKETS, MPNET_MAX_DISTANCE, .causal = false};
    load_encoder(&e);
}

void load_electra(loader *l)
{
    encoder e = read_encoder(l, &electra, &electra_defaults);
    e.embedding_width = config_size(l, "embedding_size", DEFAULT_ELECTRA_EMBEDDING_WIDTH);
    load_encoder(&e);
}

/* For three of its keys, transformers also accepts BERT's, and prefers them. */
void load_distilbert(loader *l)
{
    const defaults *absent = &bert_defaults;
    encoder e = {.loader = l, .family = &distilbert, .epsilon = (float)DEFAULT_EPSILON};
    e.vocabulary = config_size(l, "vocab_size", absent->vocabulary);
    e.positions = config_size(l, "max_position_embeddings", DEFAULT_POSITIONS);
    e.width = config_size(l, "hidden_size", config_size(l, "dim", absent->width));
    e.embedding_width = e.width;
    e.inner_width = config_size(l, "hidden_dim", absent->inner_width);
    e.heads = config_size(l, "num_attention_heads", config_size(l, "n_heads", absent->heads));
    e.layers =
        config_size(l, "num_hidden_layers", config_size(l, "n_layers", DEFAULT_DISTILBERT_LAYERS));
    e.activation = config_activation(l, "activation", "gelu");
    load_encoder(&e);
}
