/* qrt.h's calls on text, through libqrt.so. tests/tasks checks the answers themselves. */
#include "tests/api/calls.h"
#include "tests/cli/program.h"

#include <dlfcn.h>
#include <pthread.h>

enum { TEXTS = 6, THREADS = 4, CLS = 2, SEP = 3 };

static const char *const texts[TEXTS] = {
    "a good film",     "the plot is very dull and slow", "",
    "warm , but long", "it was not a great story .",     "cold"};

#define LONG_TEXT                                                                                  \
    "the plot is very dull and slow , but it was not a great story . a good film is warm and "     \
    "long , and the story was very cold but not bad . it is a slow plot"

#define CLI(...) QRT_TEXT(__VA_ARGS__, "-d", "CPU", "--threads", "1", "--json")

static void assert_printed(const qrt_result *result, size_t index, const char *printed)
{
    assert_string_equal(arena_printf(test_arena, "%s\n", qrt_result_json(result, index)), printed);
}

static bool was_truncated(const qrt_result *result, size_t index)
{
    const bool truncated = *(const bool *)qrt_result_tensor(result, index, "input_truncated")->data;
    const json_t *json = parse_json(qrt_result_json(result, index));
    assert_int_equal(json_is_true(item_at(json, "input_truncated")), truncated);
    return truncated;
}

static void assert_tokens(const qrt_result *result, size_t index, const char *name,
                          const int64_t *expected, size_t count)
{
    const qrt_tensor *t = qrt_result_tensor(result, index, name);
    assert_true(t->type == QRT_I64 && t->rank == 1 && t->shape[0] == (int64_t)count);
    assert_memory_equal(t->data, expected, count * sizeof *expected);
}

static void devices_are_those_of_the_command_and_come_from_the_shared_library(void **state)
{
    Dl_info place;
    assert_true(dladdr(dlsym(RTLD_DEFAULT, "qrt_devices"), &place));
    assert_contains(place.dli_fname, "libqrt.so");
    qrt_result *report;
    assert_ok(qrt_devices(&report, &test_error));
    const json_t *json = parse_json(qrt_result_json(kept_result(report), 0));
    assert_true(json_equal(item_at(json, "devices.0"), item_at(QRT_JSON("devices"), "devices.0")));
    assert_null(qrt_result_json(report, 1));
    assert_null(qrt_result_text(report, 0));
}

static void tokens_are_the_vocabularys_lines(void **state)
{
    tiny_model("m", TINY_CLASSIFIER);
    qrt_model *model = opened_model("m", WORDS(ONE_THREAD));
    qrt_result *r;
    assert_ok(qrt_tokenize(model, WORDS("A film", "a a a a"), WORDS("good", "bad"), 2,
                           WORDS("max_length", "6"), NULL, &r, &test_error));
    assert_tokens(kept_result(r), 0, "input_ids", (int64_t[]){CLS, 7, 17, SEP, 23, SEP}, 6);
    assert_tokens(r, 0, "token_type_ids", (int64_t[]){0, 0, 0, 0, 1, 1}, 6);
    assert_tokens(r, 1, "input_ids", (int64_t[]){CLS, 7, 7, SEP, 26, SEP}, 6);
    assert_true(!was_truncated(r, 0) && was_truncated(r, 1));

    assert_ok(qrt_tokenize(model, WORDS("film"), NULL, 1, WORDS("prefix", "the "), NULL, &r,
                           &test_error));
    assert_string_equal(qrt_result_json(kept_result(r), 0),
                        "{\"input_ids\": [2, 8, 17, 3], \"attention_mask\": [1, 1, 1, 1], "
                        "\"token_type_ids\": [0, 0, 0, 0], \"input_truncated\": false}");
    assert_fails(
        qrt_tokenize(model, texts, texts, 1, WORDS("max_length", "2"), NULL, &r, &test_error),
        QRT_INVALID, "no room for text");
}

