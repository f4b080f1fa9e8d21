#include "tests/support/tiny_model.h"

#include "core/base/json.h"
#include "tests/support/test.h"

#include <sys/stat.h>

enum { SPECIAL_TOKENS = 5, TOKEN_TYPES = 2, HEAD_OUTPUTS = 2, MOST_EXTRA_WORDS = 12 };

static const char *const vocabulary[TINY_VOCABULARY] = {
    "[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".",    ",",     "a",    "the",  "is",    "was",
    "not",   "very",  "and",   "but",   "it",     "this", "film",  "plot", "cast", "story", "warm",
    "funny", "good",  "great", "fine",  "bad",    "dull", "awful", "slow", "long", "cold"};

typedef struct checkpoint {
    json_t *header;
    LIST(float) elements;
    uint32_t random;
} checkpoint;

/* A generator of its own keeps the weights independent of what the test has drawn. */
static float next_signed_unit(checkpoint *c)
{
    c->random = c->random * 1664525U + 1013904223U;
    return (float)(c->random >> 8) / (float)(1U << 23) - 1;
}

/* A matrix, or a vector if `columns` is 0, of numbers within `spread` of `centre`. */
static void add_tensor(checkpoint *c, const char *layer, const char *part, int rows, int columns,
                       float centre, float spread)
{
    const json_int_t begin = (json_int_t)c->elements.count * (json_int_t)sizeof(float);
    for (int i = 0; i < rows * (columns ? columns : 1); i++)
        LIST_PUSH(test_arena, c->elements, centre + spread * next_signed_unit(c));
    const json_int_t end = (json_int_t)c->elements.count * (json_int_t)sizeof(float);
    json_t *shape = columns ? json_pack("[ii]", rows, columns) : json_pack("[i]", rows);
    json_object_set_new(
        c->header, arena_printf(test_arena, "%s.%s", layer, part),
        json_pack("{ss so s[II]}", "dtype", "F32", "shape", shape, "data_offsets", begin, end));
}

static void add_linear(checkpoint *c, const char *prefix, const char *name, int outputs, int inputs)
{
    const char *layer = arena_printf(test_arena, "%s%s", prefix, name);
    add_tensor(c, layer, "weight", outputs, inputs, 0, 0.25F);
    add_tensor(c, layer, "bias", outputs, 0, 0, 0.05F);
}

static void add_norm(checkpoint *c, const char *prefix, const char *name)
{
    const char *layer = arena_printf(test_arena, "%s%s.LayerNorm", prefix, name);
    add_tensor(c, layer, "weight", TINY_HIDDEN, 0, 1, 0.1F);
    add_tensor(c, layer, "bias", TINY_HIDDEN, 0, 0, 0.05F);
}

static void add_table(checkpoint *c, const char *prefix, const char *name, int rows)
{
    const char *layer = arena_printf(test_arena, "%sembeddings.%s_embeddings", prefix, name);
    add_tensor(c, layer, "weight", rows, TINY_HIDDEN, 0, 0.5F);
}

static void add_encoder(checkpoint *c, const char *prefix)
{
    add_table(c, prefix, "word", TINY_VOCABULARY);
    add_table(c, prefix, "position", TINY_POSITIONS);
    add_table(c, prefix, "token_type", TOKEN_TYPES);
    add_norm(c, prefix, "embeddings");
    for (int i = 0; i < TINY_LAYERS; i++) {
        const char *layer = arena_printf(test_arena, "%sencoder.layer.%d.", prefix, i);
        add_linear(c, layer, "attention.self.query", TINY_HIDDEN, TINY_HIDDEN);
        add_linear(c, layer, "attention.self.key", TINY_HIDDEN, TINY_HIDDEN);
        add_linear(c, layer, "attention.self.value", TINY_HIDDEN, TINY_HIDDEN);
        add_linear(c, layer, "attention.output.dense", TINY_HIDDEN, TINY_HIDDEN);
        add_norm(c, layer, "attention.output");
        add_linear(c, layer, "intermediate.dense", TINY_INTERMEDIATE, TINY_HIDDEN);
        add_linear(c, layer, "output.dense", TINY_HIDDEN, TINY_INTERMEDIATE);
        add_norm(c, layer, "output");
    }
}

