/* The expected outputs are those of transformers 4.57.6 for the same weights. */
#include "core/formats/model.h"
#include "tests/core/formats/run.h"

#include <stdio.h>
#include <unistd.h>

#define SIZES "\"vocab_size\": 7, \"max_position_embeddings\": 5, "
#define BERT                                                                                       \
    SIZES "\"model_type\": \"bert\", \"hidden_size\": 4, \"num_hidden_layers\": 2, "               \
          "\"num_attention_heads\": 2, \"intermediate_size\": 6"
#define DISTILBERT                                                                                 \
    SIZES "\"model_type\": \"distilbert\", \"dim\": 4, \"n_layers\": 2, \"n_heads\": 2, "          \
          "\"hidden_dim\": 6"
#define CLASS(name) ", \"architectures\": [\"" name "\"]"
#define BERT_CLASSIFIER BERT CLASS("BertForSequenceClassification")
#define BERT_LOGITS FLOATS(-0.108719F, -0.527382F)

enum { WIDTH = 4, INNER = 6, LAYERS = 2 };

typedef struct shard {
    const char *header;
    LIST(uint8_t) data;
} shard;

typedef struct checkpoint {

    const char *without; /* a module to leave out */
    shard shards[2];
    const char *index;
    int count;
    qrt_type type; /* F32 unless set */
    bool distilled, unprefixed, old_names, sharded, headless;
} checkpoint;

/* Multiples of 1/256 that BF16 holds exactly, but for the norms' scales, which F16 does. */
static double element_of(const char *name, int i)
{
    int seed = 0;
    for (const char *c = name; *c; c++)
        seed += *c;
    double element = ((i * i * 7 + i * 13 + seed * 29) % 97 - 48) / 64.0;
    return strstr(name, "orm.weight") ? element / 4 + 1 : element;
}

static const char *appended(const char *list, const char *item)
{
    return list ? arena_printf(test_arena, "%s,%s", list, item) : item;
}

/* A `columns` of 0 makes a vector. */
static void add_tensor(checkpoint *c, const char *stored, const char *name, int rows, int columns)
{
    qrt_type type = c->type ? c->type : QRT_F32;
    if (type == QRT_BF16 && strstr(name, "orm.weight"))
        type = QRT_F16;
    int which = c->sharded ? c->count++ % 2 : 0;
    shard *s = &c->shards[which];
    int count = columns ? rows * columns : rows;
    size_t start = s->data.count;
    s->data.count += count * type_bytes(type);
    LIST_RESERVE(test_arena, s->data, s->data.count);
    for (int i = 0; i < count; i++)
        element_set_real(s->data.items + start, type, i, element_of(name, i));
    const char *dtype =
        type == QRT_BF16 ? "BF16" : arena_printf(test_arena, "F%zu", 8 * type_bytes(type));
    const char *shape = arena_printf(test_arena, columns ? "%d,%d" : "%d", rows, columns);
    s->header =
        appended(s->header,
                 arena_printf(test_arena,
                              "\"%s\":{\"dtype\":\"%s\",\"shape\":[%s],\"data_offsets\":[%zu,%zu]}",
                              stored, dtype, shape, start, s->data.count));
    c->index = appended(c->index, arena_printf(test_arena, "\"%s\":\"part%d\"", stored, which));
}

/* A norm has no columns, and a table no bias. */
static void add_module(checkpoint *c, const char *prefix, const char *module, int rows, int columns)
{
    static const char *const names[2][2] = {{"weight", "bias"}, {"gamma", "beta"}};
    if (c->without && strcmp(c->without, module) == 0)
        return;
    for (int i = 0; i < (strstr(module, "_embeddings") ? 1 : 2); i++) {
        const char *stored =
            arena_printf(test_arena, "%s%s.%s", prefix, module, names[c->old_names && !columns][i]);
        add_tensor(c, stored, arena_printf(test_arena, "%s.%s", module, names[0][i]), rows,
                   i ? 0 : columns);
    }
}

static void add_layers(checkpoint *c, const char *prefix)
{
    static const struct {
        const char *names[2];
        int rows, columns;
    } modules[] = {
        {{"attention.self.query", "attention.q_lin"}, WIDTH, WIDTH},
        {{"attention.self.key", "attention.k_lin"}, WIDTH, WIDTH},
        {{"attention.self.value", "attention.v_lin"}, WIDTH, WIDTH},
        {{"attention.output.dense", "attention.out_lin"}, WIDTH, WIDTH},
        {{"attention.output.LayerNorm", "sa_layer_norm"}, WIDTH, 0},
        {{"intermediate.dense", "ffn.lin1"}, INNER, WIDTH},
        {{"output.dense", "ffn.lin2"}, WIDTH, INNER},
        {{"output.LayerNorm", "output_layer_norm"}, WIDTH, 0},
    };
    for (int layer = 0; layer < LAYERS; layer++)
        for (size_t i = 0; i < COUNT_OF(modules); i++)
            add_module(c, prefix,
                       arena_printf(test_arena, "%s.layer.%d.%s",
                                    c->distilled ? "transformer" : "encoder", layer,
                                    modules[i].names[c->distilled]),
                       modules[i].rows, modules[i].columns);
}

