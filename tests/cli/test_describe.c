#include "tests/cli/program.h"

#include <sys/stat.h>

static void devices_lists_the_cpu_plugin_and_the_reference(void **state)
{
    (void)state;
    const surroundings capped = {.variable = "QRT_CPU_ISA=portable"};
    const json_t *devices =
        item_at(parse_json(QRT_WITH(capped, "devices", "--json").out), "devices");
    assert_string_equal(text_at(devices, "0.name"), "CPU");
    assert_string_equal(text_at(devices, "0.kind"), "cpu");
    assert_string_equal(text_at(devices, "0.isa"), "portable");
    assert_contains(text_at(devices, "0.precisions"), "int8");
    assert_true(file_exists(text_at(devices, "0.plugin")));
    const json_t *last = json_array_get(devices, json_array_size(devices) - 1);
    assert_string_equal(text_at(last, "name"), "REFERENCE");
    assert_true(json_is_null(item_at(last, "plugin")));
    assert_contains(QRT_TEXT("devices"), text_at(devices, "0.full_name"));
}

static void a_plugin_that_does_not_load_is_explained_in_valid_json(void **state)
{
    (void)state;
    assert_int_equal(mkdir(test_path("plugins"), S_IRWXU), 0);
    test_write_text("plugins/caf\xE9 \"au\" lait.so", "not a library");
    const surroundings extended = {
        .variable = arena_printf(test_arena, "QRT_PLUGIN_PATH=%s", test_path("plugins"))};
    const outcome o = QRT_WITH(extended, "devices", "--json");
    assert_int_equal(o.status, 0);
    const json_t *problems = item_at(parse_json(o.out), "problems");
    const char *problem =
        json_string_value(json_array_get(problems, json_array_size(problems) - 1));
    assert_contains(problem, "\"au\" lait.so");
    assert_contains(problem, "too short");
    assert_contains(QRT_WITH(extended, "devices").out, problem);
    assert_refused(QRT("check-plugin", "plugins/caf\xE9 \"au\" lait.so"), FAILED, "too short");
}

static void check_plugin_reports_and_its_status_is_the_verdict(void **state)
{
    (void)state;
    outcome o = QRT("check-plugin", BUILD_DIR "/tests/check/libcheck_example.so", "--json");
    assert_int_equal(o.status, 0);
    const json_t *sound = parse_json(o.out);
    assert_true(number_at(sound, "passed") > 0);
    assert_int_equal(number_at(sound, "failed"), 0);
    assert_contains(text_at(sound, "unclaimed.0.reason"), "only");

    static const char faulty[] = BUILD_DIR "/tests/check/libcheck_faulty.so";
    const surroundings saturating = {.variable = "FAULT=saturates"};
    o = QRT_WITH(saturating, "check-plugin", faulty, "--json");
    assert_int_equal(o.status, FAILED);
    assert_contains(o.err, "libcheck_faulty.so: failed");
    assert_true(number_at(parse_json(o.out), "failed") > 0);
    assert_contains(text_at(parse_json(o.out), "failures.0.reason"), "against the reference");
}

static void inspect_gives_symbolic_shapes_and_fused_ops(void **state)
{
    (void)state;
    tiny_model("m", TINY_CLASSIFIER);
    const json_t *result = QRT_JSON("inspect", "m");
    assert_string_equal(text_at(result, "inputs.0.name"), "input_ids");
    assert_string_equal(text_at(result, "inputs.0.type"), "int64");
    assert_string_equal(text_at(result, "outputs.0.shape.0"), text_at(result, "inputs.0.shape.0"));
    assert_int_equal(number_at(result, "outputs.0.shape.1"), 2);
    assert_int_equal(number_at(result, "ops.Attention"), TINY_LAYERS);
    assert_int_equal(number_at(result, "ops.Linear"), 6 * TINY_LAYERS + 2);
    assert_string_equal(text_at(result, "layers.0.precision"), "fp32");
    assert_int_equal(json_array_size(item_at(result, "unsupported")), 0);
    assert_contains(QRT_TEXT("inspect", "m"), "Attention");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(devices_lists_the_cpu_plugin_and_the_reference),
        TEST(a_plugin_that_does_not_load_is_explained_in_valid_json),
        TEST(check_plugin_reports_and_its_status_is_the_verdict),
        TEST(inspect_gives_symbolic_shapes_and_fused_ops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
