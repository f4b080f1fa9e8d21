#include "tests/cli/program.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Six in each layer, the pooler and the classifier. */
enum { LINEARS = 6 * TINY_LAYERS + 2, SENTENCES = 40, CALIBRATED = 32 };

static void write_model_and_data(void)
{
    tiny_model("m", TINY_CLASSIFIER);
    write_sentences("d.tsv", SENTENCES);
}

static size_t count_int8_linears(const json_t *rows)
{
    size_t index, count = 0;
    const json_t *row;
    json_array_foreach (rows, index, row)
        count += strcmp(text_at(row, "op"), "Linear") == 0 &&
                 strcmp(text_at(row, "precision"), "int8") == 0;
    return count;
}

static void the_result_is_a_model_again_and_runs_in_int8(void **state)
{
    (void)state;
    write_model_and_data();
    const json_t *report = QRT_JSON("quantize", "m", "--data", "d.tsv", "-o", "int8");
    assert_int_equal(number_at(report, "samples"), CALIBRATED);
    assert_int_equal(number_at(report, "bytes_before"), test_content("m/model.safetensors").size);
    assert_int_equal(number_at(report, "bytes_after"), test_content("int8/model.onnx").size);
    assert_true(number_at(report, "bytes_after") < number_at(report, "bytes_before") / 2);
    assert_true(number_at(report, "relative_error") > 0 &&
                number_at(report, "relative_error") < 0.1);
    assert_true(number_at(report, "agreement") > 0.9);
    assert_true(number_at(report, "ms_before") > 0 && number_at(report, "ms_after") > 0);

    const json_t *answer =
        QRT_JSON("run", "int8", "-d", "AUTO", "--text", "A warm, funny film.", "--profile");
    assert_string_equal(text_at(answer, "device"), "CPU");
    assert_string_equal(text_at(answer, "label"), "POSITIVE");
    assert_float_equal(number_at(answer, "score"), 0.748, 0.05);
    assert_int_equal(count_int8_linears(item_at(answer, "profile")), LINEARS);
    assert_int_equal(count_int8_linears(item_at(QRT_JSON("inspect", "int8"), "layers")), LINEARS);
}

