#include "tests/api/calls.h"

enum { MAX_OUTPUT = 4096 };

static void close_model(void *model)
{
    qrt_model_close(model);
}

static void release_result(void *result)
{
    qrt_result_release(result);
}

qrt_model *opened_model(const char *name, const char *const *options)
{
    qrt_model *model;
    assert_ok(qrt_model_open(test_path(name), options, &model, &test_error));
    arena_defer(test_arena, close_model, model);
    return model;
}

const qrt_result *kept_result(qrt_result *result)
{
    arena_defer(test_arena, release_result, result);
    return result;
}

const char *example_output(const char *name, const char *words)
{
    FILE *output = popen(arena_printf(test_arena, "cd '%s' && '%s/bin/%s' %s", test_path("."),
                                      BUILD_DIR, name, words),
                         "r");
    assert_non_null(output);
    char *printed = ARENA_NEW(test_arena, char, MAX_OUTPUT);
    assert_true(fread(printed, 1, MAX_OUTPUT - 1, output) > 0);
    assert_int_equal(pclose(output), 0);
    return printed;
}
