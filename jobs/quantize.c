#include "jobs/quantize.h"

#include "core/base/file.h"
#include "tasks/output/model_output.h"

#include <math.h>

typedef struct worker {
    arena *arena;
    const quantize_job *job;
    job_options common;
    quantize_outcome *outcome;

    model source;
    subject calibration; /* with no task and no data if there is none */
    tuning_state *tuning;
    quantize_options settings;
    quantizer *quantizer;
    model_output *output;
    bool given_up; /* by the caller's scoring function */
} worker;

/* The label column is that of the evaluation data. Other data may well lack it, and is given it
 * only if it cannot be read without, as a table of pixels that has no header. */
static qrt_status read_calibration_data(worker *w, dataset **data, qrt_error *error)
{
    const char *path = w->job->data, *scored = w->job->tuning.data;
    const bool apart = scored && strcmp(scored, path) != 0;
    TRY(dataset_hold_pipe(w->arena, path, &w->common.data, error));
    data_options reading = w->common.data;
    reading.limit = 0;
    reading.label_column = apart ? NULL : reading.label_column;
    const qrt_status status = dataset_read(w->arena, path, &reading, data, error);
    if (status != QRT_INVALID || reading.label_column == w->common.data.label_column)
        return status;
    reading.label_column = w->common.data.label_column;
    return dataset_read(w->arena, path, &reading, data, NULL) == QRT_OK ? QRT_OK : status;
}

/* The caller opens a trial as it will open the result: from files. */
static qrt_status score_by_caller(void *user, arena *scratch, const graph *g, double *score,
                                  qrt_error *error)
{
    worker *w = user;
    const char *path = w->job->model;
    if (g != w->source.graph) {
        model_output *trial;
        TRY(model_output_open(scratch, path_join(scratch, w->output->staging, "trial"), &w->source,
                              w->common.task.tokenizer, &trial, error));
        TRY(model_output_write(trial, g, error));
        path = trial->model_path;
    }
    const qrt_status status = w->job->caller.score(w->job->caller.user, path, score, error);
    w->given_up = status == QRT_CANCELLED;
    if (status == QRT_OK && !isfinite(*score))
        return FAIL(error, QRT_INVALID, "the scoring function gave %g", *score);
    return status;
}

static qrt_status open_tuning(worker *w, qrt_error *error)
{
    tuning_options *options = arena_copy(w->arena, &w->job->tuning, sizeof *options);
    options->samples = w->calibration.data;
    if (w->job->caller.score)
        options->scorer = (model_scorer){w, score_by_caller};
    return tuning_open(w->arena, &w->source, options, &w->common, &w->tuning, error);
}

/* Everything that can be refused, before the long work. */
static qrt_status prepare(worker *w, qrt_error *error)
{
    arena *a = w->arena;
    const quantize_job *job = w->job;
    dataset *data = NULL;
    task *t = NULL;
    if (job->data)
        TRY(read_calibration_data(w, &data, error));
    TRY(load_model(a, job->model, w->common.session.norm_folding, &w->source, error));
    if (job->caller.samples)
        TRY(job->caller.samples(job->caller.user, a, w->source.graph,
                                job->samples ? job->samples : DEFAULT_CALIBRATION_SAMPLES, &data,
                                error));
    if (data)
        TRY(task_open(a, &w->source, &w->common.task, data, &t, error));
    w->calibration = (subject){w->source.graph, t, data};
    w->settings =
        (quantize_options){.session = w->common.session, .rules = job->rules, .tuned = job->tuned};
    TRY(quantizer_create(a, w->source.graph, &w->settings, &w->quantizer, error));
    if (job->tuning.wanted)
        TRY(open_tuning(w, error));
    TRY(job_progress(&w->common, "Starting", 0, 0, error));
    return model_output_open(a, job->output, &w->source, w->common.task.tokenizer, &w->output,
                             error);
}

