#include "jobs/check/staging.h"

#include "core/base/file.h"
#include "jobs/save/recipe.h"

static qrt_status write_model(const staged_model *s, graph *g, const char *recipe, qrt_error *error)
{
    graph_set_property(g, RECIPE_PROPERTY, recipe);
    TRY(model_output_write(s->output, g, error));
    if (!s->output->is_folder)
        return QRT_OK;
    output_file *file;
    TRY(output_file_open(s->arena, path_join(s->arena, s->output->staging, RECIPE_FILE), &file,
                         error));
    fputs(recipe, file->stream);
    return output_file_commit(file, error);
}

void staging_close_checker(staged_model *s)
{
    arena_destroy(s->checker_arena);
    s->checker_arena = NULL;
    s->checker = NULL;
}

static qrt_status run_check(staged_model *s, check_result *result, qrt_error *error)
{
    if (!s->checker) {
        s->checker_arena = arena_create(s->arena);
        TRY(checker_open(s->checker_arena, &s->checking, &s->checker, error));
    }
    return checker_run(s->arena, s->checker, s->written.graph, "Checking", result, error);
}

static qrt_status check_written(staged_model *s, check_result *result, qrt_error *error)
{
    s->written_arena = arena_create(s->arena);
    TRY(load_model(s->written_arena, s->output->model_path,
                   s->checking.options->session.norm_folding, &s->written, error));
    if (!s->checker)
        s->checking.brief = check_may_be_brief(&s->checking);
    TRY(run_check(s, result, error));
    if (!s->checking.brief || check_is_clear(result))
        return QRT_OK;
    s->checking.brief = false;
    staging_close_checker(s);
    return run_check(s, result, error);
}

qrt_status staging_write_and_check(staged_model *s, graph *g, const char *recipe,
                                   check_result *result, qrt_error *error)
{
    arena_destroy(s->written_arena);
    s->written_arena = NULL;
    TRY(write_model(s, g, recipe, error));
    const qrt_status status = check_written(s, result, error);
    if (status == QRT_OK || status == QRT_CANCELLED)
        return status;
    return FAIL_AT(error, status, "the quantized model failed its check, and was not kept");
}