static void classes_are_the_commands_and_outlive_the_model(void **state)
{
    qrt_model *model;
    qrt_result *single, *paired;
    assert_ok(
        qrt_model_open(tiny_model("m", TINY_CLASSIFIER), WORDS(ONE_THREAD), &model, &test_error));
    assert_string_equal(
        qrt_model_json(model),
        "{\"task\": \"classification\", \"takes\": \"text\", \"call\": \"classify\", \"labels\": "
        "[\"NEGATIVE\", \"POSITIVE\"], \"max_length\": 32}");
    assert_ok(qrt_classify(model, texts, NULL, TEXTS, NULL, NULL, &single, &test_error));
    assert_ok(qrt_classify(model, texts, texts + 1, 1, NULL, NULL, &paired, &test_error));
    qrt_model_close(model);

    assert_printed(kept_result(single), 4, CLI("run", "m", "--text", texts[4]));
    assert_printed(kept_result(paired), 0,
                   CLI("run", "m", "--text", texts[0], "--text-pair", texts[1]));
    const json_t *json = parse_json(qrt_result_json(single, 1));
    const qrt_tensor *scores = qrt_result_tensor(single, 1, "scores");
    assert_int_equal(scores->shape[0], 2);
    assert_true(((const float *)scores->data)[1] == (float)number_at(json, "scores.1"));
    assert_string_equal(qrt_result_text(single, 1), text_at(json, "label"));
}

static void every_other_task_gives_what_the_command_prints(void **state)
{
    qrt_result *r;
    tiny_model("m", TINY_CLASSIFIER);
    for (const char *const *task = WORDS("multi-label", "regression"); *task; task++) {
        assert_ok(qrt_classify(opened_model("m", WORDS(ONE_THREAD, "task", *task)), texts, NULL, 2,
                               NULL, NULL, &r, &test_error));
        assert_printed(kept_result(r), 1, CLI("run", "m", "--task", *task, "--text", texts[1]));
    }
    tiny_model("e", TINY_ENCODER);
    assert_ok(qrt_embed(opened_model("e", WORDS(ONE_THREAD)), texts, 2, WORDS("prefix", "it "),
                        NULL, &r, &test_error));
    assert_printed(kept_result(r), 0, CLI("run", "e", "--text", "it a good film"));
    assert_int_equal(qrt_result_tensor(r, 1, "embedding")->shape[0], TINY_HIDDEN);

    tiny_model("q", TINY_ANSWERER);
    qrt_model *answerer = opened_model("q", WORDS(ONE_THREAD));
    assert_ok(qrt_answer(answerer, texts, texts + 1, 1, NULL, NULL, &r, &test_error));
    assert_printed(kept_result(r), 0,
                   CLI("run", "q", "--question", texts[0], "--context", texts[1]));
    assert_contains(texts[1], qrt_result_text(r, 0));
    assert_int_equal(qrt_result_tensor(r, 0, "score")->rank, 0);
    assert_fails(qrt_answer(answerer, texts, NULL, 1, NULL, NULL, &r, &test_error), QRT_INVALID,
                 "needs a question and a context");
}

/* To each of the texts as a question. */
static const char *answers_under(const char *const *models, const char *const *calls)
{
    const char *const *contexts = WORDS(LONG_TEXT, "bad", LONG_TEXT, "film", "cold", LONG_TEXT);
    const char *all = "";
    qrt_result *r;
    assert_ok(qrt_answer(opened_model("q", models), texts, contexts, TEXTS, calls, NULL, &r,
                         &test_error));
    kept_result(r);
    for (size_t i = 0; i < TEXTS; i++)
        all = arena_printf(test_arena, "%s%s", all, qrt_result_json(r, i));
    return all;
}

static void a_calls_options_do_what_the_models_do(void **state)
{
    static const char *const cases[][3] = {{"max_length", "14", "32"},
                                           {"doc_stride", "1", "16"},
                                           {"max_answer_length", "1", "30"},
                                           {"allow_no_answer", "true", "false"}};
    tiny_model("q", TINY_ANSWERER);
    const char *usual = answers_under(WORDS(ONE_THREAD), NULL);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *const *changed = WORDS(ONE_THREAD, cases[i][0], cases[i][1]);
        const char *expected = answers_under(changed, NULL);
        assert_string_not_equal(expected, usual);
        assert_string_equal(answers_under(WORDS(ONE_THREAD), WORDS(cases[i][0], cases[i][1])),
                            expected);
        assert_string_equal(answers_under(changed, WORDS("batch", "1")), expected);
        if (i > 0) /* a length cannot be raised */
            assert_string_equal(answers_under(changed, WORDS(cases[i][0], cases[i][2])), usual);
    }
}

