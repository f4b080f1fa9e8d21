#include "core/runtime/devices/host.h"
#include "tests/core/runtime/mocks.h"

#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static bool has_problem(const device_list *list, const char *words)
{
    for (size_t i = 0; i < list->problems.count; i++)
        if (strstr(list->problems.items[i], words))
            return true;
    return false;
}

static void each_plugin_that_does_not_load_says_why(void **state)
{
    use_plugins("[ABSENT]\nfile = absent.so\n[TEXT]\nfile = plugins.ini\n"
                "[LIBRARY]\nfile = " BUILD_DIR "/lib/libqrt.so\n"
                "[FUTURE]\nfile = " BUILD_DIR "/mocks/libmock_future.so\n[cpu]\n" MOCK_FILE);
    device_list list;
    assert_ok(devices_list(test_arena, &list, &test_error));
    assert_true(has_problem(&list, "absent.so: no such file"));
    assert_true(has_problem(&list, "plugins.ini: cannot be loaded"));
    assert_true(has_problem(&list, "qrt_plugin_entry is missing"));
    assert_true(has_problem(&list, "built for plugin ABI 99"));
    assert_true(has_problem(&list, "already called CPU"));
    const device *d = NULL;
    assert_fails(device_open(test_arena, "future", &d, &test_error), QRT_UNSUPPORTED, "ABI 99");
}

static void devices_are_found_by_name_index_and_kind(void **state)
{
    use_plugins("[One]\n" MOCK_FILE "[TWO]\n" MOCK_FILE);
    static const char *const names[][2] = {
        {"one", "ONE"}, {"TWO.0", "TWO"}, {"GPU", "ONE"}, {"gpu.1", "TWO"}, {"cpu", "CPU"}};
    const device *d = NULL;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_ok(device_open(test_arena, names[i][0], &d, &test_error));
        assert_string_equal(d->name, names[i][1]);
    }
    assert_fails(device_open(test_arena, "ONE.1", &d, &test_error), QRT_NOT_FOUND,
                 "no device \"ONE.1\". Available: CPU, ONE, TWO, REFERENCE");
}

static void a_folder_with_no_list_offers_its_files(void **state)
{
    use_plugins("");
    setenv("QRT_PLUGIN_PATH", BUILD_DIR "/mocks", 1);
    const device *d = NULL;
    assert_ok(device_open(test_arena, "mock", &d, &test_error));
    assert_string_equal(d->file, BUILD_DIR "/mocks/libmock.so");
}

static void the_current_folder_is_not_searched(void **state)
{
    use_plugins("[ONE]\n" MOCK_FILE);
    setenv("QRT_PLUGIN_PATH", ":", 1);
    const device *d = NULL;
    assert_fails(device_open(test_arena, "ONE", &d, &test_error), QRT_NOT_FOUND, "no device");
}

static void a_driver_leaves_the_signal_handlers_as_they_were(void **state)
{
    use_plugins("[RUDE]\nsignal = yes\n" MOCK_FILE);
    signal(SIGINT, SIG_IGN);
    const device *d = NULL;
    assert_ok(device_open(test_arena, "RUDE", &d, &test_error));
    assert_true(signal(SIGINT, SIG_DFL) == SIG_IGN);
}

static void a_damaged_cache_entry_counts_as_missing(void **state)
{
    use_plugins("");
    size_t size = 0;
    cache_store("key", "some bytes", 10);
    char *loaded = cache_load("key", &size);
    assert_string_equal(loaded, "some bytes");
    assert_int_equal(size, 10);
    memory_free(loaded);
    assert_null(cache_load("other", &size));

    glob_t found;
    assert_int_equal(glob(test_path("cache/*"), 0, NULL, &found), 0);
    for (off_t length = 21; length >= 0; length--) {
        assert_int_equal(truncate(found.gl_pathv[0], length), 0);
        assert_null(cache_load("key", &size));
    }
    globfree(&found);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_plugin_that_does_not_load_says_why),
        TEST(devices_are_found_by_name_index_and_kind),
        TEST(a_folder_with_no_list_offers_its_files),
        TEST(the_current_folder_is_not_searched),
        TEST(a_driver_leaves_the_signal_handlers_as_they_were),
        TEST(a_damaged_cache_entry_counts_as_missing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
