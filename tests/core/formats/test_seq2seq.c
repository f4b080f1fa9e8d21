/* T5 checkpoints, and encoder-decoder models as folders of ONNX files. */
#include "core/base/json.h"
#include "core/base/protobuf.h"
#include "core/passes/specialize/build_step.h"
#include "tests/core/formats/onnx/proto.h"
#include "tests/support/quantizing.h"
#include "tests/support/running.h"
#include "tests/support/tiny_t5.h"

#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SENTENCES = 2, SOURCE = 19, SHORT_SOURCE = 11, TARGET = 21 };
enum { VOCABULARY = TINY_T5_VOCABULARY };

static const named_tensor *texts(void)
{
    named_tensor *inputs = ARENA_NEW(test_arena, named_tensor, SEQ2SEQ_INPUTS);
    for (int i = 0; i < SEQ2SEQ_INPUTS; i++) {
        const int length = i == SEQ2SEQ_DECODER_IDS ? TARGET : SOURCE;
        int64_t *data = ARENA_NEW(test_arena, int64_t, SENTENCES * length);
        for (int at = 0; at < SENTENCES * length; at++)
            data[at] = i == SEQ2SEQ_MASK ? at < SOURCE + SHORT_SOURCE : (at * at + i) % 37;
        inputs[i] = (named_tensor){seq2seq_input_names[i], {QRT_I64, 2, {SENTENCES, length}, data}};
    }
    return inputs;
}

static tensor logits_of(const graph *g)
{
    qrt_request *request = open_request(g, (session_options){.device = "CPU", .threads = 1});
    assert_ok(request_run_with(request, texts(), SEQ2SEQ_INPUTS, &test_error));
    return output_at(request, 0);
}

static void checkpoints_give_transformers_logits(void **state)
{
    (void)state;
    /* From transformers 4.57, for token 5 after each of these positions of each sentence. */
    static const int positions[] = {0, 9, TARGET - 1};
    static const float expected[][SENTENCES][COUNT_OF(positions)] = {
        [TINY_T5] = {{-0.290944F, 0.646643F, -0.004092F}, {-0.089591F, 0.087869F, 0.579280F}},
        [TINY_FLAN_T5] = {{0.245086F, 0.274283F, 3.946283F}, {3.739164F, 0.705439F, 1.537208F}}};
    for (int kind = TINY_T5; kind <= TINY_FLAN_T5; kind++) {
        const float *logits = logits_of(optimized_model(tiny_t5(kind ? "flan" : "t5", kind))).data;
        for (int b = 0; b < SENTENCES; b++)
            for (size_t i = 0; i < COUNT_OF(positions); i++)
                assert_float_equal(logits[(b * TARGET + positions[i]) * VOCABULARY + 5],
                                   expected[kind][b][i], 2e-5);
    }
}

/* Overwrites members of the folder's config.json. A null takes one away. */
static void change_config(const char *folder, const char *members)
{
    const char *path = path_join(test_arena, folder, "config.json");
    json_t *config;
    assert_ok(json_read_file(test_arena, path, &config, &test_error));
    json_t *changes =
        json_keep(test_arena, json_loads(arena_printf(test_arena, "{%s}", members), 0, NULL));
    const char *key;
    json_t *member;
    json_object_foreach (changes, key, member)
        assert_int_equal(json_is_null(member) ? json_object_del(config, key)
                                              : json_object_set(config, key, member),
                         0);
    assert_int_equal(json_dump_file(config, path, 0), 0);
}

#define MT5 "\"model_type\": \"mt5\", \"architectures\": [\"MT5ForConditionalGeneration\"], "
#define TIED "\"tie_word_embeddings\": true"