static qrt_status calibrate(worker *w, qrt_error *error)
{
    if (!w->calibration.data)
        return QRT_OK;
    arena *scratch = arena_create(w->arena);
    feed f;
    TRY(feed_open(scratch, &w->calibration, w->job->samples, &w->common, "Calibrating", &f, error));
    const quantize_callbacks callbacks = feed_callbacks(&f);
    TRY(quantizer_calibrate(w->quantizer, &callbacks, error));
    w->outcome->samples = batches_sample_count(f.source);
    arena_destroy(scratch);
    return QRT_OK;
}

/* Real samples if there are any; otherwise it has no task and no data. */
static subject samples_at_hand(const worker *w)
{
    return w->calibration.data || !w->tuning ? w->calibration : tuning_subject(w->tuning);
}

static qrt_status make_graph(worker *w, graph **g, rule_list *tuned, qrt_error *error)
{
    if (!w->tuning) {
        feed no_data = {.options = &w->common};
        const quantize_callbacks callbacks = feed_callbacks(&no_data);
        return quantizer_apply(w->quantizer, w->arena, NULL, &callbacks, g, &w->outcome->report,
                               error);
    }
    tuning_result *result = ARENA_NEW(w->arena, tuning_result, 1);
    subject probes = samples_at_hand(w);
    if (!probes.data)
        TRY(made_up_subject(w->arena, &w->source, &w->common.task, &probes, error));
    TRY(tuning_run(w->tuning, w->quantizer, &w->settings, &probes, result, error));
    if (w->given_up)
        return QRT_CANCELLED;
    w->outcome->tuning = result;
    w->outcome->report = result->search.report;
    *g = result->search.graph;
    for (size_t i = 0; i < result->search.rules.count; i++)
        LIST_PUSH(w->arena, *tuned, result->search.rules.items[i]);
    w->common.watcher = (job_watcher){0};
    return QRT_OK;
}

static qrt_status write_result(const worker *w, graph *g, const rule_list *tuned, qrt_error *error)
{
    arena *a = w->arena;
    const char *recipe = recipe_text(a, &w->job->recipe, &w->job->rules, tuned);
    graph_set_property(g, RECIPE_PROPERTY, recipe);
    TRY(model_output_write(w->output, g, error));
    if (!w->output->is_folder)
        return QRT_OK;
    output_file *file;
    TRY(output_file_open(a, path_join(a, w->output->staging, RECIPE_FILE), &file, error));
    fputs(recipe, file->stream);
    return output_file_commit(file, error);
}

static qrt_status check_result(const worker *w, qrt_error *error)
{
    const subject s = samples_at_hand(w);
    model written = {0};
    TRY(load_model(w->arena, w->output->model_path, w->common.session.norm_folding, &written,
                   error));
    w->outcome->bytes_before = w->source.bytes;
    w->outcome->bytes_after = written.bytes;
    return spot_check_run(w->arena, &w->source, written.graph, s.task, s.data, &w->common,
                          &w->outcome->check, error);
}

qrt_status quantize_job_run(arena *a, const quantize_job *job, quantize_outcome *outcome,
                            qrt_error *error)
{
    *outcome = (quantize_outcome){0};
    worker w = {.arena = a, .job = job, .common = job->common, .outcome = outcome};
    w.common.session.one_device = true;
    graph *g = NULL;
    rule_list tuned = {0};
    for (size_t i = 0; i < job->tuned.count; i++)
        LIST_PUSH(a, tuned, job->tuned.items[i]);
    TRY(prepare(&w, error));
    TRY(calibrate(&w, error));
    TRY(make_graph(&w, &g, &tuned, error));
    if (outcome->report.samples == 0)
        outcome->samples = 0;
    TRY(write_result(&w, g, &tuned, error));
    const qrt_status status = check_result(&w, error);
    if (status != QRT_OK)
        return FAIL_AT(error, status, "the quantized model failed its check, and was not kept");
    TRY(job_progress(&w.common, "Saving", 0, 0, error));
    return model_output_commit(a, w.output, error);
}
