#include "tasks/answer/answer.h"
#include "tests/tasks/fixture.h"

#include <math.h>

#define TOLERANCE 1e-6

static qrt_status keep_answer(void *user, const prediction *p, qrt_error *error)
{
    prediction copy = *p;
    copy.details = arena_copy(test_arena, p->details, sizeof(answer_span));
    return keep_prediction(user, &copy, error);
}

static answer_span span_in(prediction p)
{
    return *(const answer_span *)p.details;
}

static prediction_list answer_all(const dataset *data, task_options options)
{
    model m = lookup_model((lookup_spec){.spans = true});
    prediction_list list = {0};
    assert_ok(task_predict(test_arena,
                           (task_run){task_for(&m, options, data), data, reference_request(&m),
                                      .sink = keep_answer, .user = &list},
                           &test_error));
    assert_int_equal(list.count, data->count);
    return list;
}

static prediction ask(const char *question, const char *context, task_options options)
{
    dataset *data;
    assert_ok(dataset_of_text(test_arena, question, context, &data, &test_error));
    return answer_all(data, options).items[0];
}

static void an_answer_is_cut_from_the_original_context(void **state)
{
    (void)state;
    prediction p = ask("a b", "c  \xC3\x81\tC, B c", (task_options){0});
    assert_string_equal(p.text, "\xC3\x81\tC, B");
    assert_int_equal(span_in(p).offset, 3);
    /* Six tokens of context and [CLS] share each softmax. */
    double share = exp(5) / (exp(5) + exp(1) + 5);
    assert_float_equal(span_in(p).probability, share * share, TOLERANCE);
}

static void an_answer_ends_after_its_start_and_within_the_limit(void **state)
{
    (void)state;
    assert_string_equal(ask("c", "b a c b", (task_options){0}).text, "a c b");
    assert_string_equal(
        ask("c", "a c c b a b", (task_options){.given = GIVEN("max_answer_length", "3")}).text,
        "a b");
}

static void there_is_no_answer_only_where_that_is_allowed(void **state)
{
    (void)state;
    const task_options allowed = {.given = GIVEN("allow_no_answer", "true")};
    assert_string_equal(ask("a b", "c c", (task_options){0}).text, "c");
    assert_string_equal(ask("a b", "c c", allowed).text, "");
    assert_string_equal(ask("a b", "c a b", allowed).text, "a b");
    assert_string_equal(ask("a b", " ", (task_options){0}).text, "");
}

static void an_answer_is_found_anywhere_in_a_long_context(void **state)
{
    (void)state;
    enum { ROWS = 1100, WORDS = 40, ROW_BYTES = 2 * WORDS + 4 };
    char *table = ARENA_NEW(test_arena, char, (ROWS + 1) * ROW_BYTES);
    char *end = stpcpy(table, "question\tcontext\n");
    size_t offsets[ROWS];
    for (size_t row = 0; row < ROWS; row++) {
        size_t words = 3 + test_random(WORDS - 2);
        size_t first = test_random(words - 2);
        offsets[row] = 2 * first;
        end = stpcpy(end, "b\t");
        for (size_t i = 0; i < words; i++)
            end = stpcpy(end, i == first ? "a " : i == first + 2 ? "b " : "c ");
        end[-1] = '\n';
    }
    const task_options options = {.max_length = 12, .batch = 7, .given = GIVEN("doc_stride", "2")};
    prediction_list list = answer_all(dataset_from("d.tsv", table, (data_options){0}), options);
    for (size_t row = 0; row < ROWS; row++) {
        assert_string_equal(list.items[row].text, "a c b");
        assert_int_equal(span_in(list.items[row]).offset, offsets[row]);
    }
}

static void a_long_question_leaves_room_for_the_context(void **state)
{
    (void)state;
    const char *warnings = watch_warnings();
    prediction p = ask("c c c c c c c c c c", "c c c c c a b c", (task_options){.max_length = 10});
    assert_string_equal(p.text, "a b");
    assert_non_null(strstr(warnings, "truncated"));
}

