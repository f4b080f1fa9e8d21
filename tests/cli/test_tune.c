#include "tests/cli/program.h"
#include "tests/support/tiny_t5.h"

#include <signal.h>
#include <unistd.h>

enum { SENTENCES = 40, GOAL_MISSED = 3 };

#define TUNE(...) QRT("quantize", "m", "--data", "d.tsv", "-o", "int8", "--json", __VA_ARGS__)

static void write_model_and_data(void)
{
    tiny_model("m", TINY_CLASSIFIER);
    write_sentences("d.tsv", SENTENCES);
}

static json_t *ended_with(outcome o, int status, const char *message)
{
    assert_contains(o.err, message);
    assert_int_equal(o.status, status);
    return parse_json(o.out);
}

static void a_planted_outlier_is_cured_by_changing_its_layer_alone(void **state)
{
    (void)state;
    write_model_and_data();
    plant_outlier("m");
    const outcome o = TUNE("--calibrator", "minmax", "--metric", "cosine", "--max-drop", "0.5%");
    const json_t *r = ended_with(o, 0, "Trial 1: cosine 0.");
    assert_contains(o.err, "meets the goal, with run-time scales for " PLANTED_LAYER "\n");
    assert_true(number_at(r, "trials") <= 10 && number_at(r, "tuning.scores.0") < 0.995);
    assert_int_equal(json_array_size(item_at(r, "tuning.changes")), 1);
    assert_int_equal(number_at(r, "kept_float"), 0);

    /* The file is the model that was scored, and its recipe makes it again with no search. */
    assert_float_equal(number_at(QRT_JSON("compare", "m", "int8", "--data", "d.tsv"), "cosine"),
                       number_at(r, "tuning.score"), 1e-7);
    test_write_text("again.ini", read_text("int8/recipe.ini"));
    r = ended_with(QRT("quantize", "--config", "again.ini", "-o", "again", "--json"), 0, "Trial 1");
    assert_int_equal(number_at(r, "trials"), 1);
    assert_true(same_content("int8/model.onnx", "again/model.onnx"));
}

static void a_recipe_of_many_changes_gives_the_same_bytes_again(void **state)
{
    (void)state;
    tiny_t5("m", TINY_T5);
    test_write_text("d.txt", "a good film\nthe plot is very dull\n");
    const json_t *r =
        ended_with(QRT("quantize", "m", "--data", "d.txt", "--metric", "cosine", "--max-drop",
                       "0.002%", "--max-new-tokens", "4", "-o", "int8", "--json"),
                   0, "meets");
    assert_true(json_array_size(item_at(r, "tuning.changes")) > 3);
    test_write_text("again.ini", read_text("int8/recipe.ini"));
    r = ended_with(QRT("quantize", "--config", "again.ini", "-o", "again", "--json"), 0, "meets");
    assert_int_equal(number_at(r, "trials"), 1);
    assert_true(same_content("int8/encoder_model.onnx", "again/encoder_model.onnx"));
    assert_true(same_content("int8/decoder_model.onnx", "again/decoder_model.onnx"));
}

static void scores_are_evals_and_a_small_set_is_said_to_be(void **state)
{
    (void)state;
    write_model_and_data();
    const json_t *r = ended_with(
        TUNE("--eval-data", "d.tsv", "--limit", "31", "--metric", "F1", "--max-drop", "5%"), 0,
        "31 samples is too small to resolve a loss of 5%: one sample is worth 3.23%. Use at least "
        "60");
    assert_int_equal(number_at(r, "samples") + number_at(r, "checked_samples"), SENTENCES);
    for (size_t i = 0; i < 2; i++)
        assert_true(
            number_at(r, i ? "tuning.score" : "tuning.baseline") ==
            number_at(QRT_JSON("eval", i ? "int8" : "m", "--data", "d.tsv", "--limit", "31"),
                      "metrics.f1"));
    assert_null(strstr(TUNE("--max-drop", "10%").err, "warning"));
    ended_with(TUNE("--max-drop", "1"), 0, "a percentage needs its % sign");
}

static void with_no_labels_it_tunes_on_agreement_or_says_what_is_missing(void **state)
{
    (void)state;
    write_model_and_data();
    test_write_text("bare.tsv", "sentence\na good film\nthe plot is dull\n");
    test_write_text("odd.tsv", "text\tlabel\ngood\tmaybe\n");
    assert_refused(TUNE("--eval-data", "bare.tsv", "--metric", "f1"), FAILED, "no label column");
    assert_refused(TUNE("--eval-data", "odd.tsv"), FAILED, "odd.tsv:2");
    assert_refused(TUNE("--metric", "bleu"), FAILED, "may be accuracy, f1, agreement, divergence");
    assert_false(folder_exists(test_path("int8")));
    const json_t *r = ended_with(TUNE("--eval-data", "bare.tsv"), 0, "tuning on agreement");
    assert_true(number_at(r, "tuning.baseline") == 1 && number_at(r, "tuning.score") == 1);
}