static void entities_are_cut_from_their_text(void **state)
{
    qrt_result *r;
    tiny_model("m", TINY_CLASSIFIER);
    const char *config = read_text("m/config.json"), *kind = strstr(config, "Sequence");
    test_write_text("m/config.json", arena_printf(test_arena, "%.*sToken%s", (int)(kind - config),
                                                  config, kind + strlen("Sequence")));
    assert_ok(qrt_classify(opened_model("m", WORDS(ONE_THREAD)), texts, NULL, TEXTS,
                           WORDS("aggregation", "none"), NULL, &r, &test_error));
    assert_printed(kept_result(r), 1, CLI("run", "m", "--aggregation", "none", "--text", texts[1]));
    const json_t *first = item_at(parse_json(qrt_result_json(r, 1)), "entities.0");
    const size_t start = (size_t)number_at(first, "start"), end = (size_t)number_at(first, "end");
    assert_string_equal(text_at(first, "text"),
                        arena_text(test_arena, texts[1] + start, end - start));
    assert_contains(QRT_TEXT("run", "m", "--aggregation", "none", "--text", texts[1]),
                    arena_printf(test_arena, "\t%s\n", text_at(first, "text")));
    assert_null(qrt_result_tensor(r, 1, "scores"));
}

static void each_text_says_whether_it_was_truncated(void **state)
{
    qrt_result *r;
    tiny_model("m", TINY_CLASSIFIER);
    assert_ok(qrt_classify(opened_model("m", WORDS(ONE_THREAD)), texts, NULL, TEXTS,
                           WORDS("MAX-LENGTH", "6"), NULL, &r, &test_error));
    kept_result(r);
    for (size_t i = 0; i < TEXTS; i++)
        assert_int_equal(was_truncated(r, i), i == 1 || i == 4);
}

static int stop_after_two(void *calls, const char *stage, size_t done, size_t total)
{
    assert_string_equal(stage, "Classifying");
    assert_int_equal(done, (*(size_t *)calls)++);
    assert_int_equal(total, TEXTS);
    return done == 2;
}

static void progress_cancels_and_hooks_are_read_only_as_far_as_their_size(void **state)
{
    tiny_model("m", TINY_CLASSIFIER);
    qrt_model *model = opened_model("m", WORDS(ONE_THREAD, "batch", "1"));
    size_t calls = 0;
    qrt_result *r;
    qrt_hooks hooks = {sizeof hooks, &calls, .progress = stop_after_two};
    assert_fails(qrt_classify(model, texts, NULL, TEXTS, NULL, &hooks, &r, &test_error),
                 QRT_CANCELLED, "cancelled");
    assert_true(calls == 3 && !r);
    hooks.size = offsetof(qrt_hooks, progress);
    assert_ok(qrt_classify(model, texts, NULL, TEXTS, NULL, &hooks, NULL, &test_error));
    assert_int_equal(calls, 3);
    hooks.size = 0;
    assert_fails(qrt_classify(model, texts, NULL, TEXTS, NULL, &hooks, NULL, &test_error),
                 QRT_INVALID, "sizeof(qrt_hooks)");
}

