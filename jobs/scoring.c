#include "jobs/scoring.h"

#include "core/base/system.h"
#include "tasks/generate/generate.h"

#include <math.h>

qrt_status read_scoring_data(arena *a, const char *path, const data_options *options, bool required,
                             dataset **data, const char **no_labels, qrt_error *error)
{
    data_options reading = *options;
    reading.labelled = reading.is_pool = true;
    *no_labels = NULL;
    TRY(dataset_hold_pipe(a, path, &reading, error));
    arena *attempt = arena_create(a);
    const qrt_status status = dataset_read(attempt, path, &reading, data, error);
    if (status != QRT_INVALID || required || options->labels || options->label_column ||
        options->label_map)
        return status;
    arena_destroy(attempt);
    /* If reading without labels succeeds, only the labels were at fault. */
    reading.labelled = false;
    qrt_error unlabelled;
    if (dataset_read(a, path, &reading, data, &unlabelled) != QRT_OK)
        return FAIL(error, status, "%s", unlabelled.message);
    *no_labels = arena_printf(a, "%s", error->message);
    return QRT_OK;
}

bool task_has_answers(const task *t)
{
    return t->type->sets_hash && task_check_runnable(t, NULL) == QRT_OK;
}

bool task_has_metrics(const task *t)
{
    return t->metric_count > 0 && task_check_runnable(t, NULL) == QRT_OK;
}

static qrt_status keep_hash(void *user, const prediction *p, qrt_error *error)
{
    (void)error;
    ((uint64_t *)user)[p->index] = p->hash;
    return QRT_OK;
}

static qrt_status run_samples(arena *a, const subject *s, bool labelled,
                              const session_options *placement, pass_options pass, scores *result,
                              qrt_error *error)
{
    const bool only_compares = s->task->type->generates && !labelled;
    const task *t = only_compares ? task_for_comparing(a, s->task) : s->task;
    task_run run = {t, s->data, .pass = pass, .sink = result->answers ? keep_hash : NULL,
                    .user = result->answers};
    TRY(task_request(a, s->task, s->graph, placement, &run.request, error));
    if (labelled)
        return evaluate(a, run, NULL, &result->evaluation, error);
    const double start = system_seconds();
    TRY(task_predict(a, run, error));
    result->evaluation.samples = s->data->count;
    result->evaluation.samples_per_second = (double)s->data->count / (system_seconds() - start);
    return QRT_OK;
}

qrt_status score_subject(arena *a, const subject *s, bool labelled,
                         const session_options *placement, pass_options pass, scores *result,
                         qrt_error *error)
{
    *result = (scores){0};
    if (task_has_answers(s->task))
        result->answers = ARENA_NEW(a, uint64_t, s->data->count);
    arena *scratch = arena_create(a);
    const qrt_status status = run_samples(scratch, s, labelled, placement, pass, result, error);
    arena_destroy(scratch);
    return status;
}

double scores_agreement(const scores *left, const scores *right)
{
    if (!left->answers || !right->answers)
        return NAN;
    size_t same = 0;
    for (size_t i = 0; i < left->evaluation.samples; i++)
        same += left->answers[i] == right->answers[i];
    return (double)same / (double)left->evaluation.samples;
}

double scores_metric(const scores *s, const char *name)
{
    FOR_EACH_METRIC (m, &s->evaluation)
        if (strcmp(m->name, name) == 0)
            return m->value;
    return NAN;
}