static void the_head_is_chosen_and_scaled_as_the_saving_version_meant(void **state)
{
    (void)state;
    const float root = sqrtf(TINY_T5_WIDTH);
    const struct {
        const char *members;
        tiny_t5_kind kind;
        float factor;
    } cases[] = {
        {TIED ", \"scale_decoder_outputs\": false", TINY_FLAN_T5, 1},
        {TIED ", \"scale_decoder_outputs\": true", TINY_FLAN_T5, 1 / root},
        {TIED ", \"scale_decoder_outputs\": false", TINY_T5, root},
        {MT5 "\"tie_word_embeddings\": null, \"feed_forward_proj\": null", TINY_FLAN_T5, 1},
        {MT5 TIED ", \"transformers_version\": \"5.0.0\"", TINY_FLAN_T5, 1},
        {MT5 TIED ", \"transformers_version\": \"4.57.0\"", TINY_FLAN_T5, 1 / root}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *folder = tiny_t5(arena_printf(test_arena, "t5-%zu", i), cases[i].kind);
        const tensor expected = logits_of(optimized_model(folder));
        for (int64_t at = 0; at < tensor_count(&expected); at++)
            ((float *)expected.data)[at] *= cases[i].factor;
        change_config(folder, cases[i].members);
        const tensor logits = logits_of(optimized_model(folder));
        assert_close(&logits, &expected, 1e-4, 1e-4);
    }
}

static void a_config_that_cannot_be_honoured_is_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\"architectures\": [\"T5ForTokenClassification\"]", "T5ForTokenClassification is not"},
        {"\"feed_forward_proj\": \"gated-mish\"", "the activation \"mish\""},
        {"\"relative_attention_max_distance\": 16", "above half of it"},
        {"\"tie_word_embeddings\": 1", "must be true or false"},
        {"\"d_model\": 48", "\"shared.weight\" has shape [40,48], but config.json calls for"}};
    const char *folder = tiny_t5("t5", TINY_T5);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        test_write_text("t5/config.json",
                        arena_printf(test_arena, "{\"model_type\": \"t5\", %s}", cases[i][0]));
        model m;
        assert_int_not_equal(model_read(test_arena, folder, &m, &test_error), QRT_OK);
        if (!strstr(test_error.message, cases[i][1]))
            fail_msg("%s", test_error.message);
    }
}

/* ---- Saving ---- */

static const char *save(const graph *g, const char *name)
{
    const char *folder = test_path(name);
    assert_int_equal(mkdir(folder, S_IRWXU), 0);
    assert_ok(model_write_seq2seq(g, folder, &test_error));
    return folder;
}

static bytes content_of(const char *folder, const char *name)
{
    bytes content;
    assert_ok(file_load(test_arena, path_join(test_arena, folder, name), &content, &test_error));
    return content;
}

static void assert_same_model(const graph *got, const graph *expected)
{
    const tensor logits = logits_of(got);
    const tensor wanted = logits_of(expected);
    assert_close(&logits, &wanted, 0, 0);
    step_graphs derived[2];
    assert_ok(build_step_graphs(test_arena, got, false, &derived[0], &test_error));
    assert_ok(build_step_graphs(test_arena, expected, false, &derived[1], &test_error));
    for (op_id op = 0; op < OP_COUNT; op++)
        assert_int_equal(count_ops(derived[0].step, op), count_ops(derived[1].step, op));
}

static void assert_one_table(const graph *g)
{
    const node *head = g->outputs.items->value->producer;
    assert_int_equal(count_ops(g, OP_EMBEDDING), 2);
    FOR_EACH_NODE (n, g)
        if (n->op == OP_EMBEDDING)
            assert_ptr_equal(n->inputs[0], head->inputs[LINEAR_WEIGHT]);
}

static void a_saved_model_reads_back_as_it_was(void **state)
{
    (void)state;
    for (int kind = TINY_T5; kind <= TINY_FLAN_T5; kind++) {
        const char *source = tiny_t5(kind ? "flan" : "t5", kind);
        const graph *g = optimized_model(source);
        const char *folder = save(g, kind ? "saved-flan" : "saved-t5");
        const graph *again = optimized_model(folder);
        assert_same_model(again, g);
        assert_in_range(content_of(folder, SHARED_WEIGHTS_FILE).size, 1,
                        content_of(source, "model.safetensors").size);
        if (kind == TINY_T5)
            assert_one_table(again);
    }
}

