#include "tests/cli/program.h"
#include "tests/support/tiny_t5.h"

#include <math.h>

enum { SENTENCES = 40, LAYERS = 6 * TINY_LAYERS + 3 };

static void write_pair(const char *name, tiny_head head)
{
    tiny_model(name, head);
    write_sentences("d.tsv", SENTENCES);
    assert_int_equal(QRT("quantize", name, "-o", "int8").status, 0);
}

/* So small a model may get the warning about time in reference kernels. */
static json_t *json_of(outcome o)
{
    return parse_json(o.status == 0 ? o.out : o.err);
}

static void a_model_equals_itself(void **state)
{
    (void)state;
    write_pair("m", TINY_CLASSIFIER);
    const json_t *c = QRT_JSON("compare", "int8", "int8/model.onnx", "--data", "d.tsv");
    assert_true(number_at(c, "agreement") == 1 && number_at(c, "cosine") == 1);
    assert_true(number_at(c, "rms_error") == 0 && number_at(c, "layers.0.sqnr_db") == 150);
    assert_int_equal(json_array_size(item_at(c, "layers")), LAYERS);
}

/* With the task set to regression, `run` prints the raw outputs. */
static void the_figures_are_those_of_eval_and_of_the_raw_outputs(void **state)
{
    (void)state;
    write_pair("m", TINY_CLASSIFIER);
    const json_t *c = QRT_JSON("compare", "m", "int8", "--data", "d.tsv");
    assert_true(json_equal(item_at(c, "b.metrics"),
                           item_at(QRT_JSON("eval", "int8", "--data", "d.tsv"), "metrics")));
    const json_t *a =
        parse_json_lines(QRT_TEXT("run", "m", "--data", "d.tsv", "--task=regression"));
    const json_t *b =
        parse_json_lines(QRT_TEXT("run", "int8", "--data", "d.tsv", "--task=regression"));
    double aa = 0, bb = 0, ab = 0;
    for (size_t i = 0; i < 2 * SENTENCES; i++) {
        const char *place = arena_printf(test_arena, "%zu.scores.%zu", i / 2, i % 2);
        aa += number_at(a, place) * number_at(a, place);
        bb += number_at(b, place) * number_at(b, place);
        ab += number_at(a, place) * number_at(b, place);
    }
    assert_float_equal(number_at(c, "cosine"), ab / sqrt(aa * bb), 1e-6);
    assert_float_equal(number_at(c, "rms_error"), sqrt((aa + bb - 2 * ab) / (2 * SENTENCES)), 1e-6);
    assert_true(number_at(c, "rms_error") > 0 && number_at(c, "b.bytes") < number_at(c, "a.bytes"));
}

static void a_planted_outlier_ranks_first(void **state)
{
    (void)state;
    tiny_model("m", TINY_CLASSIFIER);
    plant_outlier("m");
    write_sentences("d.tsv", SENTENCES);
    QRT("quantize", "m", "--data", "d.tsv", "--calibrator", "minmax", "--no-repair",
        "--allow-over-budget", "-o", "int8");
    const json_t *layers = item_at(QRT_JSON("compare", "m", "int8", "--data", "d.tsv"), "layers");
    assert_string_equal(text_at(layers, "0.node"), PLANTED_LAYER);
    assert_true(number_at(layers, "1.sqnr_db") > number_at(layers, "0.sqnr_db") + 20);
    for (size_t i = 1; i < LAYERS; i++)
        assert_true(number_at(json_array_get(layers, i), "sqnr_db") >=
                    number_at(json_array_get(layers, i - 1), "sqnr_db"));
}

static void padding_changes_no_figure(void **state)
{
    (void)state;
    write_pair("m", TINY_ENCODER);
    const json_t *padded = json_of(QRT("compare", "m", "int8", "--data", "d.tsv", "--json"));
    const json_t *alone =
        json_of(QRT("compare", "m", "int8", "--data", "d.tsv", "--batch", "1", "--json"));
    assert_float_equal(number_at(padded, "rms_error"), number_at(alone, "rms_error"), 1e-7);
    assert_true(json_is_null(item_at(padded, "agreement")));
    assert_true(number_at(padded, "b.samples_per_second") > 0);
}

