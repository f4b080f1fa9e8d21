#include "tasks/evaluate.h"
#include "tasks/metrics/bleu.h"
#include "tests/tasks/fixture.h"

#include <math.h>

static bleu_totals totals_of(const char *translation, const char *reference)
{
    bleu_totals totals = {0};
    bleu_add(&totals, test_arena, span_of(translation), span_of(reference));
    return totals;
}

static void assert_score(const char *translation, const char *reference, double expected)
{
    bleu_totals totals = totals_of(translation, reference);
    assert_true(fabs(bleu_score(&totals) - expected) < 1e-9);
}

static void matches_are_clipped_smoothed_and_penalised_for_brevity(void **state)
{
    (void)state;
    assert_score("a b c d", "a b c d", 100);
    assert_score("a b c d", "a b c d e f", 100 * exp(1 - 6.0 / 4));
    assert_score("a b a b A", "a b c", 100 * pow(2.0 / 5 * 1 / 4 * 0.5 / 3 * 0.25 / 2, 0.25));
    assert_score("a b c d", "e f g h", 0);
    assert_score("a b c", "a b c", 0);
    assert_score("", "", 0);
}

static void punctuation_is_split_off_except_within_numbers(void **state)
{
    (void)state;
    assert_score("(1,000.5) isn't 3-4,x-y &amp;lt;.", "( 1,000.5 ) isn't 3 - 4 , x-y < .", 100);
    assert_int_equal(totals_of("1,000.5 isn't\u00A0x-y", "").ngrams[0], 3);
}

static void an_empty_line_of_a_file_is_an_empty_translation(void **state)
{
    (void)state;
    data_options options = {.labelled = true, .labels = test_write_text("ro", "e\na b c d\n")};
    const dataset *data = dataset_from("en", "x\ny\n", options);
    evaluation result;
    assert_ok(evaluate_file(test_arena, test_write_text("made", "\na b c d\n"), data, "generation",
                            &result, &test_error));
    assert_true(fabs(result.metrics[0].value - 100 * exp(1 - 5.0 / 4)) < 1e-9);
    assert_fails(evaluate_file(test_arena, test_write_text("made", "a b c d\n"), data, "generation",
                               &result, &test_error),
                 QRT_INVALID, "made has 1 line");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(matches_are_clipped_smoothed_and_penalised_for_brevity),
        TEST(punctuation_is_split_off_except_within_numbers),
        TEST(an_empty_line_of_a_file_is_an_empty_translation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
