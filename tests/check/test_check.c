#include "check/check.h"
#include "tests/support/instruction_sets.h"
#include "tests/support/test.h"

#include <stdlib.h>

#define FAULTY BUILD_DIR "/tests/check/libcheck_faulty.so"
#define EXAMPLE BUILD_DIR "/tests/check/libcheck_example.so"
#define RELEASED BUILD_DIR "/tests/check/libcheck_released.so"
#define CPU BUILD_DIR "/lib/qrt/libqrt_cpu.so"

static bool lists(const check_results *results, const char *name, const char *detail)
{
    for (size_t i = 0; i < results->count; i++) {
        const check_result *result = &results->items[i];
        if (strstr(result->name, name) && (!detail || strstr(result->detail, detail)))
            return true;
    }
    return false;
}

static check_report assert_passes(const char *path)
{
    check_report report;
    assert_ok(check_plugin(test_arena, path, &report, &test_error));
    for (size_t i = 0; i < report.failed.count; i++)
        print_error("%s: %s\n", report.failed.items[i].name, report.failed.items[i].detail);
    assert_int_equal(report.failed.count, 0);
    assert_true(lists(&report.passed, "exact sums", NULL));
    return report;
}

static void the_cpu_plugin_passes_with_each_instruction_set(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(isa_names); i++) {
        print_message("%s\n", isa_names[i]);
        setenv("QRT_CPU_ISA", isa_names[i], 1);
        check_report report = assert_passes(CPU);
        assert_true(lists(&report.passed, "Attention: packed", NULL));
        assert_false(lists(&report.unclaimed, "Linear: uint8 by int8", NULL));
        assert_false(lists(&report.unclaimed, "Recurrence", NULL));
    }
}

static void the_cpu_plugin_passes_with_avx_vnni_emulated(void **state)
{
    (void)state;
#if defined(__x86_64__) && !defined(QRT_SANITIZED) /* the emulated code is built without one */
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        check_report report = assert_passes(BUILD_DIR "/tests/check/libcpu_emulated_vnni.so");
        assert_true(lists(&report.passed, "Conv: uint8 by int8, depthwise", NULL));
        return;
    }
#endif
    skip();
}

static void the_example_passes_and_gives_its_reasons_for_declining(void **state)
{
    (void)state;
    check_report report = assert_passes(EXAMPLE);
    assert_true(lists(&report.passed, "Encoder layer: int8 per row", NULL));
    assert_true(lists(&report.unclaimed, "Linear: fp32", "only INT8"));
    assert_true(lists(&report.unclaimed, "Softmax", "only Linear"));
}

static void the_plugin_of_release_0_1_passes_and_so_declines_later_versions(void **state)
{
    (void)state;
    assert_passes(RELEASED);
}

static void a_node_has_the_lowest_version_that_expresses_it(void **state)
{
    (void)state;
    unsetenv("FAULT");
    check_report report = assert_passes(FAULTY);
    assert_true(lists(&report.unclaimed, "Conv: pre-scaled", "a later version"));
    assert_true(lists(&report.unclaimed, "Conv: per-run", "a later version"));
    for (size_t i = 0; i < report.unclaimed.count; i++)
        if (strcmp(report.unclaimed.items[i].detail, "a later version") == 0)
            assert_true(strstr(report.unclaimed.items[i].name, "Conv: pre-scaled") ||
                        strstr(report.unclaimed.items[i].name, "Conv: per-run"));
}

static void each_fault_is_caught_and_named(void **state)
{
    (void)state;
    static const struct {
        const char *fault, *name, *detail;
    } faults[] = {
        {"saturates", "exact sums", "against the reference"},
        {"rounds", "ties go to even", "against the reference"},
        {"overruns", "Arithmetic", "writes past the end of an output"},
        {"scribbles", "Arithmetic", "changes an input"},
        {"allocates", "Arithmetic", "allocates memory in run"},
        {"threads", "Arithmetic", "three threads against one"},
        {"misreports", "Arithmetic", "allocation 1 of bind"},
        {"ignores_versions", "Arithmetic", "claims a version of Linear that no release defines"},
        {"takes_any_weights", "Conv: uint8", "claims a version of Conv that no release defines"},
    };
#ifdef QRT_SANITIZED
    skip(); /* nine whole checks take minutes there; cli.describe runs one that fails */
#endif
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        setenv("FAULT", faults[i].fault, 1);
        check_report report;
        assert_ok(check_plugin(test_arena, FAULTY, &report, &test_error));
        if (!lists(&report.failed, faults[i].name, faults[i].detail))
            fail_msg("the fault \"%s\" was not caught", faults[i].fault);
    }
}

static void a_file_that_is_no_plugin_is_an_error(void **state)
{
    (void)state;
    check_report report;
    const char *path = test_write_text("text.so", "not a library");
    assert_int_not_equal(check_plugin(test_arena, path, &report, &test_error), QRT_OK);
    assert_non_null(strstr(test_error.message, "text.so"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_cpu_plugin_passes_with_avx_vnni_emulated),
        TEST(the_example_passes_and_gives_its_reasons_for_declining),
        TEST(the_plugin_of_release_0_1_passes_and_so_declines_later_versions),
        TEST(a_node_has_the_lowest_version_that_expresses_it),
        TEST(each_fault_is_caught_and_named),
        TEST(a_file_that_is_no_plugin_is_an_error),
        TEST(the_cpu_plugin_passes_with_each_instruction_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