static void write_shard(const char *name, const shard *s)
{
    const char *header = arena_printf(test_arena, "{%s}", s->header);
    uint64_t size = strlen(header);
    FILE *file = fopen(test_path(name), "wb");
    assert_non_null(file);
    fwrite(&size, sizeof size, 1, file);
    fputs(header, file);
    fwrite(s->data.items, 1, s->data.count, file);
    assert_int_equal(fclose(file), 0);
}

static void write_weights(checkpoint c)
{
    const char *base = c.distilled ? "distilbert." : "bert.";
    const char *prefix = c.unprefixed ? "" : base;
    add_module(&c, prefix, "embeddings.word_embeddings", 7, WIDTH);
    add_module(&c, prefix, "embeddings.position_embeddings", 5, WIDTH);
    add_module(&c, prefix, "embeddings.token_type_embeddings", 2, WIDTH);
    add_module(&c, prefix, "embeddings.LayerNorm", WIDTH, 0);
    add_module(&c, prefix, "pooler.dense", WIDTH, WIDTH);
    if (!c.headless) {
        add_module(&c, "", "pre_classifier", WIDTH, WIDTH);
        add_module(&c, "", "classifier", 2, WIDTH);
        add_module(&c, "", "qa_outputs", 2, WIDTH);
    }
    add_layers(&c, prefix);
    write_shard(c.sharded ? "part0" : "model.safetensors", &c.shards[0]);
    if (!c.sharded)
        return;
    write_shard("part1", &c.shards[1]);
    test_write_text("model.safetensors.index.json",
                    arena_printf(test_arena, "{\"weight_map\":{%s}}", c.index));
}

/* A later key takes the place of an earlier one. */
static qrt_status read_with(const char *config, model *m)
{
    test_write_text("config.json", arena_printf(test_arena, "{%s}", config));
    return model_read(test_arena, test_path("."), m, &test_error);
}

static qrt_request *run_with(const char *config)
{
    const named_tensor inputs[] = {{"input_ids", {QRT_I64, 2, {1, 3}, (int64_t[]){1, 6, 3}}},
                                   {"attention_mask", {QRT_I64, 2, {1, 3}, (int64_t[]){1, 1, 0}}},
                                   {"token_type_ids", {QRT_I64, 2, {1, 3}, (int64_t[]){0, 1, 1}}}};
    model m;
    assert_ok(read_with(config, &m));
    return run_graph(m.graph, inputs, strstr(config, "distilbert") ? 2 : 3);
}

static void each_head_of_bert_matches_transformers(void **state)
{
    (void)state;
    write_weights((checkpoint){0});
    const qrt_request *r = run_with(BERT CLASS("BertModel"));
    assert_output(r, 0, "last_hidden_state",
                  FLOATS(-0.042787F, -0.873386F, -0.303813F, 1.584019F, 0.222768F, -1.074615F,
                         -0.137548F, 1.364159F, 1.174613F, -1.105282F, 0.038224F, 0.274965F));
    assert_output(r, 1, "pooler_output", FLOATS(-0.434435F, 0.488061F, -0.541350F, 0.594561F));
    assert_output(run_with(BERT_CLASSIFIER), 0, "logits", BERT_LOGITS);
    r = run_with(BERT CLASS("BertForQuestionAnswering"));
    assert_output(r, 0, "start_logits", FLOATS(-0.827671F, -0.774823F, -0.726525F));
    assert_output(r, 1, "end_logits", FLOATS(0.171191F, 0.240476F, 0.533818F));
}

static void each_head_of_distilbert_matches_transformers(void **state)
{
    (void)state;
    write_weights((checkpoint){.distilled = true});
    const qrt_request *r = run_with(DISTILBERT CLASS("DistilBertForMaskedLM"));
    assert_output(r, 0, "last_hidden_state",
                  FLOATS(0.306060F, -0.606810F, 2.174642F, -0.935043F, -0.387345F, 0.367134F,
                         2.239341F, -1.190204F, 0.794626F, -1.074693F, 1.559369F, -0.493756F));
    assert_null(qrt_request_output(r, 1));
    r = run_with(DISTILBERT CLASS("DistilBertForSequenceClassification"));
    assert_output(r, 0, "logits", FLOATS(-0.345847F, -1.285309F));
    r = run_with(DISTILBERT CLASS("DistilBertForQuestionAnswering"));
    assert_output(r, 0, "start_logits", FLOATS(0.754842F, 1.031927F, 0.229363F));
    assert_output(r, 1, "end_logits", FLOATS(0.032538F, -0.199246F, 0.255354F));
}

