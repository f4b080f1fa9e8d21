/* qrt_generate, and where its settings come from. */
#include "tests/api/calls.h"
#include "tests/core/runtime/mocks.h"
#include "tests/support/tiny_model.h"
#include "tests/support/tiny_t5.h"

#include <pthread.h>

enum { TEXTS = 9, MAX_TEXT = 1024 };

static const char *folder;
static const char *texts[TEXTS];

static void make_model(void)
{
    use_plugins("");
    folder = tiny_t5("model", TINY_FLAN_T5);
    test_write_text("model/generation_config.json", "{\"max_new_tokens\": 20}");
    for (size_t i = 0; i < TEXTS; i++)
        texts[i] = tiny_sentence();
}

static qrt_model *open_model(const char *const *options)
{
    return opened_model("model", options);
}

static const qrt_result *generate(qrt_model *model, const char *const *some, size_t count,
                                  const char *const *options)
{
    qrt_result *result;
    assert_ok(qrt_generate(model, some, count, options, NULL, &result, &test_error));
    return kept_result(result);
}

static const char *ids_of(const qrt_result *result, size_t first, size_t count)
{
    const char *text = "";
    for (size_t i = first; i < first + count; i++) {
        const qrt_tensor *ids = qrt_result_tensor(result, i, "token_ids");
        for (int64_t at = 0; at < ids->shape[0]; at++)
            text = arena_printf(test_arena, "%s%d%c", text, ((const int32_t *)ids->data)[at],
                                at + 1 < ids->shape[0] ? ' ' : ';');
    }
    return text;
}

static const char *all_ids(qrt_model *model, const char *const *options)
{
    return ids_of(generate(model, texts, TEXTS, options), 0, TEXTS);
}

static void outputs_keep_their_order_and_do_not_depend_on_the_batch(void **state)
{
    make_model();
    qrt_model *model = open_model(WORDS("threads", "2", "no_repeat_ngram_size", "2"));
    for (const char *const *beams = WORDS("1", "4"); *beams; beams++) {
        const qrt_result *together = generate(model, texts, TEXTS, WORDS("num_beams", *beams));
        for (size_t i = 0; i < TEXTS; i++)
            assert_string_equal(
                ids_of(generate(model, &texts[i], 1, WORDS("num_beams", *beams)), 0, 1),
                ids_of(together, i, 1));
        assert_string_not_equal(ids_of(together, 0, 1), ids_of(together, 1, 1));
        assert_string_equal(all_ids(model, WORDS("num_beams", *beams, "batch", "4")),
                            ids_of(together, 0, TEXTS));
        assert_null(qrt_result_text(together, TEXTS));
        assert_null(qrt_result_tensor(together, 0, "scores"));
    }
}

typedef struct listener {
    char heard[TEXTS][MAX_TEXT];
    size_t ended_at[TEXTS]; /* the call, from 1 */
    size_t calls, pieces, patience;
    bool heard_after_end;
} listener;

static int listen(void *user, size_t index, const char *piece, int is_last)
{
    listener *l = user;
    size_t length = strlen(l->heard[index]);
    snprintf(l->heard[index] + length, MAX_TEXT - length, "%s", piece);
    l->pieces += *piece != '\0';
    l->calls++;
    l->heard_after_end |= l->ended_at[index] > 0;
    l->ended_at[index] = is_last ? l->calls : 0;
    return l->calls == l->patience;
}

#define HEARD_BY(l) (&(qrt_hooks){.size = sizeof(qrt_hooks), .user = (l), .piece = listen})

static listener listen_to(qrt_model *model, const char *const *options)
{
    listener l = {0};
    qrt_result *result;
    assert_ok(qrt_generate(model, texts, TEXTS, options, HEARD_BY(&l), &result, &test_error));
    for (size_t i = 0; i < TEXTS; i++) {
        assert_string_equal(l.heard[i], qrt_result_text(result, i));
        assert_true(l.ended_at[i] > 0);
    }
    assert_false(l.heard_after_end);
    qrt_result_release(result);
    return l;
}

static void streamed_pieces_add_up_to_the_text(void **state)
{
    make_model();
    qrt_model *model = open_model(WORDS("threads", "1", "min_new_tokens", "8"));
    assert_true(listen_to(model, NULL).pieces > (size_t)4 * TEXTS);
    assert_int_equal(listen_to(model, WORDS("num_beams", "2")).pieces, TEXTS);
}

static void a_text_is_told_to_have_ended_while_its_batch_goes_on(void **state)
{
    make_model();
    const qrt_result *first = generate(open_model(WORDS("threads", "1")), texts, 1, NULL);
    const int32_t *ids = qrt_result_tensor(first, 0, "token_ids")->data;
    test_write_text(
        "model/generation_config.json",
        arena_printf(test_arena, "{\"eos_token_id\": %d, \"max_new_tokens\": 20}", *ids));
    use_plugins("[REMOTE]\nfail = 6\n" REMOTE_FILE);
    for (const char *const *on = WORDS("CPU", "AUTO:REMOTE,CPU"); *on; on++) {
        const listener l = listen_to(open_model(WORDS("threads", "1", "device", *on)), NULL);
        assert_in_range(l.ended_at[0], 1, TEXTS);
        assert_true(l.calls > (size_t)2 * TEXTS);
    }
    assert_true(has_logged("CPU takes over"));
}

