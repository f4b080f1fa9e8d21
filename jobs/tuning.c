#include "jobs/tuning.h"

#include "core/base/system.h"
#include "jobs/measure/outputs.h"
#include "jobs/scoring.h"

#include <math.h>

/* A few hundred rows for each layer, which settle its noise to a fraction of a decibel. */
enum { PROBE_SAMPLES = 16 };

#define CUSTOM "custom"

const char *const tuning_metrics[] = {"accuracy", "top5", "f1",          "exact_match", "bleu",
                                      "pearson",  "mse",  MEASURE_NAMES, NULL};

struct tuning_state {
    arena *arena;
    const tuning_options *options;
    const job_options *common;
    job_options timed; /* `common`, with a watcher that also cancels at the deadline */
    double deadline;
    bool interrupted;

    task *task;
    subject original;
    const char *metric;
    scores reference; /* the original's */

    const subject *probes;
    feed feed; /* of the probes, opened when first needed */
};

/* ---- The metric ---- */

static bool needs_labels(const char *name)
{
    return measure_named(name) == MEASURES;
}

/* The usual one first, and NULL where there are fewer. */
static const char *const *labelled_metrics(const task *t)
{
    static const char *const names[TASK_OTHER + 1][2] = {
        [TASK_CLASSIFICATION] = {"accuracy", "f1"},
        [TASK_MULTI_LABEL] = {"accuracy", "f1"},
        [TASK_REGRESSION] = {"pearson", "mse"},
        [TASK_QUESTION_ANSWERING] = {"f1", "exact_match"},
        [TASK_TOKEN_CLASSIFICATION] = {"f1"},
        [TASK_GENERATION] = {"bleu"}};
    return names[task_has_metrics(t) ? t->kind : TASK_OTHER];
}

static qrt_status check_metric(arena *a, const task *t, const char *wanted, qrt_error *error)
{
    const char *const *labelled = labelled_metrics(t);
    enum { LABELLED = 3 };
    const char *names[LABELLED + MEASURES] = {labelled[0], labelled[1],
                                              has_top_metric(t) ? "top5" : NULL};
    for (measure m = 0; m < MEASURES; m++)
        if (m == MEASURE_AGREEMENT ? task_has_answers(t) : task_has_measure(t, m))
            names[LABELLED + m] = measure_names[m];
    const char *listed = "";
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (names[i] && strcmp(names[i], wanted) == 0)
            return QRT_OK;
        if (names[i])
            listed = arena_printf(a, "%s%s%s", listed, *listed ? ", " : "", names[i]);
    }
    return FAIL(error, QRT_INVALID, "%s has no metric \"%s\"; {metric} may be %s", t->source,
                wanted, listed);
}

static qrt_status choose_metric(tuning_state *t, const char *no_labels, qrt_error *error)
{
    t->metric = t->options->metric;
    if (t->metric)
        return check_metric(t->arena, t->task, t->metric, error);
    t->metric = no_labels ? NULL : labelled_metrics(t->task)[0];
    if (t->metric)
        return QRT_OK;
    t->metric = measure_names[task_has_answers(t->task) ? MEASURE_AGREEMENT : MEASURE_COSINE];
    if (task_has_metrics(t->task))
        log_warning("with no labels, tuning on %s with the original (%s)", t->metric, no_labels);
    return QRT_OK;
}

/* ---- Callbacks ---- */

static bool watch_the_clock(void *user, const char *stage, size_t done, size_t total)
{
    tuning_state *t = user;
    t->interrupted |= job_progress(t->common, stage, done, total, NULL) != QRT_OK;
    return !t->interrupted && system_seconds() < t->deadline;
}

static qrt_status score_by_outputs(const tuning_state *t, arena *a, const graph *g, measure m,
                                   double *score, qrt_error *error)
{
    const subject pair[2] = {t->original, {g, t->task, t->original.data}};
    *score = measure_rows[m].is_error ? 0 : 1;
    if (g == t->original.graph)
        return QRT_OK;
    paired_run run;
    TRY(outputs_compare(a, pair, pair[0].data->count, &t->timed, "Evaluating", &run, error));
    *score = run.difference.measures[m];
    if (isnan(*score))
        return FAIL(error, QRT_INVALID, "%s gives no %s", t->original.data->path, t->metric);
    return QRT_OK;
}

static qrt_status score_by_answers(tuning_state *t, arena *scratch, const graph *g, double *score,
                                   qrt_error *error)
{
    const bool is_original = g == t->original.graph, labelled = needs_labels(t->metric);
    scores got;
    TRY(score_subject(is_original ? t->arena : scratch, &(subject){g, t->task, t->original.data},
                      labelled, &t->timed, is_original ? "Evaluating the original" : "Evaluating",
                      &got, error));
    if (is_original)
        t->reference = got;
    t->task->quiet = true;
    *score = labelled ? scores_metric(&got, t->metric) : scores_agreement(&t->reference, &got);
    if (isnan(*score))
        return FAIL(error, QRT_INVALID, "%s gives no %s", t->original.data->path, t->metric);
    return QRT_OK;
}

