#include "tests/cli/program.h"

#include "core/formats/numpy/npz.h"

#include <math.h>

/* The expected figures are those of transformers on the tiny classifier. */
static const float tolerance = 1e-4F;
static const float logits_of_two_samples[] = {-1.419398F, 0.784473F, -1.722845F, 0.795247F};

static void a_text_gets_its_label_and_probabilities(void **state)
{
    (void)state;
    tiny_model("m", TINY_CLASSIFIER);
    assert_string_equal(QRT_TEXT("run", "m", "--text", "A warm, funny film."), "POSITIVE 0.7480\n");
    for (const char *const *name = WORDS("CPU", "REFERENCE"); *name; name++) {
        const json_t *result = QRT_JSON("run", "m", "-d", *name, "--text", "a dull plot",
                                        "--text-pair", "not very good");
        assert_string_equal(text_at(result, "device"), *name);
        assert_string_equal(text_at(result, "label"), "POSITIVE");
        assert_float_equal(number_at(result, "score"), 0.821839, tolerance);
        assert_float_equal(number_at(result, "scores.0"), 0.178161, tolerance);
    }
}

static void the_task_decides_what_is_printed(void **state)
{
    (void)state;
    tiny_model("encoder", TINY_ENCODER);
    const json_t *embedded = QRT_JSON("run", "encoder", "--text", "bad");
    assert_int_equal(json_array_size(item_at(embedded, "embedding")), TINY_HIDDEN);
    assert_null(json_object_get(embedded, "label"));

    tiny_model("m", TINY_CLASSIFIER);
    const json_t *tagged = QRT_JSON("run", "m", "--task", "multi-label", "--text", "the is was");
    const double first = number_at(tagged, "scores.0"), second = number_at(tagged, "scores.1");
    assert_int_equal(json_array_size(item_at(tagged, "labels")), (first > 0.5) + (second > 0.5));
    const json_t *raw = QRT_JSON("run", "m", "--task", "regression", "--text", "the is was");
    assert_float_equal(first, 1 / (1 + exp(-number_at(raw, "scores.0"))), tolerance);
}

static void unlabelled_rows_get_a_line_each_in_their_order(void **state)
{
    (void)state;
    static const float positive[] = {0.901104F, 0.770936F, 0.740614F};
    tiny_model("m", TINY_CLASSIFIER);
    test_write_text("d.txt", "the cast was great but the story is slow\nbad\nit is fine\n");
    const json_t *lines = parse_json_lines(QRT_TEXT("run", "m", "--data", "d.txt"));
    assert_int_equal(json_array_size(lines), COUNT_OF(positive));
    for (size_t i = 0; i < COUNT_OF(positive); i++)
        assert_float_equal(number_at(json_array_get(lines, i), "score"), positive[i], tolerance);
    lines = parse_json_lines(QRT_TEXT("run", "m", "--data", "d.txt", "--limit", "2", "--profile"));
    assert_int_equal(json_array_size(lines), 2 + 1);
    assert_true(json_array_size(item_at(lines, "2.profile")) > 0);
}

static void truncation_warns_on_standard_error_alone(void **state)
{
    (void)state;
    tiny_model("m", TINY_CLASSIFIER);
    const outcome o = QRT("run", "m", "--text", "bad but good", "--max-length", "3");
    assert_int_equal(o.status, 0);
    assert_string_equal(o.out, "POSITIVE 0.7709\n");
    assert_contains(o.err, "qrt: warning: ");
}

static void arrays_go_in_and_come_out_by_name(void **state)
{
    (void)state;
    named_tensor inputs[TINY_INPUTS], *outputs;
    size_t count;
    tiny_model("m", TINY_CLASSIFIER);
    make_inputs(inputs, 2, 4);
    write_arrays("in.npz", inputs, TINY_INPUTS);
    assert_contains(QRT_TEXT("run", "m", "-i", "in.npz", "-o", "out.npz"),
                    "logits float32 [2,2]: -1.419");
    assert_ok(npz_read(test_arena, test_path("out.npz"), &outputs, &count, &test_error));
    assert_int_equal(count, 1);
    assert_string_equal(outputs[0].name, "logits");
    const json_t *printed = item_at(QRT_JSON("run", "m", "-i", "in.npz"), "outputs.0.values");
    for (size_t i = 0; i < COUNT_OF(logits_of_two_samples); i++) {
        const float saved = ((const float *)outputs[0].tensor.data)[i];
        assert_float_equal(saved, logits_of_two_samples[i], tolerance);
        assert_true((float)json_number_value(json_array_get(printed, i)) == saved);
    }
    assert_refused(QRT("run", "m", "-i", "in.npz", "-o", "./in.npz"), FAILED, "is an input");
    assert_refused(QRT("run", "m", "-i", "in.npz", "-o", "m/model.safetensors"), FAILED,
                   "is an input");
}

static void numbers_that_are_not_finite_are_null(void **state)
{
    (void)state;
    /* y = Log(x), of float32 [2] */
    static const char logarithm[] =
        "\010\010\072\062\012\013\012\001x\022\001y\042\003Log\022\001gZ\017\012\001x\022\012\012"
        "\010\010\001\022\004\012\002\010\002b\017\012\001y\022\012\012\010\010\001\022\004\012"
        "\002\010\002B\004\012\000\020\021";
    float numbers[] = {-1, 0};
    test_write("log.onnx", logarithm, sizeof logarithm - 1);
    write_arrays("in.npz", &(named_tensor){"x", {QRT_F32, 1, {2}, numbers}}, 1);
    const json_t *result = QRT_JSON("run", "log.onnx", "-d", "REFERENCE", "-i", "in.npz");
    assert_true(json_is_null(item_at(result, "outputs.0.values.0")));
    assert_true(json_is_null(item_at(result, "outputs.0.values.1")));
}

static size_t count_op(const json_t *result, const char *op)
{
    size_t index, count = 0;
    const json_t *row;
    json_array_foreach (item_at(result, "profile"), index, row)
        count += strcmp(text_at(row, "op"), op) == 0;
    return count;
}

static void the_profile_shows_the_fused_ops_and_the_passes_that_are_on(void **state)
{
    (void)state;
    tiny_model("m", TINY_CLASSIFIER);
    const json_t *result = QRT_JSON("run", "m", "--text", "bad", "--profile");
    assert_int_equal(count_op(result, "Attention"), TINY_LAYERS);
    assert_int_equal(count_op(result, "Pack"), 1);
    assert_true(number_at(result, "profile.0.ms") >= 0);
    const json_t *plain =
        QRT_JSON("run", "m", "--text", "bad", "--profile", "--keep-padding", "--keep-dead-rows");
    assert_int_equal(count_op(plain, "Pack") + count_op(plain, "GatherRows"), 0);
    assert_float_equal(number_at(plain, "score"), number_at(result, "score"), tolerance);
    assert_contains(QRT_TEXT("run", "m", "--text", "bad", "--profile"), "\nTotal ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_text_gets_its_label_and_probabilities),
        TEST(the_task_decides_what_is_printed),
        TEST(unlabelled_rows_get_a_line_each_in_their_order),
        TEST(truncation_warns_on_standard_error_alone),
        TEST(arrays_go_in_and_come_out_by_name),
        TEST(numbers_that_are_not_finite_are_null),
        TEST(the_profile_shows_the_fused_ops_and_the_passes_that_are_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
