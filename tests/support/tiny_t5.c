#include "tests/support/tiny_t5.h"

#include "tests/support/checkpoint.h"

#include <sys/stat.h>

enum { ATTENDED_WIDTH = TINY_T5_HEADS * TINY_T5_HEAD_WIDTH };

static const char *const pieces[TINY_T5_VOCABULARY] = {
    "<pad>", "</s>",   "<unk>", "▁",      "▁.",    "▁,",    "▁a",    "▁the",   "▁is",   "▁was",
    "▁not",  "▁very",  "▁and",  "▁but",   "▁it",   "▁this", "▁film", "▁plot",  "▁cast", "▁story",
    "▁warm", "▁funny", "▁good", "▁great", "▁fine", "▁bad",  "▁dull", "▁awful", "▁slow", "▁long",
    "▁cold", "▁say",   ":",     "s",      "ly",    "er",    "ed",    "ing",    "ă",     "ș"};

static void add_matrix(checkpoint *c, const char *part, const char *name, int outputs, int inputs)
{
    checkpoint_add(c, arena_printf(test_arena, "%s.%s", part, name), "weight", outputs, inputs, 0,
                   0.2F);
}

static void add_norm(checkpoint *c, const char *part, const char *name)
{
    checkpoint_add(c, arena_printf(test_arena, "%s.%s", part, name), "weight", TINY_T5_WIDTH, 0, 1,
                   0.3F);
}

static void add_attention(checkpoint *c, const char *part, const char *name)
{
    const char *module = arena_printf(test_arena, "%s.%s", part, name);
    add_norm(c, part, "layer_norm");
    add_matrix(c, module, "q", ATTENDED_WIDTH, TINY_T5_WIDTH);
    add_matrix(c, module, "k", ATTENDED_WIDTH, TINY_T5_WIDTH);
    add_matrix(c, module, "v", ATTENDED_WIDTH, TINY_T5_WIDTH);
    add_matrix(c, module, "o", TINY_T5_WIDTH, ATTENDED_WIDTH);
}

static void add_feed_forward(checkpoint *c, const char *part, bool gated)
{
    add_norm(c, part, "layer_norm");
    add_matrix(c, part, gated ? "DenseReluDense.wi_0" : "DenseReluDense.wi", TINY_T5_INNER_WIDTH,
               TINY_T5_WIDTH);
    if (gated)
        add_matrix(c, part, "DenseReluDense.wi_1", TINY_T5_INNER_WIDTH, TINY_T5_WIDTH);
    add_matrix(c, part, "DenseReluDense.wo", TINY_T5_WIDTH, TINY_T5_INNER_WIDTH);
}

static const char *block_part(const char *stack, int layer, int index)
{
    return arena_printf(test_arena, "%s.block.%d.layer.%d", stack, layer, index);
}

static void add_stack(checkpoint *c, bool decodes, bool gated)
{
    const char *stack = decodes ? "decoder" : "encoder";
    checkpoint_add(c, block_part(stack, 0, 0), "SelfAttention.relative_attention_bias.weight",
                   TINY_T5_BUCKETS, TINY_T5_HEADS, 0, 2);
    for (int i = 0; i < (decodes ? TINY_T5_DECODER_LAYERS : TINY_T5_ENCODER_LAYERS); i++) {
        add_attention(c, block_part(stack, i, 0), "SelfAttention");
        if (decodes)
            add_attention(c, block_part(stack, i, 1), "EncDecAttention");
        add_feed_forward(c, block_part(stack, i, decodes ? 2 : 1), gated);
    }
    add_norm(c, stack, "final_layer_norm");
}

static void write_weights(const char *folder, bool flan)
{
    checkpoint c = checkpoint_begin();
    checkpoint_add(&c, "shared", "weight", TINY_T5_VOCABULARY, TINY_T5_WIDTH, 0, 1);
    add_stack(&c, false, flan);
    add_stack(&c, true, flan);
    if (flan)
        checkpoint_add(&c, "lm_head", "weight", TINY_T5_VOCABULARY, TINY_T5_WIDTH, 0, 0.4F);
    checkpoint_save(&c, folder);
}

