#include "jobs/save/model_output.h"
#include "tests/support/checkpoint.h"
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

/* Embeds "a b c" beside a longer text, so that it is padded. */
static qrt_status embed(const model *m, prediction *p)
{
    dataset *data = dataset_from("d.txt", "a b c\nc c c c c\n", (data_options){0});
    task *t;
    TRY(task_open(test_arena, m, &(task_options){0}, data, &t, &test_error));
    return task_predict(test_arena,
                        (task_run){t, data, reference_request(m), .sink = keep_first, .user = p},
                        &test_error);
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

static void what_cannot_be_followed_is_refused(void **state)
{
    (void)state;
    static const struct {
        const char *modules, *pooling;
        qrt_status status;
        const char *words;
    } cases[] = {
        {MODULES("," MODULE("LSTM", "2")), "{}", QRT_UNSUPPORTED, "the module LSTM"},
        {MODULES("," MODULE("Dense", "2")), "{}", QRT_NOT_FOUND, "2/config.json is missing"},
        {MODULES("," MODULE("Dense", "../2")), "{}", QRT_INVALID, "must name a subfolder"},
        {MODULES(""), "{\"pooling_mode\": \"median\"}", QRT_UNSUPPORTED, "median"},
        {MODULES(""), "{\"word_embedding_dimension\": 9}", QRT_INVALID, "have 2 numbers"},
        {"{}", "{}", QRT_INVALID, "expected a list"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const model m = encoder(cases[i].pooling);
        test_write_text("modules.json", cases[i].modules);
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
        TEST(what_cannot_be_followed_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