static void mistakes_are_named_by_keys_and_not_by_flags(void **state)
{
    static const char *const cases[][3] = {
        {"max_length", "99", "option \"max_length\" is 99, but"},
        {"max_length", "a --b",
         "option \"max_length\" must be a whole number from 1 to 1048576, not \"a --b\""},
        {"maxlength", "9", "Did you mean \"max_length\"?"},
        {"bind", "ids", "option \"bind\" takes ROLE=NAME"},
        {"threads", "1", "option \"threads\" is given twice"},
        {"mean", "1", "option \"mean\" is for images"}};
    const char *path = tiny_model("m", TINY_CLASSIFIER);
    qrt_model *model;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_fails(
            qrt_model_open(path, WORDS(ONE_THREAD, cases[i][0], cases[i][1]), &model, &test_error),
            QRT_INVALID, cases[i][2]);
        assert_null(model);
    }
    assert_fails(qrt_model_open("", NULL, &model, &test_error), QRT_INVALID, "needs a path");
    assert_int_equal(qrt_model_open(test_path("absent"), NULL, &model, NULL), QRT_NOT_FOUND);
    model = opened_model("m", WORDS(ONE_THREAD));
    assert_fails(qrt_embed(model, texts, 1, NULL, NULL, NULL, &test_error), QRT_INVALID,
                 "is for classification, so it cannot embed");
    assert_fails(qrt_classify(model, texts, WORDS("a", "\xff"), 2, NULL, NULL, NULL, &test_error),
                 QRT_INVALID, "pair of texts[1]");
    assert_int_equal(qrt_classify(NULL, texts, NULL, 1, NULL, NULL, NULL, NULL), QRT_INVALID);
    assert_ok(qrt_classify(model, NULL, NULL, 0, NULL, NULL, NULL, &test_error));
}

static void a_session_names_the_extents_that_vary(void **state)
{
    qrt_session *session;
    assert_ok(qrt_session_open(tiny_model("m", TINY_CLASSIFIER), WORDS(ONE_THREAD), &session,
                               &test_error));
    const qrt_tensor *ids = qrt_session_input(session, 0), *logits = qrt_session_output(session, 0);
    assert_string_equal(ids->extent_names[0], logits->extent_names[0]);
    assert_string_not_equal(ids->extent_names[0], ids->extent_names[1]);
    assert_null(logits->extent_names[1]);
    qrt_session_close(session);
}

typedef struct sharer {
    qrt_model *model;
    const qrt_result *expected;
    size_t matches;
} sharer;

static void *classify_one_by_one(void *user)
{
    sharer *s = user;
    for (size_t i = 0; i < TEXTS; i++) {
        qrt_result *r;
        if (qrt_classify(s->model, &texts[i], NULL, 1, NULL, NULL, &r, NULL) == QRT_OK)
            s->matches += strcmp(qrt_result_json(r, 0), qrt_result_json(s->expected, i)) == 0;
        qrt_result_release(r);
    }
    return NULL;
}

static void threads_share_a_model_and_a_result_as_the_example_does(void **state)
{
    tiny_model("m", TINY_CLASSIFIER);
    qrt_model *model = opened_model("m", WORDS("device", "CPU", "threads", "2", "streams", "2"));
    qrt_result *expected;
    assert_ok(qrt_classify(model, texts, NULL, TEXTS, NULL, NULL, &expected, &test_error));
    kept_result(expected);
    sharer sharers[THREADS];
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        sharers[i] = (sharer){model, expected, 0};
        assert_int_equal(pthread_create(&threads[i], NULL, classify_one_by_one, &sharers[i]), 0);
    }
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(sharers[i].matches, TEXTS);
    }

    const char *words = "m", *lines = "";
    for (size_t i = 0; i < TEXTS; i++) {
        words = arena_printf(test_arena, "%s '%s'", words, texts[i]);
        lines =
            arena_printf(test_arena, "%s%s\t%s\n", lines, qrt_result_text(expected, i), texts[i]);
    }
    assert_string_equal(example_output("threads", words), lines);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(devices_are_those_of_the_command_and_come_from_the_shared_library),
        TEST(tokens_are_the_vocabularys_lines),
        TEST(classes_are_the_commands_and_outlive_the_model),
        TEST(every_other_task_gives_what_the_command_prints),
        TEST(a_calls_options_do_what_the_models_do),
        TEST(entities_are_cut_from_their_text),
        TEST(each_text_says_whether_it_was_truncated),
        TEST(progress_cancels_and_hooks_are_read_only_as_far_as_their_size),
        TEST(mistakes_are_named_by_keys_and_not_by_flags),
        TEST(a_session_names_the_extents_that_vary),
        TEST(threads_share_a_model_and_a_result_as_the_example_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
