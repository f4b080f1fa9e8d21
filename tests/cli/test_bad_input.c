#include "tests/cli/program.h"

#include <unistd.h>

/* y = Omega(Alpha(x)) */
static const char with_unsupported_ops[] =
    "\010\010\072C\012\015\012\001x\022\001t\042\005Alpha\012\015\012\001t\022\001y\042\005Om"
    "ega\022\001gZ\017\012\001x\022\012\012\010\010\001\022\004\012\002\010\002b\017\012\001y"
    "\022\012\012\010\010\001\022\004\012\002\010\002B\004\012\000\020\021";

/* y = Add(x, w), with w in weights.bin */
static const char with_external_data[] =
    "\010\010\072Y\012\016\012\001x\012\001w\022\001y\042\003Add\022\001g\052\042\010\002\020"
    "\001B\001wj\027\012\010location\022\013weights.binp\001Z\017\012\001x\022\012\012\010"
    "\010\001\022\004\012\002\010\002b\017\012\001y\022\012\012\010\010\001\022\004\012\002"
    "\010\002B\004\012\000\020\021";

static outcome run_text_on(const char *path)
{
    return QRT("run", path, "--text", "bad");
}

static void a_file_that_is_no_model_is_named_with_the_cause(void **state)
{
    (void)state;
    test_write("cut.onnx", with_external_data, sizeof with_external_data / 2);
    test_write_text("page.onnx", "<!DOCTYPE html>\n<html></html>\n");
    test_write_text("pointer.onnx",
                    "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n");
    test_write("split.onnx", with_external_data, sizeof with_external_data - 1);
    assert_refused(run_text_on("absent"), FAILED, "absent: ");
    assert_refused(run_text_on("cut.onnx"), FAILED, "truncated");
    assert_refused(run_text_on("page.onnx"), FAILED, "not an ONNX");
    assert_refused(run_text_on("pointer.onnx"), FAILED, "Git LFS");
    assert_refused(run_text_on("split.onnx"), FAILED, "weights.bin");
}

static void a_pickled_checkpoint_is_told_how_to_convert(void **state)
{
    (void)state;
    tiny_model("m", TINY_CLASSIFIER);
    assert_int_equal(unlink(test_path("m/model.safetensors")), 0);
    test_write_text("m/pytorch_model.bin", "PK");
    const outcome o = run_text_on("m");
    assert_refused(o, FAILED, "pytorch_model.bin");
    assert_contains(o.err, "save_pretrained");
}

static void unsupported_ops_are_listed_at_once(void **state)
{
    (void)state;
    test_write("m.onnx", with_unsupported_ops, sizeof with_unsupported_ops - 1);
    const outcome o = run_text_on("m.onnx");
    assert_refused(o, FAILED, "Alpha");
    assert_contains(o.err, "Omega");

    const json_t *inspected = QRT_JSON("inspect", "m.onnx");
    assert_int_equal(json_array_size(item_at(inspected, "unsupported")), 2);
    assert_string_equal(text_at(inspected, "unsupported.0"), "Alpha");
    assert_string_equal(text_at(inspected, "inputs.0.name"), "x");
}

static outcome run_on(const named_tensor *inputs, size_t count)
{
    write_arrays("in.npz", inputs, count);
    return QRT("run", "m", "-i", "in.npz", "-o", "out.npz");
}

static void wrong_arrays_are_named_with_the_cause(void **state)
{
    (void)state;
    named_tensor inputs[TINY_INPUTS];
    tiny_model("m", TINY_CLASSIFIER);
    make_inputs(inputs, 1, 4);
    assert_refused(run_on(inputs, 1), FAILED, "\"attention_mask\"");
    inputs[0].name = "ids";
    assert_refused(run_on(inputs, TINY_INPUTS), FAILED, "\"ids\"");

    make_inputs(inputs, 1, 4);
    inputs[0].tensor.type = QRT_F64;
    assert_refused(run_on(inputs, TINY_INPUTS), FAILED, "float64");

    make_inputs(inputs, 1, 4);
    inputs[1].tensor.shape[1] = 3;
    assert_refused(run_on(inputs, TINY_INPUTS), FAILED, "[1,3]");

    make_inputs(inputs, 1, 4);
    ((int64_t *)inputs[0].tensor.data)[2] = 777;
    assert_refused(run_on(inputs, TINY_INPUTS), FAILED, "777");

    make_inputs(inputs, 1, TINY_POSITIONS + 1);
    assert_refused(run_on(inputs, TINY_INPUTS), FAILED, "33");
    assert_false(file_exists(test_path("out.npz")));
}

static void an_unknown_device_lists_those_there_are(void **state)
{
    (void)state;
    tiny_model("m", TINY_CLASSIFIER);
    const outcome o = QRT("run", "m", "--text", "bad", "-d", "TPU");
    assert_refused(o, FAILED, "no device \"TPU\"");
    assert_contains(o.err, "CPU");
}

static void text_needs_a_tokenizer_and_utf8(void **state)
{
    (void)state;
    tiny_model("m", TINY_CLASSIFIER);
    assert_refused(QRT("run", "m", "--text", "caf\xE9"), FAILED, "UTF-8");
    assert_int_equal(unlink(test_path("m/vocab.txt")), 0);
    assert_refused(run_text_on("m"), FAILED, "vocab.txt");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_file_that_is_no_model_is_named_with_the_cause),
        TEST(a_pickled_checkpoint_is_told_how_to_convert),
        TEST(unsupported_ops_are_listed_at_once),
        TEST(wrong_arrays_are_named_with_the_cause),
        TEST(an_unknown_device_lists_those_there_are),
        TEST(text_needs_a_tokenizer_and_utf8),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
