/* Each test is a function of installed.sh, on a tree that was installed and then moved. */
#include "tests/support/child.h"
#include "tests/support/tiny_model.h"

static void run_case(void **state)
{
    const char *script = SOURCE_DIR "/tests/packaging/installed.sh";
    tiny_model("model", TINY_CLASSIFIER);
    assert_succeeds((const char *[]){script, *state, SOURCE_DIR, BUILD_DIR, test_path("."), NULL});
}

#define CASE(name)                                                                                 \
    {                                                                                              \
        name, run_case, test_begin, test_end, name                                                 \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE("a_moved_program_finds_its_plugins"),
        CASE("only_the_declared_functions_are_exported"),
        CASE("find_package_builds_a_program"),
        CASE("pkg_config_builds_a_program"),
        CASE("a_subproject_is_optimised_and_leaks_no_flags"),
        CASE("one_message_names_the_missing_packages"),
        CASE("the_man_page_has_every_option"),
        CASE("bash_completes_commands_options_and_choices"),
        CASE("the_debian_package_needs_its_libraries_but_not_opencl"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
