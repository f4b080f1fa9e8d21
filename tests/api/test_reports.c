/* qrt_eval, qrt_compare and qrt_inspect give the reports of the commands, through libqrt.so. */
#include "tests/api/calls.h"
#include "tests/cli/program.h"

#define CLI(...) QRT_JSON(__VA_ARGS__, "-d", "CPU", "--threads", "1")

static void assert_same(const qrt_result *report, const json_t *printed, const char *key)
{
    const json_t *json = parse_json(qrt_result_json(report, 0));
    assert_true(json_equal(item_at(json, key), item_at(printed, key)));
}

static void each_report_is_the_commands(void **state)
{
    const char *model_path = tiny_model("m", TINY_CLASSIFIER), *data = test_path("d.tsv");
    write_sentences("d.tsv", 12);
    CLI("quantize", "m", "-o", "q", "--allow-over-budget");
    qrt_result *r;
    assert_ok(qrt_eval(model_path,
                       WORDS(ONE_THREAD, "data", data, "predictions", test_path("p.txt")), NULL, &r,
                       &test_error));
    const json_t *evaluated = CLI("eval", "m", "--data", "d.tsv");
    assert_same(kept_result(r), evaluated, "metrics");

    assert_ok(
        qrt_eval(NULL, WORDS("data", data, "score", test_path("p.txt")), NULL, &r, &test_error));
    assert_same(kept_result(r), evaluated, "metrics");

    assert_ok(qrt_compare(model_path, test_path("q"), WORDS(ONE_THREAD, "data", data), NULL, &r,
                          &test_error));
    assert_same(kept_result(r), CLI("compare", "m", "q", "--data", "d.tsv"), "layers");

    assert_ok(qrt_inspect(test_path("q"), WORDS("thresholds", "true"), NULL, &r, &test_error));
    assert_same(kept_result(r), QRT_JSON("inspect", "q", "--thresholds"), "layers");
}

static void a_missing_argument_is_named(void **state)
{
    const char *model_path = tiny_model("m", TINY_CLASSIFIER);
    const char *const *data = WORDS("data", test_path("d.tsv"));
    assert_fails(qrt_eval(model_path, NULL, NULL, NULL, &test_error), QRT_INVALID, "\"data\"");
    assert_fails(qrt_eval(NULL, data, NULL, NULL, &test_error), QRT_INVALID, "one of a model");
    assert_fails(qrt_compare(model_path, NULL, data, NULL, NULL, &test_error), QRT_INVALID,
                 "the other model");
    assert_fails(qrt_inspect(NULL, NULL, NULL, NULL, &test_error), QRT_INVALID, "the model");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_report_is_the_commands),
        TEST(a_missing_argument_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