static void write_config(const char *folder, bool flan)
{
    FILE *stream = create_file(folder, "config.json");
    fprintf(stream,
            "{\"model_type\": \"t5\", \"architectures\": [\"T5ForConditionalGeneration\"],\n"
            " \"is_encoder_decoder\": true, \"vocab_size\": %d, \"d_model\": %d, \"d_kv\": %d,\n"
            " \"num_heads\": %d, \"d_ff\": %d, \"num_layers\": %d, \"num_decoder_layers\": %d,\n"
            " \"relative_attention_num_buckets\": %d, \"relative_attention_max_distance\": %d,\n"
            " \"decoder_start_token_id\": %d, \"pad_token_id\": %d, \"eos_token_id\": %d%s}\n",
            TINY_T5_VOCABULARY, TINY_T5_WIDTH, TINY_T5_HEAD_WIDTH, TINY_T5_HEADS,
            TINY_T5_INNER_WIDTH, TINY_T5_ENCODER_LAYERS, TINY_T5_DECODER_LAYERS, TINY_T5_BUCKETS,
            TINY_T5_MAX_DISTANCE, TINY_T5_PAD, TINY_T5_PAD, TINY_T5_END,
            flan ? ",\n \"feed_forward_proj\": \"gated-gelu\", \"tie_word_embeddings\": false"
                 : "");
    assert_int_equal(fclose(stream), 0);
}

static void write_tokenizer(const char *folder)
{
    static const char metaspace[] = "{\"type\": \"Metaspace\", \"replacement\": \"▁\", "
                                    "\"prepend_scheme\": \"always\", \"split\": true}";
    static const char text[] = "{\"Sequence\": {\"id\": \"A\", \"type_id\": 0}}";
    static const char second[] = "{\"Sequence\": {\"id\": \"B\", \"type_id\": 0}}";
    static const char end[] = "{\"SpecialToken\": {\"id\": \"</s>\", \"type_id\": 0}}";
    FILE *stream = create_file(folder, "tokenizer.json");
    fputs("{\"version\": \"1.0\", \"normalizer\": null, \"added_tokens\": [", stream);
    for (int i = 0; i < TINY_T5_FIRST_WORD; i++)
        fprintf(stream,
                "%s{\"id\": %d, \"content\": \"%s\", \"special\": true, \"single_word\": false,\n"
                " \"lstrip\": false, \"rstrip\": false, \"normalized\": false}",
                i ? ", " : "", i, pieces[i]);
    fprintf(stream,
            "],\n \"pre_tokenizer\": {\"type\": \"Sequence\", \"pretokenizers\": [\n"
            " {\"type\": \"WhitespaceSplit\"}, %s]},\n \"decoder\": %s,\n"
            " \"post_processor\": {\"type\": \"TemplateProcessing\", \"single\": [%s, %s],\n"
            " \"pair\": [%s, %s, %s, %s], \"special_tokens\": {\"</s>\":\n"
            " {\"id\": \"</s>\", \"ids\": [%d], \"tokens\": [\"</s>\"]}}},\n"
            " \"model\": {\"type\": \"Unigram\", \"unk_id\": %d, \"vocab\": [",
            metaspace, metaspace, text, end, text, end, second, end, TINY_T5_END, TINY_T5_UNKNOWN);
    for (int i = 0; i < TINY_T5_VOCABULARY; i++)
        fprintf(stream, "%s[\"%s\", %d.0]", i ? ", " : "", pieces[i],
                i < TINY_T5_FIRST_WORD ? 0 : -3);
    fputs("]}}\n", stream);
    assert_int_equal(fclose(stream), 0);
}

const char *tiny_t5(const char *name, tiny_t5_kind kind)
{
    const char *folder = test_path(name);
    assert_int_equal(mkdir(folder, S_IRWXU), 0);
    write_config(folder, kind == TINY_FLAN_T5);
    write_weights(folder, kind == TINY_FLAN_T5);
    write_tokenizer(folder);
    return folder;
}
