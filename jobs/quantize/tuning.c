/* Tunes to the user's goal: chooses the metric, scores each trial, and watches the deadline. */
#include "jobs/quantize/steps.h"

#include "core/base/file.h"
#include "core/base/system.h"
#include "core/options/option.h"
#include "jobs/check/check.h"
#include "jobs/feed.h"
#include "jobs/measure/outputs.h"
#include "jobs/scoring.h"

#include <math.h>

/* Gives each layer a few hundred rows, enough to measure its noise to a fraction of a decibel. */
enum { PROBE_SAMPLES = 16 };

typedef struct tuning_state {
    const quantize_state *q;
    job_options timed; /* the job's options, with a watcher that also cancels at the deadline */
    double deadline;
    bool interrupted;
    bool aborted; /* the caller's scoring function returned QRT_CANCELLED */
    bool warned;  /* an earlier pass has given any warnings about the data */

    subject original; /* on the evaluation data */
    const char *metric;
    scores reference; /* the original's */

    subject probes; /* the samples on which each layer's error is measured */
    feed feed;      /* of the probes; opened when first needed */
} tuning_state;

/* ---- The metric ---- */

static bool needs_labels(const char *name)
{
    return measure_named(name) == MEASURES;
}

static bool has_name(const key_list *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0)
            return true;
    return false;
}

static void add_metrics(arena *a, const task_scorer *scorer, size_t count, key_list *names)
{
    for (size_t i = 0; i < count; i++)
        if (!has_name(names, scorer->metrics[i].name))
            LIST_PUSH(a, *names, scorer->metrics[i].name);
}

const char *const *tuning_metrics(arena *a)
{
    key_list names = {0};
    for (const char *const *name = task_type_names(a); *name; name++) {
        const task_scorer *scorer = task_type_named(*name)->scorer;
        add_metrics(a, scorer, scorer_metric_count(scorer), &names);
    }
    for (measure m = 0; m <= MEASURES; m++)
        LIST_PUSH(a, names, m < MEASURES ? measure_names[m] : NULL);
    return names.items;
}

static qrt_status check_metric(arena *a, const task *t, const char *wanted, qrt_error *error)
{
    key_list names = {0};
    add_metrics(a, t->type->scorer, task_has_metrics(t) ? t->metric_count : 0, &names);
    for (measure m = 0; m < MEASURES; m++)
        if (m == MEASURE_AGREEMENT ? task_has_answers(t) : task_has_measure(t, m))
            LIST_PUSH(a, names, measure_names[m]);
    if (has_name(&names, wanted))
        return QRT_OK;
    const char *listed = "";
    for (size_t i = 0; i < names.count; i++)
        listed = arena_printf(a, "%s%s%s", listed, i ? ", " : "", names.items[i]);
    return FAIL(error, QRT_INVALID, "%s has no metric \"%s\"; {metric} may be %s", t->source,
                wanted, listed);
}

static bool is_lower_better(const task *t, const char *name)
{
    for (size_t i = 0; t && i < t->metric_count; i++)
        if (strcmp(t->type->scorer->metrics[i].name, name) == 0)
            return t->type->scorer->metrics[i].lower_is_better;
    return false;
}

/* The task's first metric, or without labels a measure of how close a trial is to the original. */
static const char *default_metric(const task *t, const char *no_labels)
{
    if (task_has_metrics(t) && !no_labels)
        return t->type->scorer->metrics->name;
    const char *name =
        measure_names[task_has_answers(t)                          ? MEASURE_AGREEMENT
                      : task_has_measure(t, MEASURE_ROW_AGREEMENT) ? MEASURE_ROW_AGREEMENT
                                                                   : MEASURE_COSINE];
    if (task_has_metrics(t))
        log_warning("with no labels, tuning on %s with the original (%s)", name, no_labels);
    return name;
}

/* ---- Callbacks ---- */