static qrt_status score_graph(void *user, const graph *g, double *score, qrt_error *error)
{
    tuning_state *t = user;
    TRY(job_progress(&t->timed, "Evaluating", 0, 0, error));
    arena *scratch = arena_create(t->arena);
    const measure m = measure_named(t->metric);
    const model_scorer *own = &t->options->scorer;
    const qrt_status status = own->score ? own->score(own->user, scratch, g, score, error)
                              : m != MEASURES && m != MEASURE_AGREEMENT
                                  ? score_by_outputs(t, scratch, g, m, score, error)
                                  : score_by_answers(t, scratch, g, score, error);
    arena_destroy(scratch);
    return status;
}

static qrt_status start_probes(void *user, quantize_callbacks *probes, qrt_error *error)
{
    tuning_state *t = user;
    if (!t->feed.source) {
        subject s = *t->probes;
        task *one_at_a_time = arena_copy(t->arena, s.task, sizeof *s.task);
        one_at_a_time->batch = graph_is_seq2seq(s.graph) ? s.task->batch : 1;
        one_at_a_time->quiet = true;
        s.task = one_at_a_time;
        TRY(feed_open(t->arena, &s, PROBE_SAMPLES, &t->timed, "Ranking layers", &t->feed, error));
    }
    batches_rewind(t->feed.source);
    *probes = feed_callbacks(&t->feed);
    return QRT_OK;
}

static bool report_quantizing(void *user, quantize_stage stage, size_t done, size_t total)
{
    (void)stage;
    return watch_the_clock(user, "Quantizing", done, total);
}

static void report_trial(void *user, const tune_trial *trial, double baseline)
{
    const tuning_state *t = user;
    if (t->options->report)
        t->options->report(t->common->watcher.user, t->metric, trial, baseline);
}

/* ---- Running ---- */

/* Leaves both results as they are if there is no file. */
static qrt_status read_data(const tuning_state *t, dataset **data, const char **no_labels,
                            qrt_error *error)
{
    const tuning_options *options = t->options;
    const bool labelled = options->metric && needs_labels(options->metric);
    if (!options->data && labelled)
        return FAIL(error, QRT_INVALID, "%s needs labels, and so {eval_data}", options->metric);
    if (!options->data)
        return QRT_OK;
    data_options reading = t->common->data;
    reading.labels = options->labels;
    return read_scoring_data(t->arena, options->data, &reading, labelled, data, no_labels, error);
}

qrt_status tuning_open(arena *a, const model *m, const tuning_options *options,
                       const job_options *common, tuning_state **result, qrt_error *error)
{
    tuning_state *t = *result = ARENA_NEW(a, tuning_state, 1);
    *t = (tuning_state){.arena = a, .options = options, .common = common, .timed = *common};
    t->timed.watcher = (job_watcher){t, watch_the_clock};
    t->deadline = options->timeout > 0 ? system_seconds() + options->timeout : INFINITY;

    t->original.graph = m->graph;
    t->metric = CUSTOM;
    if (options->scorer.score)
        return QRT_OK;

    dataset *data = options->samples ? arena_copy(a, options->samples, sizeof *data) : NULL;
    const char *no_labels = "the samples have none";
    TRY(read_data(t, &data, &no_labels, error));
    TRY(task_open(a, m, &common->task, data, &t->task, error));
    t->original = (subject){m->graph, t->task, data};
    TRY(choose_metric(t, no_labels, error));
    return needs_labels(t->metric) ? evaluate_check(a, t->task, data, error) : QRT_OK;
}

subject tuning_subject(const tuning_state *t)
{
    return t->original;
}

qrt_status tuning_run(tuning_state *t, quantizer *q, const quantize_options *settings,
                      const subject *probes, tuning_result *result, qrt_error *error)
{
    /* The original has no error to take a share of, so there 5% means 0.05. */
    const measure m = measure_named(t->metric);
    const bool is_error = m != MEASURES && measure_rows[m].is_error;
    const accuracy_goal goal = t->options->goal;
    const tune_options options = {.goal = {goal.drop, goal.relative && !is_error},
                                  .lower_is_better = is_error || strcmp(t->metric, "mse") == 0,
                                  .samples = t->original.data ? t->original.data->count : 0,
                                  .max_trials = t->options->max_trials,
                                  .quantize = *settings};
    const tune_callbacks callbacks = {t, score_graph, start_probes, report_trial,
                                      .progress = report_quantizing};
    t->probes = probes;
    *result = (tuning_result){.metric = t->metric, .samples = options.samples};
    TRY(tune(t->arena, q, t->original.graph, &options, &callbacks, &result->search, error));
    if (result->search.end == TUNE_CANCELLED)
        result->end = t->interrupted ? TUNING_INTERRUPTED : TUNING_OUT_OF_TIME;
    else if (result->search.end == TUNE_OUT_OF_TRIALS)
        result->end = TUNING_OUT_OF_TRIALS;
    return QRT_OK;
}
