#include "jobs/scoring.h"

#include "core/base/system.h"

#include <math.h>

qrt_status read_scoring_data(arena *a, const char *path, const data_options *options, bool required,
                             dataset **data, const char **no_labels, qrt_error *error)
{
    data_options reading = *options;
    reading.labelled = true;
    *no_labels = NULL;
    TRY(dataset_hold_pipe(a, path, &reading, error));
    arena *attempt = arena_create(a);
    const qrt_status status = dataset_read(attempt, path, &reading, data, error);
    if (status != QRT_INVALID || required || options->labels || options->label_column ||
        options->label_map)
        return status;
    arena_destroy(attempt);
    /* If this succeeds, the labels were the trouble. */
    reading.labelled = false;
    qrt_error unlabelled;
    if (dataset_read(a, path, &reading, data, &unlabelled) != QRT_OK)
        return FAIL(error, status, "%s", unlabelled.message);
    *no_labels = arena_printf(a, "%s", error->message);
    return QRT_OK;
}

bool task_has_answers(const task *t)
{
    return t->kind != TASK_REGRESSION && t->kind != TASK_EMBEDDING &&
           task_check_runnable(t, NULL) == QRT_OK;
}

bool task_has_metrics(const task *t)
{
    return task_has_answers(t) || (t->kind == TASK_REGRESSION && t->width == 1);
}

typedef struct collector {
    task_kind kind;
    uint64_t *answers;
} collector;

static uint64_t hash_entities(const prediction *p)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < p->entity_count; i++) {
        const entity *e = &p->entities[i];
        const uint64_t chain[] = {hash, e->start, e->end, hash_bytes(e->label, strlen(e->label))};
        hash = hash_bytes(chain, sizeof chain);
    }
    return hash;
}

static uint64_t hash_answer(task_kind kind, const prediction *p)
{
    if (kind == TASK_TOKEN_CLASSIFICATION)
        return hash_entities(p);
    if (p->text)
        return hash_bytes(p->text, strlen(p->text));
    if (kind != TASK_MULTI_LABEL)
        return p->best;
    uint64_t chain[2] = {0};
    for (; chain[1] < p->count; chain[1]++)
        if (p->values[chain[1]] > MULTI_LABEL_THRESHOLD)
            chain[0] = hash_bytes(chain, sizeof chain);
    return chain[0];
}

static qrt_status collect(void *user, const prediction *p, qrt_error *error)
{
    (void)error;
    const collector *c = user;
    if (c->answers)
        c->answers[p->index] = hash_answer(c->kind, p);
    return QRT_OK;
}

static qrt_status run_samples(arena *a, const subject *s, bool labelled,
                              const session_options *placement, scores *result, qrt_error *error)
{
    qrt_session *session;
    qrt_request *request;
    collector c = {s->task->kind, result->answers};
    TRY(task_request(a, s->graph, placement, &session, &request, error));
    if (labelled)
        return evaluate(a, s->task, request, s->data,
                        &(evaluate_options){.sink = collect, .user = &c}, &result->evaluation,
                        error);
    const double start = system_seconds();
    TRY(task_predict(a, s->task, request, s->data, collect, &c, error));
    result->evaluation.samples = s->data->count;
    result->evaluation.samples_per_second = (double)s->data->count / (system_seconds() - start);
    return QRT_OK;
}

qrt_status score_subject(arena *a, const subject *s, bool labelled, const job_options *options,
                         const char *stage, scores *result, qrt_error *error)
{
    *result = (scores){0};
    if (task_has_answers(s->task))
        result->answers = ARENA_NEW(a, uint64_t, s->data->count);
    arena *scratch = arena_create(a);
    const subject watched = {s->graph, task_watched(scratch, s->task, options, stage), s->data};
    const qrt_status status =
        run_samples(scratch, &watched, labelled, &options->session, result, error);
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
    for (size_t i = 0; i < s->evaluation.metric_count; i++)
        if (strcmp(s->evaluation.metrics[i].name, name) == 0)
            return s->evaluation.metrics[i].value;
    return NAN;
}