static void a_terminal_gets_a_progress_bar(void **state)
{
    (void)state;
    write_model_and_data();
    const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    if (terminal < 0) {
        puts("skipped: this machine has no pseudo-terminals");
        skip();
    }
    assert_true(grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    const pid_t child =
        program_start((surroundings){.errors = ptsname(terminal)},
                      WORDS("quantize", "m", "--data", "d.tsv", "-o", "int8", "--json"));
    char shown[1 << 16] = "";
    size_t length = 0;
    for (ssize_t got; (got = read(terminal, shown + length, sizeof shown - 1 - length)) > 0;)
        length += (size_t)got;
    close(terminal);
    assert_contains(shown, "Calibrating [##############################] 32/32");
    assert_int_equal(number_at(parse_json(program_finish(child).out), "samples"), CALIBRATED);
}

static void threads_do_not_reach_the_file(void **state)
{
    (void)state;
    write_model_and_data();
    const char *text = QRT_TEXT("quantize", "m", "--data", "d.tsv", "-o", "a.onnx", "--samples",
                                "8", "--threads", "1");
    assert_contains(text, "calibrated on 8 samples");
    assert_contains(text, "Time per sample");
    QRT_TEXT("quantize", "m", "--data", "d.tsv", "-o", "b.onnx", "--samples", "8", "--threads",
             "2");
    assert_true(same_content("a.onnx", "b.onnx"));
    assert_contains(QRT_TEXT("run", "a.onnx", "--tokenizer", "m", "--text", "bad"), "POSITIVE");
}

static void skipping_the_padding_changes_no_range(void **state)
{
    (void)state;
    write_model_and_data();
    QRT_TEXT("quantize", "m", "--data", "d.tsv", "--calibrator=minmax", "-o", "a");
    QRT_TEXT("quantize", "m", "--data", "d.tsv", "--calibrator=minmax", "-o", "b",
             "--keep-padding");
    const json_t *packed = item_at(QRT_JSON("inspect", "a", "--thresholds"), "thresholds");
    const json_t *padded = item_at(QRT_JSON("inspect", "b", "--thresholds"), "thresholds");
    size_t index, compared = 0;
    const json_t *row;
    json_array_foreach (packed, index, row) {
        if (strcmp(text_at(row, "op"), "Linear") != 0)
            continue;
        for (const char *const *end = WORDS("output_range.0", "output_range.1"); *end; end++)
            assert_float_equal(number_at(row, *end), number_at(json_array_get(padded, index), *end),
                               1e-3);
        compared++;
    }
    assert_int_equal(compared, LINEARS);
}

/* The files would differ anyway, by the recipe that they record. */
static void every_setting_changes_the_model(void **state)
{
    (void)state;
    write_model_and_data();
    const char *const *flags =
        WORDS("--samples=40", "--samples=8", "--calibrator=minmax", "--activations=symmetric",
              "--weights=per-tensor", "--weight-range=asymmetric", "--smoothing=0.8",
              "--bias-correction=off", "--layer=*query:approach=weights");
    double usual = 0;
    for (size_t i = 0; flags[i]; i++) {
        const json_t *report = QRT_JSON("quantize", "m", "--data", "d.tsv", "-o", "int8",
                                        "--approach=static", flags[i]);
        assert_true(number_at(report, "relative_error") != usual);
        usual = i ? usual : number_at(report, "relative_error");
    }
}

static void ignored_layers_stay_in_float(void **state)
{
    (void)state;
    write_model_and_data();
    const json_t *report = QRT_JSON("quantize", "m", "--data", "d.tsv", "-o", "int8", "--ignore",
                                    "*pooler*", "--ignore", "*classifier*");
    assert_int_equal(number_at(report, "kept_float"), 2);
    assert_contains(kept_in_float(report, 0), "pooler");
    assert_contains(kept_in_float(report, 1), "classifier");
    assert_int_equal(count_int8_linears(item_at(QRT_JSON("inspect", "int8"), "layers")),
                     LINEARS - 2);
    assert_refused(QRT("quantize", "m", "--data", "d.tsv", "-o", "other", "--ignore", "polar"),
                   FAILED, "polar");
}

static void each_task_is_checked_in_its_own_terms(void **state)
{
    (void)state;
    tiny_model("encoder", TINY_ENCODER);
    tiny_model("answerer", TINY_ANSWERER);
    write_sentences("d.tsv", SENTENCES);
    for (const char *const *name = WORDS("encoder", "answerer"); *name; name++) {
        /* So small a model may or may not get the warning about time in reference kernels. */
        const outcome o = QRT("quantize", *name, "--data", "d.tsv", "-o", "int8", "--json");
        assert_int_equal(o.status, 0);
        const json_t *report = parse_json(o.out);
        const bool embeds = strcmp(*name, "encoder") == 0;
        assert_true(json_is_null(item_at(report, embeds ? "agreement" : "checks.0.neighbours")));
        assert_true(number_at(report, embeds ? "checks.0.neighbours" : "agreement") > 0.5);
        assert_true(number_at(report, "relative_error") < 0.1);
    }
}

static void inputs_and_foreign_folders_are_never_replaced(void **state)
{
    (void)state;
    write_model_and_data();
    assert_int_equal(mkdir(test_path("mine"), S_IRWXU), 0);
    test_write_text("mine/notes.txt", "keep");
    assert_refused(QRT("quantize", "m", "--data", "d.tsv", "-o", "m/"), FAILED, "m");
    assert_refused(QRT("quantize", "m", "--data", "d.tsv", "-o", "mine"), FAILED, "mine");
    assert_refused(QRT("quantize", "m", "--data", "d.tsv", "-o", "d.tsv"), FAILED, "d.tsv");
    assert_refused(QRT("quantize", "m", "--data", "d.tsv", "-o", "out.xml"), FAILED, "ONNX");
    assert_string_equal(read_text("mine/notes.txt"), "keep");
    assert_false(file_exists(test_path("m/model.onnx")));
}

static void a_full_disk_leaves_the_earlier_result_and_nothing_else(void **state)
{
    (void)state;
    const surroundings full = {.max_file_bytes = 20000};
    write_model_and_data();
    QRT_TEXT("quantize", "m", "--data", "d.tsv", "-o", "int8", "--samples", "4");
    const bytes earlier = test_content("int8/model.onnx");
    test_write("earlier", earlier.data, earlier.size);
    const size_t entries = count_entries(test_path(""));
    for (const char *const *name = WORDS("int8", "new", "new.onnx"); *name; name++)
        assert_refused(QRT_WITH(full, "quantize", "m", "--data", "d.tsv", "-o", *name), FAILED,
                       "File too large");
    assert_int_equal(count_entries(test_path("")), entries);
    assert_true(same_content("int8/model.onnx", "earlier"));
}

/* Signals a long command as soon as it has made a temporary file. */
static void assert_stops_cleanly(int signal_number, const char *const *words)
{
    enum { POLL_MICROSECONDS = 1000, MOST_POLLS = 60000 };
    const size_t entries = count_entries(test_path(""));
    const pid_t child = program_start((surroundings){0}, words);
    for (int i = 0; i < MOST_POLLS && count_entries(test_path("")) == entries; i++)
        usleep(POLL_MICROSECONDS);
    assert_int_equal(kill(child, signal_number), 0);
    assert_int_equal(program_finish(child).status, SIGNALLED + signal_number);
    assert_int_equal(count_entries(test_path("")), entries);
}

static void a_signal_leaves_the_earlier_result_and_nothing_else(void **state)
{
    (void)state;
    write_model_and_data();
    write_sentences("long.tsv", 20000);
    QRT_TEXT("quantize", "m", "--data", "d.tsv", "-o", "int8");
    const bytes earlier = test_content("int8/model.onnx");
    test_write("earlier", earlier.data, earlier.size);
    const char *const *quantize = WORDS("quantize", "m", "--data", "long.tsv", "--samples", "20000",
                                        "-d", "REFERENCE", "-o", "int8");
    assert_stops_cleanly(SIGINT, quantize);
    assert_stops_cleanly(SIGTERM, quantize);
    assert_true(same_content("int8/model.onnx", "earlier"));
    assert_stops_cleanly(SIGINT, WORDS("eval", "m", "--data", "long.tsv", "-d", "REFERENCE",
                                       "--predictions", "p.txt"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_result_is_a_model_again_and_runs_in_int8),
        TEST(a_terminal_gets_a_progress_bar),
        TEST(threads_do_not_reach_the_file),
        TEST(skipping_the_padding_changes_no_range),
        TEST(every_setting_changes_the_model),
        TEST(ignored_layers_stay_in_float),
        TEST(each_task_is_checked_in_its_own_terms),
        TEST(inputs_and_foreign_folders_are_never_replaced),
        TEST(a_full_disk_leaves_the_earlier_result_and_nothing_else),
        TEST(a_signal_leaves_the_earlier_result_and_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
