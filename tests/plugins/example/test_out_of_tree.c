#include "core/base/json.h"
#include "tests/support/child.h"
#include "tests/support/tiny_model.h"

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    assert_non_null(text);
    return text;
}

static void the_installed_program_runs_a_quantized_model_on_the_example(void **state)
{
    (void)state;
    const char *script = SOURCE_DIR "/tests/plugins/example/out_of_tree.sh";
    assert_succeeds((const char *[]){script, SOURCE_DIR, BUILD_DIR,
                                     tiny_model("model", TINY_CLASSIFIER), test_path("."), NULL});
    json_t *example, *reference, *row;
    assert_ok(json_read_file(test_arena, test_path("EXAMPLE.json"), &example, &test_error));
    assert_ok(json_read_file(test_arena, test_path("REFERENCE.json"), &reference, &test_error));
    assert_string_equal(text_of(example, "label"), text_of(reference, "label"));
    assert_float_equal(json_real_value(json_object_get(example, "score")),
                       json_real_value(json_object_get(reference, "score")), 1e-2);

    enum { LINEARS_IN_A_LAYER = 6 };
    size_t index, on_example = 0;
    json_array_foreach (json_object_get(example, "profile"), index, row)
        on_example += strcmp(text_of(row, "device"), "EXAMPLE") == 0;
    assert_true(on_example >= (size_t)TINY_LAYERS * LINEARS_IN_A_LAYER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_installed_program_runs_a_quantized_model_on_the_example)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