static bool watch_the_clock(void *user, const char *stage, size_t done, size_t total)
{
    tuning_state *t = user;
    t->interrupted |= job_progress(&t->q->common, stage, done, total, NULL) != QRT_OK;
    return !t->interrupted && system_seconds() < t->deadline;
}

static qrt_status score_by_outputs(const tuning_state *t, arena *a, const graph *g, measure m,
                                   double *score, qrt_error *error)
{
    const subject pair[2] = {t->original, {g, t->original.task, t->original.data}};
    *score = measure_rows[m].is_error ? 0 : 1;
    if (g == t->original.graph)
        return QRT_OK;
    paired_run run;
    TRY(outputs_compare(a, pair, pair[0].data->count, &t->timed, "Evaluating", &run, error));
    *score = run.difference.measures[m];
    return QRT_OK;
}

static qrt_status score_by_answers(tuning_state *t, arena *scratch, const graph *g, double *score,
                                   qrt_error *error)
{
    const bool is_original = g == t->original.graph, labelled = needs_labels(t->metric);
    const pass_options pass = {is_original ? "Evaluating the original" : "Evaluating",
                               t->timed.watcher, .quiet = t->warned};
    scores got;
    TRY(score_subject(is_original ? t->q->arena : scratch,
                      &(subject){g, t->original.task, t->original.data}, labelled,
                      &t->timed.session, pass, &got, error));
    if (is_original)
        t->reference = got;
    t->warned = true;
    *score = labelled ? scores_metric(&got, t->metric) : scores_agreement(&t->reference, &got);
    return QRT_OK;
}

/* Each trial is written to files, so that the caller can open it as it will open the result. */
static qrt_status score_by_caller(tuning_state *t, arena *scratch, const graph *g, double *score,
                                  qrt_error *error)
{
    const quantize_state *q = t->q;
    const char *path = q->job->model;
    if (g != q->source.graph) {
        model_output *trial;
        TRY(model_output_open(scratch, path_join(scratch, q->output->staging, "trial"), &q->source,
                              q->common.task.tokenizer, &trial, error));
        TRY(model_output_write(trial, g, error));
        path = trial->model_path;
    }
    const qrt_status status = q->job->caller.score(q->job->caller.user, path, score, error);
    t->aborted = status == QRT_CANCELLED;
    if (status == QRT_OK && !isfinite(*score))
        return FAIL(error, QRT_INVALID, "the scoring function gave %g, which is not finite",
                    *score);
    return status;
}

static qrt_status score_graph(void *user, const graph *g, double *score, qrt_error *error)
{
    tuning_state *t = user;
    TRY(job_progress(&t->timed, "Evaluating", 0, 0, error));
    arena *scratch = arena_create(t->q->arena);
    const measure m = measure_named(t->metric);
    const qrt_status status = t->q->job->caller.score ? score_by_caller(t, scratch, g, score, error)
                              : m != MEASURES && m != MEASURE_AGREEMENT
                                  ? score_by_outputs(t, scratch, g, m, score, error)
                                  : score_by_answers(t, scratch, g, score, error);
    arena_destroy(scratch);
    if (status == QRT_OK && isnan(*score))
        return FAIL(error, QRT_INVALID, "%s gives no %s", t->original.data->path, t->metric);
    return status;
}

static qrt_status start_probes(void *user, quantize_callbacks *probes, qrt_error *error)
{
    tuning_state *t = user;
    if (!t->feed.source)
        TRY(feed_open(t->q->arena, &t->probes, PROBE_SAMPLES, &t->timed,
                      single_sample_pass(t->probes.task, "Ranking layers"), &t->feed, error));
    batches_rewind(t->feed.source);
    *probes = feed_callbacks(&t->feed);
    return QRT_OK;
}

static void report_trial(void *user, const tune_trial *trial, double baseline)
{
    const tuning_state *t = user;
    if (t->q->job->tuning.report)
        t->q->job->tuning.report(t->q->common.watcher.user, t->metric, trial, baseline);
}

/* ---- Running ---- */