static FILE *create(const char *folder, const char *name)
{
    FILE *stream = fopen(path_join(test_arena, folder, name), "wb");
    assert_non_null(stream);
    return stream;
}

static void write_weights(const char *folder, tiny_head head)
{
    checkpoint c = {.header = json_keep(test_arena, json_object()), .random = 1};
    const char *prefix = head == TINY_ENCODER ? "" : "bert.";
    add_encoder(&c, prefix);
    if (head != TINY_ANSWERER)
        add_linear(&c, prefix, "pooler.dense", TINY_HIDDEN, TINY_HIDDEN);
    if (head != TINY_ENCODER)
        add_linear(&c, "", head == TINY_CLASSIFIER ? "classifier" : "qa_outputs", HEAD_OUTPUTS,
                   TINY_HIDDEN);

    const uint64_t text_bytes = json_dumpb(c.header, NULL, 0, JSON_COMPACT);
    const int padding = (int)(-text_bytes % sizeof(uint64_t));
    const uint64_t header_bytes = text_bytes + padding;
    FILE *stream = create(folder, "model.safetensors");
    fwrite(&header_bytes, sizeof header_bytes, 1, stream);
    json_dumpf(c.header, stream, JSON_COMPACT);
    fprintf(stream, "%*s", padding, "");
    fwrite(c.elements.items, sizeof(float), c.elements.count, stream);
    assert_int_equal(fclose(stream), 0);
}

static void write_config(const char *folder, tiny_head head)
{
    static const char *const architectures[] = {[TINY_CLASSIFIER] = "BertForSequenceClassification",
                                                [TINY_ENCODER] = "BertModel",
                                                [TINY_ANSWERER] = "BertForQuestionAnswering"};
    FILE *stream = create(folder, "config.json");
    fprintf(stream,
            "{\"model_type\": \"bert\", \"architectures\": [\"%s\"], \"hidden_act\": \"gelu\",\n"
            " \"vocab_size\": %d, \"max_position_embeddings\": %d, \"type_vocab_size\": %d,\n"
            " \"hidden_size\": %d, \"num_attention_heads\": %d, \"num_hidden_layers\": %d,\n"
            " \"intermediate_size\": %d, \"layer_norm_eps\": 1e-12, \"pad_token_id\": 0",
            architectures[head], TINY_VOCABULARY, TINY_POSITIONS, TOKEN_TYPES, TINY_HIDDEN,
            TINY_HEADS, TINY_LAYERS, TINY_INTERMEDIATE);
    if (head == TINY_CLASSIFIER)
        fputs(",\n \"id2label\": {\"0\": \"NEGATIVE\", \"1\": \"POSITIVE\"}", stream);
    fputs("}\n", stream);
    assert_int_equal(fclose(stream), 0);
}

static void write_tokenizer(const char *folder)
{
    FILE *stream = create(folder, "vocab.txt");
    for (size_t i = 0; i < TINY_VOCABULARY; i++)
        fprintf(stream, "%s\n", vocabulary[i]);
    assert_int_equal(fclose(stream), 0);

    stream = create(folder, "tokenizer_config.json");
    fprintf(stream, "{\"do_lower_case\": true, \"model_max_length\": %d}\n", TINY_POSITIONS);
    assert_int_equal(fclose(stream), 0);
}

const char *tiny_model(const char *name, tiny_head head)
{
    const char *folder = test_path(name);
    assert_int_equal(mkdir(folder, S_IRWXU), 0);
    write_config(folder, head);
    write_weights(folder, head);
    write_tokenizer(folder);
    return folder;
}

static const char *random_word(void)
{
    return vocabulary[SPECIAL_TOKENS + test_random(TINY_VOCABULARY - SPECIAL_TOKENS)];
}

const char *tiny_sentence(void)
{
    const char *sentence = random_word();
    for (uint32_t more = 1 + test_random(MOST_EXTRA_WORDS); more > 0; more--)
        sentence = arena_printf(test_arena, "%s %s", sentence, random_word());
    return sentence;
}
