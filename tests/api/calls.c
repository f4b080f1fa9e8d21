#include "tests/api/calls.h"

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