static qrt_status one_sentence(void *given, calibration_batch *batch, qrt_error *error)
{
    (void)error;
    named_tensor *inputs = arena_copy(test_arena, texts(), SEQ2SEQ_INPUTS * sizeof *inputs);
    for (int i = 0; i < SEQ2SEQ_INPUTS; i++)
        inputs[i].tensor.shape[0] = 1;
    *batch = (calibration_batch){inputs, SEQ2SEQ_INPUTS, .samples = !*(bool *)given};
    *(bool *)given = true;
    return QRT_OK;
}

static void check_quantized(tiny_t5_kind kind, const char *how)
{
    const char *source = tiny_t5(arena_printf(test_arena, "%s%d", how, kind), kind);
    graph *g = optimized_model(source);
    quantize_options options = {.session = {.device = "CPU", .threads = 1}};
    assert_ok(rules_add(test_arena, &options.rules, (layer_rule){.key = "approach", .value = how},
                        &test_error));
    bool given = false;
    quantize_report report;
    assert_ok(quantize_graph(g, &options, &(quantize_callbacks){&given, one_sentence}, &report,
                             &test_error));
    const char *folder = save(g, arena_printf(test_arena, "saved-%s%d", how, kind));
    assert_in_range(content_of(folder, SHARED_WEIGHTS_FILE).size, 1,
                    content_of(source, "model.safetensors").size / 4);
    const graph *again = optimized_model(folder);
    assert_same_model(again, g);
    FOR_EACH_NODE (n, again)
        if (n->op == OP_LINEAR)
            assert_int_equal(n->inputs[LINEAR_WEIGHT]->type, QRT_I8);
    if (kind == TINY_T5)
        assert_one_table(again);
}

static void so_does_a_quantized_one_with_each_weight_once(void **state)
{
    (void)state;
    static const char *const approaches[] = {"static", "dynamic", "weights"};
    for (size_t i = 0; i < COUNT_OF(approaches); i++) {
        check_quantized(TINY_T5, approaches[i]);
        check_quantized(TINY_FLAN_T5, approaches[i]);
    }
}

/* A file whose only node is an If, with the decoder's nodes as its else branch. */
static bytes merged_decoder(bytes decoder)
{
    enum { MODEL_GRAPH = 7, NODE = 1, OUTPUT = 12 };
    bool damaged = false;
    message m = wire_open(decoder, &damaged);
    while (wire_next(&m) && m.field != MODEL_GRAPH)
        continue;
    byte_list parts[2] = {0};
    for (m = wire_child(&m); wire_next(&m);) {
        byte_list *part = &parts[m.field == NODE || m.field == OUTPUT];
        const bytes field = nested((int)m.field, wire_bytes(&m));
        for (size_t i = 0; i < field.size; i++)
            LIST_PUSH(test_arena, *part, field.data[i]);
    }
    const bytes branch =
        attribute_proto("else_branch", 5, nested(6, (bytes){parts[1].items, parts[1].count}));
    return model_proto(17, JOIN((bytes){parts[0].items, parts[0].count},
                                input("use_cache_branch", QRT_BOOL, "1"),
                                op("If", "use_cache_branch", "logits", branch), output("logits")));
}

static void a_merged_decoder_under_onnx_is_read_too(void **state)
{
    (void)state;
    const graph *g = optimized_model(tiny_t5("t5", TINY_T5));
    const char *folder = save(g, "onnx");
    const bytes merged = merged_decoder(content_of(folder, DECODER_FILE));
    assert_int_equal(unlink(test_path("onnx/" DECODER_FILE)), 0);
    model m;
    assert_fails(model_read(test_arena, test_path(""), &m, &test_error), QRT_UNSUPPORTED,
                 "there is no " DECODER_FILE " or " MERGED_DECODER_FILE " beside it");
    test_write("onnx/" MERGED_DECODER_FILE, merged.data, merged.size);
    assert_same_model(optimized_model(test_path("")), g);
}

