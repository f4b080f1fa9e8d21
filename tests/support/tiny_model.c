#include "tests/support/tiny_model.h"

#include "tests/support/checkpoint.h"

#include <sys/stat.h>

enum { SPECIAL_TOKENS = 5, TOKEN_TYPES = 2, HEAD_OUTPUTS = 2, MOST_EXTRA_WORDS = 12 };

static const char *const vocabulary[TINY_VOCABULARY] = {
    "[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".",    ",",     "a",    "the",  "is",    "was",
    "not",   "very",  "and",   "but",   "it",     "this", "film",  "plot", "cast", "story", "warm",
    "funny", "good",  "great", "fine",  "bad",    "dull", "awful", "slow", "long", "cold"};

static void add_linear(checkpoint *c, const char *prefix, const char *name, int outputs, int inputs)
{
    const char *layer = arena_printf(test_arena, "%s%s", prefix, name);
    checkpoint_add(c, layer, "weight", outputs, inputs, 0, 0.25F);
    checkpoint_add(c, layer, "bias", outputs, 0, 0, 0.05F);
}

static void add_norm(checkpoint *c, const char *prefix, const char *name)
{
    const char *layer = arena_printf(test_arena, "%s%s.LayerNorm", prefix, name);
    checkpoint_add(c, layer, "weight", TINY_HIDDEN, 0, 1, 0.1F);
    checkpoint_add(c, layer, "bias", TINY_HIDDEN, 0, 0, 0.05F);
}

static void add_table(checkpoint *c, const char *prefix, const char *name, int rows)
{
    const char *layer = arena_printf(test_arena, "%sembeddings.%s_embeddings", prefix, name);
    checkpoint_add(c, layer, "weight", rows, TINY_HIDDEN, 0, 0.5F);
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

static void write_weights(const char *folder, tiny_head head)
{
    checkpoint c = checkpoint_begin();
    const char *prefix = head == TINY_ENCODER ? "" : "bert.";
    add_encoder(&c, prefix);
    if (head != TINY_ANSWERER)
        add_linear(&c, prefix, "pooler.dense", TINY_HIDDEN, TINY_HIDDEN);
    if (head != TINY_ENCODER)
        add_linear(&c, "", head == TINY_CLASSIFIER ? "classifier" : "qa_outputs", HEAD_OUTPUTS,
                   TINY_HIDDEN);
    checkpoint_save(&c, folder);
}

static void write_config(const char *folder, tiny_head head)
{
    static const char *const architectures[] = {[TINY_CLASSIFIER] = "BertForSequenceClassification",
                                                [TINY_ENCODER] = "BertModel",
                                                [TINY_ANSWERER] = "BertForQuestionAnswering"};
    FILE *stream = create_file(folder, "config.json");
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
    FILE *stream = create_file(folder, "vocab.txt");
    for (size_t i = 0; i < TINY_VOCABULARY; i++)
        fprintf(stream, "%s\n", vocabulary[i]);
    assert_int_equal(fclose(stream), 0);

    stream = create_file(folder, "tokenizer_config.json");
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
