#include "core/formats/sentence/modules.h"
#include "jobs/job.h"
#include "jobs/save/model_output.h"
#include "tests/support/checkpoint.h"
#include "tests/support/tiny_model.h"
#include "tests/support/tokens.h"
#include "tests/tasks/fixture.h"

#include <math.h>
#include <sys/stat.h>

#define TOLERANCE 1e-6
#define MODULE(type, path)                                                                         \
    "{\"type\": \"sentence_transformers.models." type "\", \"path\": \"" path "\"}"
#define MODULES(rest) "[" MODULE("Transformer", "") "," MODULE("Pooling", "1_Pooling") rest "]"

/* The tokens of "a b c" are (0, 0), (2, 0), (0, 1), (-1, -2) and (0, 0). */
static model encoder(const char *pooling_config)
{
    mkdir(test_path("1_Pooling"), S_IRWXU);
    test_write_text("1_Pooling/config.json", pooling_config);
    return lookup_model((lookup_spec){.per_token = true, .output = "last_hidden_state"});
}

static qrt_status keep_first(void *user, const prediction *p, qrt_error *error)
{
    (void)error;
    if (p->index == 0)
        *(prediction *)user =
            (prediction){.values = arena_copy(test_arena, p->values, p->count * sizeof(float)),
                         .count = p->count};
    return QRT_OK;
}

#define TEXTS "a b c\nc c c c c\n"

static qrt_status run_first(const task *t, qrt_request *request, prediction *p)
{
    const dataset *data = dataset_from("d.txt", TEXTS, (data_options){0});
    return task_predict(test_arena, (task_run){t, data, request, .sink = keep_first, .user = p},
                        &test_error);
}

/* Embeds "a b c" beside a longer text, so that it is padded. */
static qrt_status embed(const model *m, prediction *p)
{
    task *t;
    TRY(task_open(test_arena, m, &(task_options){0}, NULL, &t, &test_error));
    return run_first(t, request_for(m, t, "CPU"), p);
}

static void check_embedding(const model *m, const double *expected, size_t count)
{
    prediction p = {0};
    assert_ok(embed(m, &p));
    assert_int_equal(p.count, count);
    for (size_t i = 0; i < count && i < p.count; i++)
        assert_float_equal(p.values[i], expected[i], TOLERANCE);
}

#define assert_embedding(m, ...)                                                                   \
    check_embedding(m, (double[]){__VA_ARGS__}, COUNT_OF(((double[]){__VA_ARGS__})))

static void each_mode_pools_the_real_tokens(void **state)
{
    (void)state;
    model m = encoder("{\"pooling_mode\": [\"max\", \"mean\", \"mean_sqrt_len_tokens\","
                      " \"weightedmean\", \"lasttoken\"]}");
    assert_embedding(&m, 2, 1, 0.2, -0.2, 1 / sqrt(5), -1 / sqrt(5), 0, -5.0 / 15, 0, 0);
    m = encoder("{\"pooling_mode_max_tokens\": true, \"pooling_mode_cls_token\": true}");
    assert_embedding(&m, 0, 0, 2, 1);
}

static void the_folder_sets_the_length_the_prompt_and_the_letter_case(void **state)
{
    (void)state;
    const model m = encoder("{\"pooling_mode\": [\"cls\", \"mean\"], \"include_prompt\": false}");
    test_write_text("sentence_bert_config.json", "{\"max_seq_length\": 4}");
    assert_embedding(&m, 0, 0, 0.5, 0.25);
    test_write_text("config_sentence_transformers.json",
                    "{\"prompts\": {\"q\": \"c \"}, \"default_prompt_name\": \"q\"}");
    assert_embedding(&m, 2, 0, 1, 0);

    test_write_text("1_Pooling/config.json", "{}");
    test_write_text("tokenizer_config.json", "{\"do_lower_case\": false}");
    test_write_text("config_sentence_transformers.json",
                    "{\"prompts\": {\"q\": \"C \"}, \"default_prompt_name\": \"q\"}");
    assert_embedding(&m, 0.5, 0);
    test_write_text("sentence_bert_config.json",
                    "{\"max_seq_length\": 4, \"do_lower_case\": true}");
    assert_embedding(&m, 0.25, -0.5);
}