/* Without a file of evaluation data, leaves `data` and `no_labels` unchanged. */
static qrt_status read_data(const quantize_state *q, dataset **data, const char **no_labels,
                            qrt_error *error)
{
    const tuning_options *options = &q->job->tuning;
    const bool labelled = options->metric && needs_labels(options->metric);
    if (!options->data && labelled)
        return FAIL(error, QRT_INVALID, "%s needs labels: give {eval_data}", options->metric);
    if (!options->data)
        return QRT_OK;
    data_options reading = q->common.data;
    reading.labels = options->labels;
    return read_scoring_data(q->arena, options->data, &reading, labelled, data, no_labels, error);
}

qrt_status tuning_open(quantize_state *q, qrt_error *error)
{
    arena *a = q->arena;
    const tuning_options *options = &q->job->tuning;
    q->common.data.quiet =
        q->job->data && options->data && strcmp(q->job->data, options->data) == 0;
    tuning_state *t = q->tuning = ARENA_NEW(a, tuning_state, 1);
    *t = (tuning_state){q, q->common, .original.graph = q->source.graph, .metric = "custom"};
    t->timed.watcher = (watcher){t, watch_the_clock};
    t->deadline = options->timeout > 0 ? system_seconds() + options->timeout : INFINITY;
    if (q->job->caller.score)
        return QRT_OK;

    dataset *data = q->calibration.data ? arena_copy(a, q->calibration.data, sizeof *data) : NULL;
    const char *no_labels = "the samples have none";
    TRY(read_data(q, &data, &no_labels, error));
    task *opened;
    TRY(task_open(a, &q->source, &q->common.task, data, &opened, error));
    if (opened->type->generates)
        TRY(task_check_runnable(opened, error));
    t->original = (subject){q->source.graph, opened, data};
    if (options->metric)
        TRY(check_metric(a, opened, options->metric, error));
    t->metric = options->metric ? options->metric : default_metric(opened, no_labels);
    return needs_labels(t->metric) ? evaluate_check(a, opened, data, error) : QRT_OK;
}

subject tuning_subject(const quantize_state *q)
{
    return q->tuning->original;
}

qrt_status tuning_run(quantize_state *q, qrt_error *error)
{
    tuning_state *t = q->tuning;
    t->probes = q->checking.subject;
    if (!t->probes.data)
        TRY(made_up_subject(q->arena, &q->source, &q->common.task, &t->probes, error));
    /* The original's error is 0, so for an error measure a drop of 5% means 0.05. */
    const measure m = measure_named(t->metric);
    const bool is_error = m != MEASURES && measure_rows[m].is_error;
    const accuracy_goal goal = q->job->tuning.goal;
    const tune_options options = {.goal = {goal.drop, goal.relative && !is_error},
                                  .lower_is_better =
                                      is_error || is_lower_better(t->original.task, t->metric),
                                  .samples = t->original.data ? t->original.data->count : 0,
                                  .max_trials = q->job->tuning.max_trials,
                                  .quantize = q->settings};
    const tune_callbacks callbacks = {t, score_graph, start_probes, report_trial,
                                      .watcher = t->timed.watcher};
    tuning_result *result = ARENA_NEW(q->arena, tuning_result, 1);
    *result = (tuning_result){.metric = t->metric, .samples = options.samples};
    TRY(tune(q->arena, q->quantizer, t->original.graph, &options, &callbacks, &result->search,
             error));
    if (t->aborted)
        return QRT_CANCELLED;
    if (result->search.end == TUNE_CANCELLED)
        result->end = t->interrupted ? TUNING_INTERRUPTED : TUNING_OUT_OF_TIME;
    else if (result->search.end == TUNE_OUT_OF_TRIALS)
        result->end = TUNING_OUT_OF_TRIALS;
    q->outcome->tuning = result;
    /* The watcher may stop the search, but not the saving. */
    job_options_watch(&q->common, (watcher){0});
    return try_search_result(q, &result->search, error);
}
