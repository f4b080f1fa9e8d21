#include "jobs/tuning.h"

#include "core/base/system.h"
#include "jobs/feed.h"
#include "jobs/measure/outputs.h"
#include "jobs/scoring.h"

#include <math.h>

/* A few hundred rows for each layer, which settle its noise to a fraction of a decibel. */
enum { PROBE_SAMPLES = 16 };

#define CUSTOM "custom"

struct tuning_state {
    arena *arena;
    const tuning_options *options;
    const job_options *common;
    job_options timed; /* `common`, with a watcher that also cancels at the deadline */
    double deadline;
    bool interrupted;
    bool warned; /* about the data, by an earlier pass */

    const task *task;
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

typedef LIST(const char *) name_list;

static bool has_name(const name_list *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0)
            return true;
    return false;
}

static void add_metrics(arena *a, const task_scorer *scorer, size_t count, name_list *names)
{
    for (size_t i = 0; i < count; i++)
        if (!has_name(names, scorer->metrics[i].name))
            LIST_PUSH(a, *names, scorer->metrics[i].name);
}

const char *const *tuning_metrics(arena *a)
{
    name_list names = {0};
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
    name_list names = {0};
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

static qrt_status choose_metric(tuning_state *t, const char *no_labels, qrt_error *error)
{
    t->metric = t->options->metric;
    if (t->metric)
        return check_metric(t->arena, t->task, t->metric, error);
    t->metric =
        no_labels || !task_has_metrics(t->task) ? NULL : t->task->type->scorer->metrics->name;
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
    const pass_options pass = {is_original ? "Evaluating the original" : "Evaluating",
                               t->timed.watcher, .quiet = t->warned};
    scores got;
    TRY(score_subject(is_original ? t->arena : scratch, &(subject){g, t->task, t->original.data},
                      labelled, &t->timed.session, pass, &got, error));
    if (is_original)
        t->reference = got;
    t->warned = true;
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
    if (!t->feed.source)
        TRY(feed_open(t->arena, t->probes, PROBE_SAMPLES, &t->timed,
                      pass_singly(t->probes->task, "Ranking layers"), &t->feed, error));
    batches_rewind(t->feed.source);
    *probes = feed_callbacks(&t->feed);
    return QRT_OK;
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
    t->timed.watcher = (watcher){t, watch_the_clock};
    t->deadline = options->timeout > 0 ? system_seconds() + options->timeout : INFINITY;

    t->original.graph = m->graph;
    t->metric = CUSTOM;
    if (options->scorer.score)
        return QRT_OK;

    dataset *data = options->samples ? arena_copy(a, options->samples, sizeof *data) : NULL;
    const char *no_labels = "the samples have none";
    TRY(read_data(t, &data, &no_labels, error));
    task *opened;
    TRY(task_open(a, m, &common->task, data, &opened, error));
    t->task = opened;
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
                                  .lower_is_better =
                                      is_error || is_lower_better(t->task, t->metric),
                                  .samples = t->original.data ? t->original.data->count : 0,
                                  .max_trials = t->options->max_trials,
                                  .quantize = *settings};
    const tune_callbacks callbacks = {t, score_graph, start_probes, report_trial,
                                      .watcher = t->timed.watcher};
    t->probes = probes;
    *result = (tuning_result){.metric = t->metric, .samples = options.samples};
    TRY(tune(t->arena, q, t->original.graph, &options, &callbacks, &result->search, error));
    if (result->search.end == TUNE_CANCELLED)
        result->end = t->interrupted ? TUNING_INTERRUPTED : TUNING_OUT_OF_TIME;
    else if (result->search.end == TUNE_OUT_OF_TRIALS)
        result->end = TUNING_OUT_OF_TRIALS;
    return QRT_OK;
}