/* Every weight is 0.5 and every bias -1, so each of three outputs is tanh(0.5) after the maximum.
 */
static model encoder_with_dense(const char *modules)
{
    assert_int_equal(mkdir(test_path("2_Dense"), S_IRWXU), 0);
    test_write_text("2_Dense/config.json", "{\"in_features\": 2, \"out_features\": 3}");
    checkpoint c = checkpoint_begin();
    checkpoint_add(&c, "linear", "weight", 3, 2, 0.5F, 0);
    checkpoint_add(&c, "linear", "bias", 3, 0, -1, 0);
    checkpoint_save(&c, test_path("2_Dense"));
    test_write_text("modules.json", modules);
    return encoder("{\"pooling_mode\": \"max\"}");
}

static void dense_and_normalize_follow_in_their_order(void **state)
{
    (void)state;
    const model m = encoder_with_dense(MODULES("," MODULE("Dense", "2_Dense")));
    assert_embedding(&m, tanh(0.5), tanh(0.5), tanh(0.5));
    test_write_text("modules.json", MODULES("," MODULE("Normalize", "n")));
    assert_embedding(&m, 2 / sqrt(5), 1 / sqrt(5));
    test_write_text("modules.json",
                    MODULES("," MODULE("Normalize", "n") "," MODULE("Dense", "2_Dense")));
    const double each = tanh(1.5 / sqrt(5) - 1);
    assert_embedding(&m, each, each, each);
}

static void write_folder(const model *m)
{
    arena *a = arena_create(test_arena);
    model_output *output;
    assert_ok(model_output_open(a, test_path("out"), m, NULL, &output, &test_error));
    assert_ok(model_output_commit(a, output, &test_error));
    arena_destroy(a);
}

static void an_output_folder_pools_alike_and_keeps_what_was_added(void **state)
{
    (void)state;
    const model m = encoder_with_dense(MODULES("," MODULE("Dense", "2_Dense")));
    const model written = {.graph = m.graph,
                           .folder = model_folder_at(test_arena, test_path("out"))};
    const char *warnings = watch_warnings();
    write_folder(&m);
    assert_embedding(&written, tanh(0.5), tanh(0.5), tanh(0.5));
    test_write_text("out/1_Pooling/notes.txt", "mine");
    test_write_text("modules.json", MODULES(""));
    write_folder(&m);
    assert_embedding(&written, 2, 1);
    assert_true(file_exists(test_path("out/1_Pooling/notes.txt")));
    assert_false(folder_exists(test_path("out/2_Dense")));
    assert_string_equal(warnings, "");
}

static void each_call_leaves_out_its_own_prefix(void **state)
{
    const model m =
        encoder("{\"include_prompt\": false, \"pooling_mode\": [\"weightedmean\", \"max\"]}");
    modules_add_to_graph(test_arena, m.folder, m.graph);
    assert_int_equal(m.graph->outputs.count, 1);
    const task *opened = task_for(&m, (task_options){0}, NULL);
    qrt_request *request = request_for(&m, opened, "CPU");
    static const struct {
        const char *prefix;
        size_t max_length;
        double expected[4];
    } calls[] = {{"c ", 0, {1.0 / 18, -6.0 / 18, 2, 1}},
                 {"", 0, {0, -5.0 / 15, 2, 1}},
                 {"c c c ", 0, {3.0 / 26, -8.0 / 26, 2, 1}},
                 {"c c c ", 3, {0, 0, 0, 0}}};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        task *t = task_copy(test_arena, opened);
        const task_options own = {.prefix = calls[i].prefix, .max_length = calls[i].max_length};
        prediction p = {0};
        assert_ok(task_override(test_arena, &own, t, &test_error));
        assert_ok(run_first(t, request, &p));
        assert_int_equal(p.count, 4);
        for (size_t j = 0; j < p.count; j++)
            assert_float_equal(p.values[j], calls[i].expected[j], TOLERANCE);
    }
}

