/* The model puts "a" in class 0 and "b" in class 1, and with three classes "c" in class 2. */
#include "tasks/evaluate.h"
#include "tests/tasks/fixture.h"

#include <math.h>

#define TOLERANCE 1e-6

static const lookup_spec sentiment = {
    .config = "{\"id2label\": {\"0\": \"NÉGATIF\", \"1\": \"POSITIVE\"}}"};

static evaluation result;

/* `rows` are "text;label" lines. */
static const dataset *labelled(const char *rows, const char *label_map)
{
    return dataset_from("d.csv", arena_printf(test_arena, "text;label\n%s", rows),
                        (data_options){.labelled = true, .label_map = label_map});
}

static qrt_status try_with(lookup_spec spec, const dataset *data, pass_options pass)
{
    model m = lookup_model(spec);
    const task *t = task_for(&m, (task_options){0}, data);
    return evaluate(test_arena, (task_run){t, data, .request = reference_request(&m), .pass = pass},
                    test_path("predictions"), &result, &test_error);
}

static qrt_status try_evaluate(lookup_spec spec, const dataset *data)
{
    return try_with(spec, data, (pass_options){0});
}

static qrt_status try_score(const char *predictions, const dataset *data, const char *task_name)
{
    return evaluate_file(test_arena, test_write_text("scored", predictions), data, task_name,
                         &result, &test_error);
}

static const char *written_predictions(void)
{
    char *text = NULL;
    size_t size;
    assert_ok(
        file_read_text(test_arena, test_path("predictions"), BUFSIZ, &text, &size, &test_error));
    return text;
}

static void assert_metrics(double first, double second)
{
    assert_null(result.metrics[2].name);
    assert_float_equal(result.metrics[0].value, first, TOLERANCE);
    assert_float_equal(result.metrics[1].value, second, TOLERANCE);
}

/* From the model, and again from the predictions that it wrote. */
static void assert_scores(lookup_spec spec, const dataset *data, double first, double second)
{
    assert_ok(try_evaluate(spec, data));
    assert_metrics(first, second);
    assert_ok(try_score(written_predictions(), data, NULL));
    assert_metrics(first, second);
}

/* Class 1 has 2 true positives, 1 false positive and 2 false negatives. */
static void f1_of_two_classes_is_that_of_class_one(void **state)
{
    (void)state;
    assert_scores(sentiment, labelled("b;1\nb;1\nb;0\na;1\na;1\na;0\n", NULL), 3.0 / 6, 4.0 / 7);
    assert_string_equal(written_predictions(), "1\n1\n1\n0\n0\n0\n");
    assert_int_equal(result.correct, 3);
}

static void f1_of_more_classes_is_the_macro_average(void **state)
{
    (void)state;
    assert_scores((lookup_spec){.width = 3}, labelled("a;0\na;1\nb;1\nc;2\nc;2\n", NULL), 4.0 / 5,
                  (2.0 / 3 + 2.0 / 3 + 1) / 3);
}

static void labels_may_be_names_in_any_case_or_numbers_in_any_spelling(void **state)
{
    (void)state;
    assert_scores(sentiment, labelled("a;négatif\nb;Positive\nb;NÉGATIF\n", NULL), 2.0 / 3,
                  2.0 / 3);
    assert_string_equal(written_predictions(), "négatif\nPositive\nPositive\n");
    assert_ok(try_evaluate(sentiment, labelled("a;0.0\nb;1,0\nb;+1\nb;TRUE\na;false\n", NULL)));
    assert_metrics(1, 1);
}

static const dataset *repeated(const char *rows, data_options options)
{
    const char *table = "text;label\n";
    for (int i = 0; i < 10; i++)
        table = arena_printf(test_arena, "%s%s", table, rows);
    options.labelled = true;
    return dataset_from("d.csv", table, options);
}

static void labels_numbered_in_another_order_get_a_warning_with_their_map(void **state)
{
    (void)state;
    const lookup_spec three = {.width = 3};
    const data_options plain = {0};
    const char *warnings = watch_warnings();
    assert_ok(try_evaluate(three, repeated("a;0\nb;1\nc;2\n", plain)));
    assert_ok(try_evaluate(sentiment, repeated("b;0\n", plain))); /* a constant answer */
    assert_ok(try_evaluate(sentiment, repeated("a;positive\nb;négatif\n", plain)));
    assert_ok(try_evaluate(sentiment, repeated("a;1\nb;0\n", (data_options){.is_pool = true})));
    assert_ok(try_evaluate(sentiment, labelled("a;1\nb;0\n", NULL))); /* too few */
    assert_string_equal(warnings, "");
    assert_ok(try_evaluate(sentiment, repeated("a;1\nb;0\n", plain)));
    assert_non_null(strstr(warnings, " 0=POSITIVE,1=NÉGATIF"));
    /* The label 1 is right in both orders, so the accuracy is over a third. */
    assert_ok(try_evaluate(three, repeated("a;2\nb;1\nb;1\nc;0\nb;0\n", plain)));
    assert_non_null(strstr(warnings, "would be 0.8000"));
}

