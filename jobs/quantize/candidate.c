/* Writes each model that the job tries into the output's staging folder, loads it again and checks
 * it. So the check sees exactly what the files hold. */
#include "jobs/quantize/steps.h"
#include "jobs/refit.h"

#include "core/base/file.h"
#include "core/passes/passes.h"

#define LARGE_MODEL_BYTES ((size_t)256 << 20)
enum { PLENTY_HELD_BACK = 56 };
#define FAR_INSIDE_BUDGET 0.5

/* `added` is the rules that a search added, which may be none. */
static const char *recipe_of(const quantize_state *q, const rule_list *added)
{
    const quantize_job *job = q->job;
    recipe_entries entries = {0};
    rule_list tuned = {0};
    for (size_t i = 0; i < job->recipe.count; i++)
        LIST_PUSH(q->arena, entries, job->recipe.items[i]);
    const calibration_mode mode = mode_in_use(q);
    if (mode != CALIBRATE_AUTO)
        LIST_PUSH(q->arena, entries,
                  (recipe_entry){"calibrate", .value = calibration_mode_names[mode]});
    for (size_t i = 0; i < job->tuned.count; i++)
        LIST_PUSH(q->arena, tuned, job->tuned.items[i]);
    for (size_t i = 0; i < added->count; i++)
        LIST_PUSH(q->arena, tuned, added->items[i]);
    return recipe_text(q->arena, &entries, &job->rules, &tuned);
}

static qrt_status write_model(const quantize_state *q, graph *g, const char *recipe,
                              qrt_error *error)
{
    graph_set_property(g, RECIPE_PROPERTY, recipe);
    TRY(model_output_write(q->output, g, error));
    if (!q->output->is_folder)
        return QRT_OK;
    output_file *file;
    TRY(output_file_open(q->arena, path_join(q->arena, q->output->staging, RECIPE_FILE), &file,
                         error));
    fputs(recipe, file->stream);
    return output_file_commit(file, error);
}

void close_checker(quantize_state *q)
{
    arena_destroy(q->checker_arena);
    q->checker_arena = NULL;
    q->checker = NULL;
}

static qrt_status run_check(quantize_state *q, qrt_error *error)
{
    if (!q->checker) {
        q->checker_arena = arena_create(q->arena);
        TRY(checker_open(q->checker_arena, &q->checking, &q->checker, error));
    }
    return checker_run(q->arena, q->checker, q->candidate.graph, "Checking", &q->outcome->check,
                       error);
}

/* A large model with plenty of held-back samples first gets a brief check, which is enough if the
 * model is far inside the budget. */
static qrt_status load_and_check(quantize_state *q, qrt_error *error)
{
    TRY(load_model(q->candidate_arena, q->output->model_path, q->common.session.norm_folding,
                   &q->candidate, error));
    if (q->source.origin.path) /* so that it takes the same inputs as the source */
        TRY(model_refit(q->candidate_arena, &q->candidate, &q->source.origin.reading,
                        q->common.session.norm_folding, error));
    if (!q->checker)
        q->checking.brief = q->source.bytes > LARGE_MODEL_BYTES &&
                            q->checking.split.held_back >= PLENTY_HELD_BACK && !q->source.generates;
    TRY(run_check(q, error));
    if (!q->checking.brief || check_budget_used(&q->outcome->check) < FAR_INSIDE_BUDGET)
        return QRT_OK;
    q->checking.brief = false;
    close_checker(q);
    return run_check(q, error);
}

/* The quantizer cannot tell a search's rules from the user's, so it reports a layer that the search
 * kept in float as ignored. This gives the real reason. */
static void explain_float_layers(const quantize_report *report, const rule_list *changes)
{
    for (size_t i = 0; i < changes->count; i++)
        for (size_t j = 0; j < report->kept_float.count; j++)
            if (strcmp(report->kept_float.items[j].node, changes->items[i].pattern) == 0)
                report->kept_float.items[j].reason = "it adds too much error";
}

qrt_status try_search_result(quantize_state *q, const tune_result *search, qrt_error *error)
{
    if (search->report.samples == 0) /* no layer needed the calibration data */
        data_split_hold_all_back(&q->checking.split);
    explain_float_layers(&search->report, &search->rules);
    q->outcome->report = search->report;
    q->outcome->samples = q->checking.split.calibration;
    arena_destroy(q->candidate_arena);
    q->candidate_arena = arena_create(q->arena);
    TRY(write_model(q, search->graph, recipe_of(q, &search->rules), error));
    const qrt_status status = load_and_check(q, error);
    if (status == QRT_OK || status == QRT_CANCELLED)
        return status;
    return FAIL_AT(error, status, "the quantized model could not be checked, and was not kept");
}

/* An interrupted tuner still saves the untuned model, so all of its layers must be quantized. */
static bool watch_without_cancelling(void *user, const char *stage, size_t done, size_t total)
{
    quantize_state *q = user;
    q->interrupted = q->interrupted || job_progress(&q->common, stage, done, total, NULL) != QRT_OK;
    return true;
}

qrt_status try_given_rules(quantize_state *q, qrt_error *error)
{
    const watcher uncancellable = {q, watch_without_cancelling};
    tune_result unchanged = {0};
    TRY(quantizer_apply(q->quantizer, q->quantizer_arena, NULL,
                        q->tuning ? uncancellable : q->common.watcher, &unchanged.graph,
                        &unchanged.report, error));
    if (q->interrupted)
        return FAIL(error, QRT_CANCELLED, "interrupted");
    return try_search_result(q, &unchanged, error);
}