static void padding_is_not_pooled_even_without_a_mask(void **state)
{
    const model m = lookup_model((lookup_spec){
        .per_token = true, .output = "last_hidden_state", .length = 9, .inputs = {"input_ids"}});
    assert_embedding(&m, 0.2, -0.2);
    /* The graph itself could not tell padding from text. */
    assert_int_equal(mkdir(test_path("1_Pooling"), S_IRWXU), 0);
    test_write_text("1_Pooling/config.json", "{}");
    modules_add_to_graph(test_arena, m.folder, m.graph);
    assert_int_equal(m.graph->outputs.count, 1);
}

static void token_ids_may_be_floats(void **state)
{
    const model m = lookup_model((lookup_spec){.per_token = true,
                                               .output = "last_hidden_state",
                                               .type = QRT_F32,
                                               .inputs = {"input_ids"}});
    assert_embedding(&m, 0.2, -0.2);
}

static void changed_files_replace_the_graphs_pooling(void **state)
{
    const model m = encoder("{\"pooling_mode\": \"mean\"}");
    modules_add_to_graph(test_arena, m.folder, m.graph);
    test_write_text("1_Pooling/config.json", "{\"pooling_mode\": \"max\"}");
    modules_add_to_graph(test_arena, m.folder, m.graph);
    assert_int_equal(m.graph->outputs.count, 2);
    assert_int_equal(count_ops(m.graph, OP_REDUCE_MAX), 1);
    test_write_text("1_Pooling/config.json", "{\"include_prompt\": false}");
    modules_add_to_graph(test_arena, m.folder, m.graph);
    assert_int_equal(m.graph->outputs.count, 1);
}

/* The rows are "a b c" with padding on the left, and nothing but padding. */
static void a_saved_file_pools_by_its_mask(void **state)
{
    const model source = encoder_with_dense(MODULES("," MODULE("Normalize", "n")));
    test_write_text("1_Pooling/config.json",
                    "{\"pooling_mode\": [\"cls\", \"lasttoken\", \"max\", \"weightedmean\"]}");
    modules_add_to_graph(test_arena, source.folder, source.graph);
    model_output *output;
    assert_ok(
        model_output_open(test_arena, test_path("x.onnx"), &source, NULL, &output, &test_error));
    assert_ok(model_output_write(output, source.graph, &test_error));
    model m;
    assert_ok(load_model(test_arena, output->model_path, FOLD_INTO_ALL, &m, &test_error));
    assert_int_equal(m.graph->outputs.count, 2);
    assert_string_equal(m.graph->outputs.items[0].name, "last_hidden_state");

    const token_batch rows = {2, 4, (int64_t[8]){ID_PAD, ID_A, ID_B, ID_C},
                              (int64_t[8]){0, 1, 1, 1}};
    qrt_request *request = open_request(m.graph, (session_options){.device = "CPU"});
    run_tokens(request, &rows);
    const float *got = output_named(request, "sentence_embedding").data;
    const double pooled[16] = {2, 0, -1, -2, 2, 1, -1.0 / 6, -4.0 / 6};
    for (size_t i = 0; i < COUNT_OF(pooled); i++)
        assert_float_equal(got[i], pooled[i] / sqrt(14 + 17.0 / 36), TOLERANCE);

    /* With no modules' files at hand, text gets the saved pooling too. */
    assert_int_equal(remove(test_path("modules.json")), 0);
    assert_int_equal(remove(test_path("1_Pooling/config.json")), 0);
    m.folder = source.folder;
    const double norm = sqrt(5 + 1.0 / 9);
    assert_embedding(&m, 0, 0, 0, 0, 2 / norm, 1 / norm, 0, -1 / (3 * norm));
}