static void numbers_that_name_classes_are_not_indices(void **state)
{
    (void)state;
    const lookup_spec stars = {.config = "{\"id2label\": {\"0\": \"1\", \"1\": \"2\"}}"};
    assert_scores(stars, labelled("a;1\nb;2\n", NULL), 1, 1);
    assert_fails(try_evaluate(stars, labelled("a;0\nb;1\n", NULL)), QRT_INVALID, "d.csv:2");
}

static void an_unknown_label_suggests_the_label_map(void **state)
{
    (void)state;
    const char *rows = "a;Bad\nb;good\nb;bad\n";
    assert_fails(
        try_evaluate(sentiment, labelled(rows, NULL)), QRT_INVALID,
        "d.csv:2: the label \"Bad\" is none of the model's (\"NÉGATIF\", \"POSITIVE\", or 0 "
        "to 1); translate it with {label_map}");
    assert_false(file_exists(test_path("predictions")));
    assert_scores(sentiment, labelled(rows, "bad=0, good = 1"), 2.0 / 3, 2.0 / 3);
    assert_fails(try_evaluate(sentiment, labelled(rows, "bad")), QRT_INVALID, "FROM=TO");
    assert_fails(try_evaluate(sentiment, labelled(rows, "bad=0,BAD=1")), QRT_INVALID, "twice");
    assert_fails(try_evaluate(sentiment, labelled("a;0\nb;\n", NULL)), QRT_INVALID,
                 "d.csv:3: the label is empty");
}

static void a_map_that_swaps_classes_is_applied_once(void **state)
{
    (void)state;
    assert_scores(sentiment, labelled("a;1\nb;0\n", "0=1,1=0"), 1, 1);
}

/* The predictions are 2, 0, -1 and the labels 1.5, 0.5, -2. */
static void regression_has_squared_error_and_correlation(void **state)
{
    (void)state;
    const lookup_spec regression = {.width = 1};
    assert_scores(regression, labelled("a;1.5\nb;0,5\nc;-2\n", NULL), 1.5 / 3,
                  5 / sqrt(14.0 / 3 * 6.5));
    assert_string_equal(result.metrics[1].name, "pearson");
    assert_fails(try_evaluate(regression, labelled("a;1,500\n", NULL)), QRT_INVALID, "\"1,500\"");
    assert_ok(try_evaluate(regression, labelled("a;1\nb;1\n", NULL)));
    assert_null(result.metrics[1].name);
}

static void several_labels_are_a_list_or_a_flag_for_each_class(void **state)
{
    (void)state;
    const lookup_spec spec = {.width = 3,
                              .config = "{\"problem_type\": \"multi_label_classification\"}"};
    assert_scores(spec, labelled("a;[1, 0, 0]\nb;1,2\nc;[2]\na;\n", NULL), 2.0 / 4,
                  (2.0 / 3 + 1 + 2.0 / 3) / 3);
    assert_ok(try_evaluate(spec, labelled("a;['label_0']\n", NULL)));
    assert_metrics(1, 1.0 / 3);
    assert_fails(try_evaluate(spec, labelled("a;[0,1,0,0]\n", NULL)), QRT_INVALID, "a class twice");
}

static void predictions_that_do_not_fit_the_data_are_refused(void **state)
{
    (void)state;
    const dataset *data = labelled("a;0\nb;1\n", NULL);
    assert_fails(try_score("0\n1\n1\n", data, NULL), QRT_INVALID, "has 3 predictions");
    assert_fails(try_score("0\nyes\n", data, NULL), QRT_INVALID,
                 "scored:2: the prediction is \"yes\"");
    assert_fails(try_score("0\n0.9\n", data, "classification"), QRT_INVALID, "fractions");
    assert_fails(try_score("bad\ngood\n", labelled("a;no\nb;yes\n", NULL), NULL), QRT_INVALID,
                 "{label_map}");
    assert_ok(try_score("no\r\nYES\r\n\r\n", labelled("a;0\nb;1\n", "no=0,yes=1"), NULL));
    assert_metrics(1, 1);
}

static bool interrupt(void *user, const char *stage, size_t done, size_t total)
{
    (void)user, (void)stage;
    return done < total;
}

static void predictions_never_appear_in_part(void **state)
{
    (void)state;
    const dataset *data = labelled("a;0\nb;1\n", NULL);
    const pass_options stopped = {.watcher.progress = interrupt};
    assert_fails(try_with(sentiment, data, stopped), QRT_CANCELLED, "cancelled");
    assert_false(file_exists(test_path("predictions")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(f1_of_two_classes_is_that_of_class_one),
        TEST(f1_of_more_classes_is_the_macro_average),
        TEST(labels_numbered_in_another_order_get_a_warning_with_their_map),
        TEST(labels_may_be_names_in_any_case_or_numbers_in_any_spelling),
        TEST(numbers_that_name_classes_are_not_indices),
        TEST(an_unknown_label_suggests_the_label_map),
        TEST(a_map_that_swaps_classes_is_applied_once),
        TEST(regression_has_squared_error_and_correlation),
        TEST(several_labels_are_a_list_or_a_flag_for_each_class),
        TEST(predictions_that_do_not_fit_the_data_are_refused),
        TEST(predictions_never_appear_in_part),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