static void a_device_that_takes_over_repeats_no_piece(void **state)
{
    make_model();
    use_plugins("[REMOTE]\nfail = 6\n" REMOTE_FILE);
    listen_to(open_model(WORDS("threads", "1", "device", "AUTO:REMOTE,CPU")), NULL);
    assert_true(has_logged("CPU takes over"));
}

static void a_callback_cancels_and_the_model_goes_on(void **state)
{
    make_model();
    qrt_model *model = open_model(WORDS("threads", "1"));
    const char *before = all_ids(model, NULL);
    for (const char *const *beams = WORDS("1", "3"); *beams; beams++) {
        listener l = {.patience = TEXTS + 1};
        qrt_result *result;
        assert_fails(qrt_generate(model, texts, TEXTS, WORDS("num_beams", *beams), HEARD_BY(&l),
                                  &result, &test_error),
                     QRT_CANCELLED, "cancelled");
        assert_int_equal(l.calls, l.patience);
        assert_null(result);
    }
    assert_string_equal(all_ids(model, NULL), before);
}

static int stop_at_fifth(void *calls, const char *stage, size_t done, size_t total)
{
    assert_string_equal(stage, "Generating");
    assert_int_equal(done, 0);
    assert_int_equal(total, 1);
    return ++*(int *)calls == 5;
}

static void progress_can_cancel_in_the_middle_of_a_text(void **state)
{
    make_model();
    qrt_model *model = open_model(WORDS("threads", "1", "min_new_tokens", "12"));
    int calls = 0;
    const qrt_hooks hooks = {sizeof hooks, &calls, .progress = stop_at_fifth};
    assert_fails(qrt_generate(model, texts, 1, NULL, &hooks, NULL, &test_error), QRT_CANCELLED,
                 "cancelled");
    assert_int_equal(calls, 5);
}

static void an_output_that_reached_the_limit_says_so(void **state)
{
    make_model();
    const qrt_result *cut = generate(open_model(WORDS("threads", "1")), texts, 1,
                                     WORDS("min_new_tokens", "3", "max_new_tokens", "3"));
    assert_true(*(const bool *)qrt_result_tensor(cut, 0, "output_truncated")->data);
    assert_non_null(strstr(qrt_result_json(cut, 0), "\"output_truncated\": true"));

    const int32_t *ids = qrt_result_tensor(cut, 0, "token_ids")->data;
    test_write_text("model/generation_config.json",
                    arena_printf(test_arena, "{\"eos_token_id\": %d}", *ids));
    const qrt_result *whole = generate(open_model(WORDS("threads", "1")), texts, 1, NULL);
    assert_false(*(const bool *)qrt_result_tensor(whole, 0, "output_truncated")->data);
}

static void *generate_on_thread(void *model)
{
    qrt_result *result;
    qrt_generate(model, texts, TEXTS, NULL, NULL, &result, NULL);
    return result;
}

static void threads_share_a_model(void **state)
{
    make_model();
    qrt_model *model = open_model(WORDS("threads", "2", "streams", "2"));
    pthread_t threads[3];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, generate_on_thread, model), 0);
    const char *expected = all_ids(model, NULL);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *result = NULL;
        pthread_join(threads[i], &result);
        assert_string_equal(ids_of(result, 0, TEXTS), expected);
        qrt_result_release(result);
    }
}

static const char *ids_with_file(const char *name, const char *json)
{
    test_write_text(name, json);
    return all_ids(open_model(WORDS("threads", "1")), NULL);
}

static void the_files_give_the_defaults(void **state)
{
    static const char file[] = "model/generation_config.json";
    make_model();
    test_write_text(file, "{\"max_length\": 20, \"num_return_sequences\": 1}");
    qrt_model *plain = open_model(WORDS("threads", "1"));
    assert_string_equal(all_ids(plain, NULL), all_ids(plain, WORDS("max_new_tokens", "1024")));
    assert_string_equal(
        ids_with_file(file, "{\"max_length\": 9, \"min_length\": 8, \"no_repeat_ngram_size\": 1}"),
        all_ids(plain,
                WORDS("max_new_tokens", "8", "min_new_tokens", "7", "no_repeat_ngram_size", "1")));
    assert_true(has_logged("cut at the model's default of 8 tokens"));
    assert_string_equal(
        ids_with_file(file, "{\"num_beams\": 3, \"length_penalty\": -0.5, \"max_new_tokens\": 6, "
                            "\"max_length\": 3, \"early_stopping\": \"never\"}"),
        all_ids(plain, WORDS("num_beams", "3", "length_penalty", "-0.5", "max_new_tokens", "6",
                             "early_stopping", "never")));
    const char *penalized = all_ids(plain, WORDS("repetition_penalty", "3"));
    assert_string_not_equal(penalized, all_ids(plain, NULL));
    assert_string_equal(
        ids_with_file(file, "{\"repetition_penalty\": 3, \"do_sample\": false, \"top_k\": 5}"),
        penalized);
}

