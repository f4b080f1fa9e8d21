#include "tests/cli/program.h"

/* transformers calls each of these POSITIVE, so 3 of the 4 are right. */
static const char four_rows[] =
    "sentence\tlabel\nbad\t1\ncold\t0\nit is fine\t1\nawful and long\t1\n";

static const float tolerance = 1e-6F;

static void a_model_is_scored_against_the_labels(void **state)
{
    (void)state;
    tiny_model("m", TINY_CLASSIFIER);
    test_write_text("d.tsv", four_rows);
    const json_t *result = QRT_JSON("eval", "m", "--data", "d.tsv");
    assert_int_equal(number_at(result, "samples"), 4);
    assert_float_equal(number_at(result, "metrics.accuracy"), 0.75, tolerance);
    assert_float_equal(number_at(result, "metrics.f1"), 6.0 / 7, tolerance);
    assert_true(number_at(result, "samples_per_second") > 0);
    assert_contains(QRT_TEXT("eval", "m", "--data", "d.tsv", "--limit", "2", "--batch", "1"),
                    "0.5000 (1 of 2)");
}

static void written_predictions_score_as_the_model_did(void **state)
{
    (void)state;
    tiny_model("m", TINY_CLASSIFIER);
    write_sentences("d.tsv", 50);
    const json_t *run = QRT_JSON("eval", "m", "--data", "d.tsv", "--predictions", "p.txt");
    const json_t *scored = QRT_JSON("eval", "--score", "p.txt", "--data", "d.tsv");
    assert_true(json_equal(item_at(run, "metrics"), item_at(scored, "metrics")));
    assert_true(json_is_null(item_at(scored, "samples_per_second")));
}

static void predictions_replace_nothing_that_the_command_uses(void **state)
{
    (void)state;
    tiny_model("m", TINY_CLASSIFIER);
    tiny_model("words", TINY_CLASSIFIER);
    write_sentences("d.tsv", 2);
    test_write_text("c.ini", "data = d.tsv\ntokenizer = words\n");
    for (const char *const *name =
             WORDS("./d.tsv", "c.ini", "m/model.safetensors", "m/config.json", "words/vocab.txt");
         *name; name++)
        assert_refused(QRT("eval", "m", "--config", "c.ini", "--predictions", *name), FAILED,
                       "is an input");
    const surroundings redirected = {.output = "p.txt"};
    assert_refused(QRT_WITH(redirected, "eval", "m", "--data", "d.tsv", "--predictions", "p.txt"),
                   FAILED, "is a standard stream");
}

static void a_closed_stream_does_not_lead_into_the_predictions(void **state)
{
    (void)state;
    tiny_model("m", TINY_CLASSIFIER);
    test_write_text("d.tsv", four_rows);
    const surroundings closed = {.errors_closed = true};
    const outcome warned = QRT_WITH(closed, "eval", "m", "-d", "CPU", "--data", "d.tsv",
                                    "--max-length", "3", "--predictions", "p.txt");
    assert_int_equal(warned.status, 0);
    assert_int_equal(strlen(read_text("p.txt")), strlen("1\n1\n1\n1\n"));
}

static void predictions_are_scored_with_no_model(void **state)
{
    (void)state;
    test_write_text("d.tsv", four_rows);
    test_write_text("p.txt", "1\n0\n0\n0\n");
    const json_t *result = QRT_JSON("eval", "--score", "p.txt", "--data", "d.tsv");
    assert_float_equal(number_at(result, "metrics.accuracy"), 0.5, tolerance);
    test_write_text("p.txt", "1\n0\n");
    assert_refused(QRT("eval", "--score", "p.txt", "--data", "d.tsv"), FAILED, "p.txt");
}

static void flags_name_the_columns_and_map_the_labels(void **state)
{
    (void)state;
    tiny_model("m", TINY_CLASSIFIER);
    test_write_text("d.csv",
                    "who,said,felt\nann,bad,up\nbob,cold,down\ncy,it is fine,down\ndi,bad,down\n");
    assert_refused(
        QRT("eval", "m", "--data", "d.csv", "--text-column", "said", "--label-column", "3"), FAILED,
        "--label-map");
    const json_t *result =
        QRT_JSON("eval", "m", "--data", "d.csv", "--text-column", "said", "--label-column", "3",
                 "--label-map", "up=POSITIVE,down=NEGATIVE");
    assert_float_equal(number_at(result, "metrics.accuracy"), 0.25, tolerance);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_model_is_scored_against_the_labels),
        TEST(written_predictions_score_as_the_model_did),
        TEST(predictions_replace_nothing_that_the_command_uses),
        TEST(a_closed_stream_does_not_lead_into_the_predictions),
        TEST(predictions_are_scored_with_no_model),
        TEST(flags_name_the_columns_and_map_the_labels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