static void data_from_a_pipe_serves_to_calibrate_and_to_tune(void **state)
{
    (void)state;
    static const char lines[] = "a good film\nthe plot is dull\n";
    tiny_model("m", TINY_CLASSIFIER);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], lines, strlen(lines)), strlen(lines));
    close(ends[1]);
    const outcome o =
        QRT("quantize", "m", "--data", arena_printf(test_arena, "/dev/fd/%d", ends[0]),
            "--max-drop", "1%", "-o", "int8", "--json");
    close(ends[0]);
    const json_t *r = ended_with(o, 0, "tuning on agreement");
    assert_true(number_at(r, "checked_samples") > 0 && number_at(r, "tuning.samples") == 2);
}

static void a_questions_windows_count_as_one_sample(void **state)
{
    (void)state;
    tiny_model("m", TINY_ANSWERER);
    test_write_text("d.tsv",
                    "question\tcontext\nthe film\tthe film is good and the plot is dull\n");
    const outcome o = QRT("quantize", "m", "--data", "d.tsv", "--max-length", "9", "-o", "int8");
    assert_contains(o.out, "with 1 held-back sample:");
}

static void assert_saved(const json_t *r, const char *end)
{
    assert_string_equal(text_at(r, "tuning.end"), end);
    assert_true(json_is_false(item_at(r, "tuning.met")));
    assert_contains(QRT_TEXT("run", "int8", "--text", "a good film"), "POSITIVE");
}

static void a_goal_that_is_not_met_saves_the_best_and_exits_with_3(void **state)
{
    (void)state;
    write_model_and_data();
    const json_t *r = ended_with(TUNE("--max-drop", "-0.9", "--max-trials", "2"), GOAL_MISSED,
                                 "within --max-trials. The best model is saved as int8");
    assert_int_equal(number_at(r, "trials"), 2);
    assert_saved(r, "max-trials");
    assert_saved(ended_with(TUNE("--max-drop", "-0.9"), GOAL_MISSED, "out of reach"), "finished");
    assert_saved(ended_with(TUNE("--timeout", "1e-9"), GOAL_MISSED, "the time was up"), "timeout");
}

static void ctrl_c_saves_the_best_and_exits_with_3(void **state)
{
    (void)state;
    enum { POLL_MICROSECONDS = 1000, MOST_POLLS = 60000 };
    write_model_and_data();
    write_sentences("long.tsv", 3000);
    const pid_t child = program_start(
        (surroundings){0}, WORDS("quantize", "m", "--data", "d.tsv", "--eval-data", "long.tsv",
                                 "--max-drop", "-0.9", "-o", "int8", "--json"));
    for (int i = 0; i < MOST_POLLS && !strstr(read_text(".stderr"), "Trial 1"); i++)
        usleep(POLL_MICROSECONDS);
    assert_int_equal(kill(child, SIGINT), 0);
    assert_saved(ended_with(program_finish(child), GOAL_MISSED, "interrupted"), "interrupted");
}

static void options_that_cannot_work_are_bad_usage(void **state)
{
    (void)state;
    assert_refused(TUNE("--max-drop", "0,01"), BAD_USAGE, "--max-drop must be");
    assert_refused(TUNE("--limit", "5"), BAD_USAGE, "--limit is for tuning");
    assert_refused(TUNE("--smoothing", "2"), BAD_USAGE, "strength from 0 to 1");
    assert_refused(TUNE("--percentile", "99"), BAD_USAGE, "needs --calibrator percentile");
    assert_refused(TUNE("--layer", "a:b"), BAD_USAGE, "expected KEY=VALUE");
    assert_refused(TUNE("--layer", "a:aproach=float"), BAD_USAGE, "Did you mean \"approach\"?");
    assert_refused(QRT("quantize", "m", "-o", "x", "--max-drop", "1%"), BAD_USAGE, "--eval-data");
    assert_refused(QRT("quantize", "m", "-o", "x", "--approach", "static"), BAD_USAGE, "--data");
}

static void a_translator_becomes_a_folder_with_or_without_data(void **state)
{
    (void)state;
    tiny_t5("t5", TINY_T5);
    test_write_text("t5/generation_config.json", "{\"max_new_tokens\": 6}");
    test_write_text("in.txt", "a good film\nthe plot is very dull\nit was long\n");
    assert_refused(QRT("quantize", "t5", "-o", "one.onnx"), FAILED, "name a folder");
    for (size_t with_data = 0; with_data < 2; with_data++) {
        const outcome o = QRT("quantize", "t5", "-o", "int8", "--json",
                              with_data ? "--approach=static" : NULL, "--data", "in.txt");
        const json_t *r = ended_with(o, 0, "");
        assert_int_equal(number_at(r, "samples"), 2 * with_data);
        assert_true(number_at(r, "relative_error") < 0.1 && number_at(r, "ms_after") > 0);
        assert_true(same_content("t5/generation_config.json", "int8/generation_config.json"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_planted_outlier_is_cured_by_changing_its_layer_alone),
        TEST(a_recipe_of_many_changes_gives_the_same_bytes_again),
        TEST(scores_are_evals_and_a_small_set_is_said_to_be),
        TEST(with_no_labels_it_tunes_on_agreement_or_says_what_is_missing),
        TEST(data_from_a_pipe_serves_to_calibrate_and_to_tune),
        TEST(a_questions_windows_count_as_one_sample),
        TEST(a_goal_that_is_not_met_saves_the_best_and_exits_with_3),
        TEST(ctrl_c_saves_the_best_and_exits_with_3),
        TEST(options_that_cannot_work_are_bad_usage),
        TEST(a_translator_becomes_a_folder_with_or_without_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