static void a_setting_that_qrt_lacks_is_refused_where_it_would_act(void **state)
{
    make_model();
    test_write_text("model/generation_config.json",
                    "{\"num_beams\": 4, \"num_beam_groups\": 2, \"max_length\": 5}");
    assert_fails(qrt_generate(open_model(NULL), texts, 1, NULL, NULL, NULL, &test_error),
                 QRT_UNSUPPORTED, "\"num_beam_groups\" asks for groups of beams");
    generate(open_model(WORDS("ignore_setting", "num_beam_groups")), texts, 1, NULL);
    qrt_model *greedy = open_model(WORDS("num_beams", "1"));
    generate(greedy, texts, 1, NULL);
    assert_fails(qrt_generate(greedy, texts, 1, WORDS("num_beams", "2"), NULL, NULL, &test_error),
                 QRT_UNSUPPORTED, "option \"ignore_setting\"");
}

static void wrong_settings_are_named(void **state)
{
    static const char *const in_files[][2] = {{"num_beams", "0"},
                                              {"max_length", "1e9"},
                                              {"early_stopping", "\"yes\""},
                                              {"repetition_penalty", "0"},
                                              {"bad_words_ids", "[5]"},
                                              {"sequence_bias", "[[5, 1]]"},
                                              {"forced_bos_token_id", "40"},
                                              {"suppress_tokens", "[\"a\"]"},
                                              {"exponential_decay_length_penalty", "[1]"},
                                              {"length_penalty", "true"},
                                              {"eos_token_id", "-1"},
                                              {"decoder_start_token_id", "[0, 0]"}};
    static const char *const in_calls[][3] = {{"num_beam", "2", "Did you mean \"num_beams\""},
                                              {"num_beams", "0", "from 1 to"},
                                              {"length_penalty", "nan", "must be a number"},
                                              {"threads", "1", "no option"},
                                              {"prefix", "\xff", "UTF-8"},
                                              {"prefix", NULL, "no value"}};
    make_model();
    qrt_model *model = open_model(WORDS("threads", "1"));
    for (size_t i = 0; i < COUNT_OF(in_calls); i++)
        assert_fails(qrt_generate(model, texts, 1, WORDS(in_calls[i][0], in_calls[i][1]), NULL,
                                  NULL, &test_error),
                     QRT_INVALID, in_calls[i][2]);
    assert_fails(qrt_generate(model, WORDS("a", "\xff"), 2, NULL, NULL, NULL, &test_error),
                 QRT_INVALID, "texts[1]");
    assert_null(qrt_result_text(generate(model, NULL, 0, NULL), 0));
    for (size_t i = 0; i < COUNT_OF(in_files); i++) {
        test_write_text("model/generation_config.json",
                        arena_printf(test_arena, "{\"%s\": %s}", in_files[i][0], in_files[i][1]));
        assert_fails(qrt_model_open(folder, NULL, &model, &test_error), QRT_INVALID,
                     in_files[i][0]);
        assert_null(model);
    }
}

static void running_out_of_memory_at_any_point_leaves_the_model_usable(void **state)
{
    make_model();
    const char *const *options = WORDS("num_beams", "2", "max_new_tokens", "3");
    const char *expected = all_ids(open_model(WORDS("threads", "1")), options);
    qrt_model *model = open_model(WORDS("threads", "1", "device", "CPU"));
    for (size_t n = 1;; n++) {
        memory_fail_nth(n);
        qrt_status status = qrt_generate(model, texts, TEXTS, options, NULL, NULL, NULL);
        if (memory_fail_nth(0))
            break;
        assert_int_equal(status, QRT_NO_MEMORY);
    }
    assert_string_equal(all_ids(model, options), expected);
}

static void the_example_prints_the_same_through_the_shared_library(void **state)
{
    make_model();
    const qrt_result *result =
        generate(open_model(WORDS("threads", "1")), texts, 1, WORDS("max_new_tokens", "128"));
    const char *printed =
        example_output("translate", arena_printf(test_arena, "model '%s'", texts[0]));
    assert_string_equal(printed, arena_printf(test_arena, "%s\n", qrt_result_text(result, 0)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(outputs_keep_their_order_and_do_not_depend_on_the_batch),
        TEST(streamed_pieces_add_up_to_the_text),
        TEST(a_text_is_told_to_have_ended_while_its_batch_goes_on),
        TEST(a_device_that_takes_over_repeats_no_piece),
        TEST(a_callback_cancels_and_the_model_goes_on),
        TEST(progress_can_cancel_in_the_middle_of_a_text),
        TEST(an_output_that_reached_the_limit_says_so),
        TEST(threads_share_a_model),
        TEST(the_files_give_the_defaults),
        TEST(a_setting_that_qrt_lacks_is_refused_where_it_would_act),
        TEST(wrong_settings_are_named),
        TEST(running_out_of_memory_at_any_point_leaves_the_model_usable),
        TEST(the_example_prints_the_same_through_the_shared_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