static void the_way_of_saving_does_not_change_the_answer(void **state)
{
    (void)state;
    const checkpoint ways[] = {{.type = QRT_F16},    {.type = QRT_BF16},  {.type = QRT_F64},
                               {.unprefixed = true}, {.old_names = true}, {.sharded = true}};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        unlink(test_path("model.safetensors"));
        write_weights(ways[i]);
        assert_output(run_with(BERT_CLASSIFIER), 0, "logits", BERT_LOGITS);
    }
}

static void layers_and_extents_have_their_usual_names(void **state)
{
    (void)state;
    write_weights((checkpoint){.headless = true, .without = "pooler.dense"});
    model m;
    assert_ok(read_with(BERT, &m));
    assert_int_equal(m.graph->outputs.count, 1);
    const value *hidden = m.graph->outputs.items[0].value;
    assert_string_equal(dims_text(hidden->shape, hidden->rank).text, "[batch,sequence,4]");
    assert_int_equal(hidden->shape[1]->limit, 5);
    assert_string_equal(hidden->producer->inputs[0]->producer->name,
                        "bert.encoder.layer.1.output.dense");
}

static void what_is_not_implemented_is_refused_by_name(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\"position_embedding_type\": \"relative_key\"", "relative_key"},
        {"\"is_decoder\": true", "is_decoder"},
        {"\"hidden_act\": \"mish\"", "\"mish\""},
        {"\"pruned_heads\": {\"0\": [1]}", "pruned_heads"},
        {"\"quantization_config\": {\"bits\": 4}", "quantization_config"},
        {"\"auto_map\": {\"AutoModel\": \"own.Model\"}", "auto_map"},
        {"\"model_type\": \"gpt2\"", "config.json: checkpoints of type \"gpt2\""},
        {"\"architectures\": [\"BertForMultipleChoice\"]", "BertForMultipleChoice"},
    };
    write_weights((checkpoint){0});
    model m;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(read_with(appended(BERT_CLASSIFIER, cases[i][0]), &m), QRT_UNSUPPORTED,
                     cases[i][1]);
    assert_ok(read_with(BERT_CLASSIFIER ", \"pruned_heads\": {}, \"is_decoder\": false", &m));
}

static void a_config_that_does_not_fit_the_weights_is_an_error(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\"num_labels\": 3",
         "\"classifier.weight\" has shape [2,4], but config.json calls for [3,4]"},
        {"\"id2label\": {\"0\": \"score\"}", "calls for [1,4]"},
        {"\"num_hidden_layers\": 2000000000", "layer.2.attention.self.query.weight\" is missing"},
        {"\"max_position_embeddings\": 2000000000", "has shape [5,4]"},
        {"\"num_attention_heads\": 3", "3 attention heads do not divide"},
        {"\"num_attention_heads\": 0", "\"num_attention_heads\" must be a whole number"},
        {"\"layer_norm_eps\": \"1e-5\"", "\"layer_norm_eps\" must be a positive number"},
        {"\"architectures\": null", "no \"architectures\" says which"},
    };
    write_weights((checkpoint){0});
    model m;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(read_with(appended(BERT_CLASSIFIER, cases[i][0]), &m), QRT_INVALID,
                     cases[i][1]);
    assert_fails(read_with("\"model_type\": \"bert\"" CLASS("BertModel"), &m), QRT_INVALID,
                 "calls for [30522,768]");
}

static void damaged_weights_are_named(void **state)
{
    (void)state;
    model m;
    write_weights((checkpoint){.without = "pooler.dense"});
    assert_fails(read_with(BERT_CLASSIFIER, &m), QRT_INVALID,
                 "model.safetensors: tensor \"bert.pooler.dense.weight\" is missing");
    bytes file;
    assert_ok(file_load(test_arena, test_path("model.safetensors"), &file, &test_error));
    const size_t sizes[] = {file.size - 1, 100, 4};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_int_equal(truncate(test_path("model.safetensors"), (off_t)sizes[i]), 0);
        assert_fails(read_with(BERT_CLASSIFIER, &m), QRT_INVALID,
                     sizes[i] > 8 ? "truncated" : "not a safetensors file");
    }
}

static void shards_must_be_in_the_folder(void **state)
{
    (void)state;
    model m;
    write_weights((checkpoint){.sharded = true});
    assert_int_equal(unlink(test_path("part1")), 0);
    assert_fails(read_with(BERT_CLASSIFIER, &m), QRT_NOT_FOUND, "part1");
    test_write_text("model.safetensors.index.json", "{\"weight_map\": {\"w\": \"../part0\"}}");
    assert_fails(read_with(BERT_CLASSIFIER, &m), QRT_INVALID, "in the same folder");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_head_of_bert_matches_transformers),
        TEST(each_head_of_distilbert_matches_transformers),
        TEST(the_way_of_saving_does_not_change_the_answer),
        TEST(layers_and_extents_have_their_usual_names),
        TEST(what_is_not_implemented_is_refused_by_name),
        TEST(a_config_that_does_not_fit_the_weights_is_an_error),
        TEST(damaged_weights_are_named),
        TEST(shards_must_be_in_the_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