static void scores_follow_the_official_scripts(void **state)
{
    (void)state;
    static const struct {
        const char *predicted, *label;
        bool version_2, exact;
        double f1;
    } cases[] = {
        {"The  \xC3\x89"
         "CLAIR!",
         "\xC3\xA9"
         "clair",
         false, true, 1},
        {"red red fish", "one red fish" ANSWER_SEPARATOR "fish", false, false, 2.0 / 3},
        {"fish red", "red fish", false, false, 1},
        {"x\xE2\x80\x94the y", "x\xE2\x80\x94 y", false, true, 1},
        {"t-he theory", "theory", false, true, 1},
        {"", "the", false, true, 0},
        {"", "the", true, true, 1},
        {"", "." ANSWER_SEPARATOR "fish", true, false, 0},
        {"fish", "", true, false, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        answer_score score = answer_compare(test_arena, span_of(cases[i].predicted),
                                            span_of(cases[i].label), cases[i].version_2);
        assert_int_equal(score.exact, cases[i].exact);
        assert_float_equal(score.f1, cases[i].f1, TOLERANCE);
    }
}

static const char version_2[] =
    "{\"data\": [{\"paragraphs\": [\n"
    "  {\"context\": \"c a\\nc b\", \"qas\": [\n"
    "    {\"id\": \"x\", \"question\": \"c\", \"is_impossible\": false,\n"
    "     \"answers\": [{\"text\": \"c\"}, {\"text\": \"c b\"}]},\n"
    "    {\"id\": 7, \"question\": \"b\", \"answers\": [{\"text\": \"b\"}]}]},\n"
    "  {\"context\": \"c\", \"qas\": [\n"
    "    {\"id\": \"z\", \"question\": \"a\", \"is_impossible\": true, \"answers\": []}]}]}]}";

static void assert_scores(const evaluation *e, double exact, double f1)
{
    assert_string_equal(e->metrics[0].name, "exact_match");
    assert_float_equal(e->metrics[0].value, exact, TOLERANCE);
    assert_float_equal(e->metrics[1].value, f1, TOLERANCE);
}

static void a_model_and_its_written_answers_score_alike(void **state)
{
    (void)state;
    const dataset *data = dataset_from("d.json", version_2, (data_options){.labelled = true});
    model m = lookup_model((lookup_spec){.spans = true});
    const char *predictions = test_path("p.txt");
    evaluation e;
    assert_ok(evaluate(
        test_arena,
        (task_run){task_for(&m, (task_options){0}, data), data, .request = reference_request(&m)},
        predictions, &e, &test_error));
    assert_scores(&e, 2.0 / 3, (2 + 2.0 / 3) / 3);
    assert_ok(evaluate_file(test_arena, predictions, data, NULL, &e, &test_error));
    assert_scores(&e, 2.0 / 3, (2 + 2.0 / 3) / 3);
}

static void answers_by_id_may_leave_questions_out(void **state)
{
    (void)state;
    const dataset *data = dataset_from("d.json", version_2, (data_options){.labelled = true});
    const char *warnings = watch_warnings();
    evaluation e;
    assert_ok(evaluate_file(test_arena, test_write_text("p", "{\"7\": \"B.\", \"x\": \"c\"}"), data,
                            NULL, &e, &test_error));
    assert_scores(&e, 2.0 / 3, 2.0 / 3);
    assert_non_null(strstr(warnings, "lacks 1 of the 3"));
    assert_fails(evaluate_file(test_arena, test_write_text("p", "{\"q\": \"c\"}"), data, NULL, &e,
                               &test_error),
                 QRT_INVALID, "none of the ids");
    assert_fails(
        evaluate_file(test_arena, test_write_text("p", "c\nb\n"), data, NULL, &e, &test_error),
        QRT_INVALID, "has 2 answers");
}

static void json_lines_may_list_several_answers(void **state)
{
    (void)state;
    static const char *const forms[] = {"{\"text\": [\"b\", \"c\"]}", "[\"b\", \"c\"]",
                                        "[{\"text\": \"b\"}, {\"text\": \"c\"}]", "[]"};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const char *line = arena_printf(
            test_arena, "{\"question\": \"a\", \"context\": \"b\", \"answers\": %s}", forms[i]);
        const dataset *data = dataset_from("d.jsonl", line, (data_options){.labelled = true});
        assert_string_equal(dataset_label(test_arena, data, 0),
                            forms[i][1] == ']' ? "" : "b" ANSWER_SEPARATOR "c");
    }
}

static qrt_status evaluate_answer(const char *cell, task_options options)
{
    const char *table = arena_printf(test_arena, "question\tcontext\tanswer\na\tb\t%s\n", cell);
    const dataset *data = dataset_from("d.tsv", table, (data_options){.labelled = true});
    model m = lookup_model((lookup_spec){.spans = true});
    return evaluate(test_arena,
                    (task_run){task_for(&m, options, data), data, .request = reference_request(&m)},
                    NULL, &(evaluation){0}, &test_error);
}