/* Exporters give the encoder, the decoder and the head a copy each. */
static void copies_of_a_tied_table_become_one(void **state)
{
    (void)state;
    graph *g = optimized_model(tiny_t5("t5", TINY_T5));
    FOR_EACH_NODE (n, g) {
        if (n->op != OP_EMBEDDING)
            continue;
        const tensor table = value_layout(n->inputs[0]);
        node_set_input(n, 0, graph_constant(g, "copy", &table));
    }
    const char *folder = save(g, "saved");
    assert_one_table(optimized_model(folder));
    const bytes merged = merged_decoder(content_of(folder, DECODER_FILE));
    test_write("saved/" MERGED_DECODER_FILE, merged.data, merged.size);
    assert_int_equal(unlink(test_path("saved/" DECODER_FILE)), 0);
    assert_one_table(optimized_model(folder));
}

static void a_tied_head_that_a_checkpoint_repeats_is_held_once(void **state)
{
    (void)state;
    const char *folder = tiny_t5("t5", TINY_FLAN_T5);
    change_config(folder, TIED);
    /* The embeddings are the file's first tensor, and the head is its last. */
    const bytes file = content_of(folder, "model.safetensors");
    const size_t table_bytes = sizeof(float) * VOCABULARY * TINY_T5_WIDTH;
    uint8_t *copy = arena_copy(test_arena, file.data, file.size);
    uint64_t header_bytes;
    memcpy(&header_bytes, copy, sizeof header_bytes);
    memcpy(copy + file.size - table_bytes, copy + sizeof header_bytes + header_bytes, table_bytes);
    test_write("t5/model.safetensors", copy, file.size);
    assert_one_table(optimized_model(folder));
}

static void a_checkpoint_comes_before_its_export_unless_it_is_unsupported(void **state)
{
    (void)state;
    const char *folder = tiny_t5("t5", TINY_T5);
    const graph *own = optimized_model(folder);
    const graph *exported = optimized_model(tiny_t5("flan", TINY_FLAN_T5));
    save(exported, "t5/onnx");
    assert_same_model(optimized_model(folder), own);
    change_config(folder, "\"model_type\": \"other\"");
    assert_same_model(optimized_model(folder), exported);
}

static void an_encoder_of_something_else_than_text_is_refused(void **state)
{
    (void)state;
    const char *folder = save(optimized_model(tiny_t5("t5", TINY_T5)), "saved");
    const bytes encoder =
        model_proto(17, JOIN(input("input_features", QRT_F32, "b t 48"),
                             op("Neg", "input_features", "y", NOTHING), output("y")));
    test_write("saved/" ENCODER_FILE, encoder.data, encoder.size);
    model m;
    assert_fails(model_read(test_arena, folder, &m, &test_error), QRT_UNSUPPORTED,
                 ENCODER_FILE ": has no input \"input_ids\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(checkpoints_give_transformers_logits),
        TEST(the_head_is_chosen_and_scaled_as_the_saving_version_meant),
        TEST(a_config_that_cannot_be_honoured_is_refused),
        TEST(a_saved_model_reads_back_as_it_was),
        TEST(so_does_a_quantized_one_with_each_weight_once),
        TEST(a_merged_decoder_under_onnx_is_read_too),
        TEST(copies_of_a_tied_table_become_one),
        TEST(a_tied_head_that_a_checkpoint_repeats_is_held_once),
        TEST(a_checkpoint_comes_before_its_export_unless_it_is_unsupported),
        TEST(an_encoder_of_something_else_than_text_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