static void the_page_stands_alone_and_names_stay_text(void **state)
{
    (void)state;
    static const char name[] = "<script>'a'&\"b\"";
    write_pair(name, TINY_CLASSIFIER);
    QRT_TEXT("quantize", name, "--data", "d.tsv", "--approach", "static", "-o", "int8");
    QRT_TEXT("compare", name, "int8", "--data", "d.tsv", "--html", "r.html");
    const char *page = read_text("r.html");
    assert_contains(page, "&#60;script&#62;&#39;a&#39;&#38;&#34;b&#34;");
    for (const char *const *word = WORDS("<script", "://", "src=", "url(", "nan", "inf"); *word;
         word++)
        assert_null(strstr(page, *word));
    size_t histograms = 0, ranges = 0;
    for (const char *at = page; (at = strstr(at + 1, "<path class='"));) {
        histograms += strncmp(at, "<path class='bins'", strlen("<path class='bins'")) == 0;
        ranges += strncmp(at, "<path class='limit'", strlen("<path class='limit'")) == 0;
    }
    assert_int_equal(histograms, LAYERS);
    assert_int_equal(ranges, LAYERS - 1);
    assert_refused(QRT("compare", name, "int8", "--data", "d.tsv", "--html", "int8/model.onnx"),
                   FAILED, "is an input");
}

static void labels_may_be_missing_but_not_wrong(void **state)
{
    (void)state;
    write_pair("m", TINY_CLASSIFIER);
    test_write_text("lines.txt", "a good film\nthe plot is dull\n");
    const char *text = QRT_TEXT("compare", "m", "int8", "--data", "lines.txt");
    assert_contains(text, "No metric: lines.txt");
    assert_contains(text, "--labels");
    assert_contains(text, "of the samples get the same answer");
    test_write_text("odd.tsv", "text\tlabel\ngood\tmaybe\n");
    assert_refused(QRT("compare", "m", "int8", "--data", "odd.tsv"), FAILED, "--label-map");
    assert_refused(QRT("compare", "m", "--data", "d.tsv"), BAD_USAGE, "needs OTHER");
    assert_refused(QRT("compare", "m", "int8", "m", "--data", "d.tsv"), BAD_USAGE, "unexpected");
    tiny_model("encoder", TINY_ENCODER);
    assert_refused(QRT("compare", "m", "encoder", "--data", "d.tsv"), FAILED, "different tasks");
}

static void translators_are_compared_through_generation(void **state)
{
    (void)state;
    tiny_t5("t5", TINY_T5);
    test_write_text("in.txt", "a good film\nthe plot is very dull\nit was long\n");
    assert_int_equal(QRT("quantize", "t5", "--approach", "dynamic", "-o", "int8").status, 0);
    const json_t *c = json_of(QRT("compare", "t5", "int8", "--data", "in.txt", "--labels", "in.txt",
                                  "--max-new-tokens", "6", "--json"));
    assert_true(number_at(c, "a.metrics.bleu") >= 0 && number_at(c, "agreement") >= 0);
    assert_true(number_at(c, "cosine") > 0.99 && number_at(c, "cosine") < 1);
    /* Two lookups, the head, and six Linears in an encoder's layer and ten in a decoder's. */
    assert_int_equal(json_array_size(item_at(c, "layers")),
                     3 + 6 * TINY_T5_ENCODER_LAYERS + 10 * TINY_T5_DECODER_LAYERS);
    assert_true(number_at(c, "layers.0.sqnr_db") > 25);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_model_equals_itself),
        TEST(the_figures_are_those_of_eval_and_of_the_raw_outputs),
        TEST(a_planted_outlier_ranks_first),
        TEST(padding_changes_no_figure),
        TEST(the_page_stands_alone_and_names_stay_text),
        TEST(labels_may_be_missing_but_not_wrong),
        TEST(translators_are_compared_through_generation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