static void answers_that_could_never_be_matched_are_pointed_out(void **state)
{
    (void)state;
    const char *warnings = watch_warnings();
    assert_fails(evaluate_answer("['b', 'c']", (task_options){0}), QRT_INVALID, "d.tsv:2");
    assert_fails(evaluate_answer("{'text': array(['b'])}", (task_options){0}), QRT_INVALID, "list");
    assert_ok(evaluate_answer("[b]", (task_options){0}));
    assert_ok(evaluate_answer("", (task_options){.given = GIVEN("allow_no_answer", "true")}));
    assert_string_equal(warnings, "");
    assert_ok(evaluate_answer("", (task_options){0}));
    assert_non_null(strstr(warnings, "d.tsv:2 has no answer"));
}

static bool is_version_2(const char *version, const char *last_is_impossible)
{
    const char *text = arena_printf(
        test_arena,
        "{\"version\": \"%s\", \"data\": [{\"paragraphs\": [{\"context\": \"a\", \"qas\": ["
        "{\"id\": 1, \"question\": \"a\", \"is_impossible\": false},"
        "{\"id\": 2, \"question\": \"a\", \"is_impossible\": %s}]}]}]}",
        version, last_is_impossible);
    const dataset *data = dataset_from("d.json", text, (data_options){.limit = 1});
    assert_int_equal(data->count, 1);
    return data->has_unanswerable;
}

static void version_2_says_so_or_has_an_impossible_question(void **state)
{
    (void)state;
    assert_true(is_version_2("v2.0", "false"));
    assert_true(is_version_2("", "true"));
    assert_false(is_version_2("1.1", "false"));
    assert_false(is_version_2("2024-01", "false"));
}

static void an_answer_does_not_start_with_sentencepieces_space(void **state)
{
    (void)state;
    test_write_text(
        "tokenizer.json",
        "{\"added_tokens\": [], \"normalizer\": null,"
        " \"pre_tokenizer\": {\"type\": \"Metaspace\", \"replacement\": \"▁\"},"
        " \"post_processor\": {\"type\": \"BertProcessing\", \"cls\": [\"<s>\", 2], "
        "\"sep\": [\"</s>\", 3]},"
        " \"model\": {\"type\": \"Unigram\", \"unk_id\": 1, \"vocab\": [[\"<pad>\", 0], "
        "[\"<unk>\", 0], [\"<s>\", 0], [\"</s>\", 0], [\"<mask>\", 0], [\"▁a\", -1], "
        "[\"▁b\", -1], [\"▁c\", -1]]}}");
    const prediction p = ask("c", "c a c b c", (task_options){0});
    assert_string_equal(p.text, "a c b");
    assert_int_equal(span_in(p).offset, 2);
}

static void damaged_squad_is_refused_with_its_place(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{\"id\": 1, \"question\": 5}", "article 1: paragraph 1: question 1: \"question\""},
        {"{\"id\": 1, \"question\": \"a\"}", "\"answers\" must be a list"},
        {"{\"id\": 1, \"question\": \"a\", \"answers\": []}", "no \"answers\""},
        {"{\"question\": \"a\", \"answers\": [{\"text\": \"a\"}]}", "\"id\""},
        {"{", "not valid JSON"},
        {"", "no samples"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *text = arena_printf(
            test_arena, "{\"data\": [{\"paragraphs\": [{\"context\": \"a\", \"qas\": [%s]}]}]}",
            cases[i][0]);
        dataset *data;
        assert_fails(dataset_read(test_arena, test_write_text("d.json", text),
                                  &(data_options){.labelled = true}, &data, &test_error),
                     QRT_INVALID, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_answer_is_cut_from_the_original_context),
        TEST(an_answer_ends_after_its_start_and_within_the_limit),
        TEST(there_is_no_answer_only_where_that_is_allowed),
        TEST(an_answer_is_found_anywhere_in_a_long_context),
        TEST(a_long_question_leaves_room_for_the_context),
        TEST(scores_follow_the_official_scripts),
        TEST(a_model_and_its_written_answers_score_alike),
        TEST(answers_by_id_may_leave_questions_out),
        TEST(json_lines_may_list_several_answers),
        TEST(answers_that_could_never_be_matched_are_pointed_out),
        TEST(version_2_says_so_or_has_an_impossible_question),
        TEST(an_answer_does_not_start_with_sentencepieces_space),
        TEST(damaged_squad_is_refused_with_its_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