static void an_exporters_own_embedding_is_truncated(void **state)
{
    const model m = lookup_model((lookup_spec){.output = "sentence_embedding"});
    prediction whole = {0};
    assert_ok(embed(&m, &whole));
    assert_int_equal(whole.count, 2);
    test_write_text("config_sentence_transformers.json", "{\"truncate_dim\": 1}");
    assert_embedding(&m, whole.values ? whole.values[0] : NAN);
}

static int linears_on(const graph *g, const char *rows)
{
    int count = 0;
    FOR_EACH_NODE (n, g)
        count += n->op == OP_LINEAR && strcmp(dims_text(n->outputs[0]->shape, 2).text, rows) == 0;
    return count;
}

static void pooling_computes_no_padding_and_cls_one_last_row(void **state)
{
    const char *folder = tiny_model("tiny", TINY_ENCODER);
    assert_int_equal(mkdir(test_path("tiny/1_Pooling"), S_IRWXU), 0);
    for (int cls = 0; cls < 2; cls++) {
        test_write_text("tiny/1_Pooling/config.json",
                        cls ? "{\"pooling_mode\": \"cls\"}"
                            : "{\"pooling_mode\": [\"max\", \"weightedmean\"]}");
        model m;
        assert_ok(load_model(test_arena, folder, FOLD_INTO_ALL, &m, &test_error));
        assert_string_equal(pooling_source(m.graph), "last_hidden_state");
        const task *t = task_for(&m, (task_options){0}, NULL);
        assert_true(t->independence.batches);
        const graph *g = m.graph;
        assert_ok(task_graph(test_arena, t, true, &g, &test_error));
        graph *run = graph_clone(test_arena, g);
        assert_ok(skip_dead_rows(run, &test_error));
        assert_ok(skip_padding(run, false, &test_error));
        assert_int_equal(linears_on(run, "[1,tokens]"), 6 * TINY_LAYERS - 4 * cls);
        assert_int_equal(count_ops(run, OP_LINEAR), 6 * TINY_LAYERS);
    }
}

static void what_cannot_be_followed_is_refused(void **state)
{
    (void)state;
    static const struct {
        const char *modules, *pooling;
        qrt_status status;
        const char *words;
    } cases[] = {
        {MODULES("," MODULE("LSTM", "2")), "{}", QRT_UNSUPPORTED, "the module \"LSTM\""},
        {MODULES("," MODULE("Dense", "2")), "{}", QRT_NOT_FOUND, "2/config.json is missing"},
        {MODULES("," MODULE("Dense", "../2")), "{}", QRT_INVALID, "must name a subfolder"},
        {MODULES(""), "{\"pooling_mode\": \"median\"}", QRT_UNSUPPORTED, "median"},
        {MODULES(""), "{\"word_embedding_dimension\": 9}", QRT_INVALID, "have 2 numbers"},
        {"{}", "{}", QRT_INVALID, "expected a list"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const model m = encoder(cases[i].pooling);
        test_write_text("modules.json", cases[i].modules);
        modules_add_to_graph(test_arena, m.folder, m.graph);
        assert_int_equal(m.graph->outputs.count, 1);
        assert_fails(embed(&m, &(prediction){0}), cases[i].status, cases[i].words);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_mode_pools_the_real_tokens),
        TEST(the_folder_sets_the_length_the_prompt_and_the_letter_case),
        TEST(dense_and_normalize_follow_in_their_order),
        TEST(an_output_folder_pools_alike_and_keeps_what_was_added),
        TEST(each_call_leaves_out_its_own_prefix),
        TEST(padding_is_not_pooled_even_without_a_mask),
        TEST(token_ids_may_be_floats),
        TEST(changed_files_replace_the_graphs_pooling),
        TEST(a_saved_file_pools_by_its_mask),
        TEST(an_exporters_own_embedding_is_truncated),
        TEST(pooling_computes_no_padding_and_cls_one_last_row),
        TEST(what_cannot_be_followed_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
