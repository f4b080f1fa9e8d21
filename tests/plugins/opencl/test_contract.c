/* The checks that any plugin must pass. */
#include "check/check.h"
#include "tests/plugins/opencl/trial.h"

static bool has_case(const check_results *results, const char *start)
{
    for (size_t i = 0; i < results->count; i++)
        if (strncmp(results->items[i].name, start, strlen(start)) == 0)
            return true;
    return false;
}

static void the_plugin_passes_check_plugin(void **state)
{
    (void)state;
    static const char *const needed[] = {"Linear", "Attention", "Embedding", "LayerNormalization"};
    check_report report = {0};
    assert_ok(
        check_plugin(test_arena, BUILD_DIR "/lib/qrt/libqrt_opencl.so", &report, &test_error));
    for (size_t i = 0; i < report.failed.count; i++) {
        const check_result *failure = &report.failed.items[i];
        print_error("%s: %s: %s\n", failure->device, failure->name, failure->detail);
    }
    assert_int_equal(report.failed.count, 0);
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        assert_true(has_case(&report.passed, needed[i]));
}

int main(void)
{
    require_opencl();
    const struct CMUnitTest tests[] = {TEST(the_plugin_passes_check_plugin)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
