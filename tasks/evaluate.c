#include "tasks/evaluate.h"

#include "core/base/file.h"
#include "core/base/system.h"
#include "tasks/batching/feeds.h"

typedef struct evaluator {
    scoring scoring;
    prediction_sink sink; /* the caller's */
    void *user;
} evaluator;

size_t scorer_metric_count(const task_scorer *scorer)
{
    size_t count = 0;
    while (scorer && count < MAX_METRICS && scorer->metrics[count].name)
        count++;
    return count;
}

/* Line ends become spaces, which changes no score. So does a NUL, which no text file holds. */
void scoring_write_line(const scoring *s, const char *text)
{
    if (!s->predictions)
        return;
    for (; *text; text++) {
        const bool is_nul = strncmp(text, INNER_NUL, strlen(INNER_NUL)) == 0;
        fputc(is_nul || *text == '\n' || *text == '\r' ? ' ' : *text, s->predictions);
        text += is_nul;
    }
    fputc('\n', s->predictions);
}

static qrt_status check_label_map(const task_type *type, const dataset *data, qrt_error *error)
{
    if (!data->label_map || type->scorer->maps_labels)
        return QRT_OK;
    return FAIL(error, QRT_INVALID, "{label_map} translates classes, and %s has none", type->name);
}

static qrt_status start_scoring(scoring *s, qrt_error *error)
{
    const task *t = s->task;
    const task_scorer *scorer = t->type->scorer;
    TRY(task_check_runnable(t, error));
    if (!scorer)
        return FAIL(error, QRT_UNSUPPORTED, "%s is for %s, which qrt cannot score against labels",
                    t->source, t->type->name);
    TRY(check_label_map(t->type, s->data, error));
    if (t->class_count) {
        label_map mapping;
        if (s->data->arrays)
            TRY(feeds_check_scorable(t, s->data->arrays, scorer->label_rank, error));
        TRY(label_map_parse(s->arena, s->data->label_map, &mapping, error));
        s->labels = label_set_create(s->arena, t->labels, t->class_count, mapping);
    }
    s->totals = arena_alloc(s->arena, 1, scorer->totals_size);
    return scorer->start ? scorer->start(s, error) : QRT_OK;
}

static qrt_status take_prediction(void *user, const prediction *p, qrt_error *error)
{
    evaluator *e = user;
    TRY(e->scoring.task->type->scorer->add(&e->scoring, p, error));
    return e->sink ? e->sink(e->user, p, error) : QRT_OK;
}

/* A prediction's line has no room to say which row it is for. pandas and Python's csv.DictReader
 * skip blank lines too, but count a row of empty cells. */
static qrt_status check_in_step(const scoring *s, qrt_error *error)
{
    const dataset *data = s->data;
    if (data->skipped_empty_row)
        return FAIL(
            error, QRT_INVALID,
            "%s:%zu: this row is empty and has no label, so {predictions} would be out of "
            "step with the later rows; remove it, or use `qrt run`, which answers every row",
            data->path, data->skipped_empty_row);
    if (data->skipped_blank_line)
        log_warning(
            "%s:%zu: a blank line is not a row, and gets no line in %s; `qrt run` gives each "
            "answer's line",
            data->path, data->skipped_blank_line, s->predictions_path);
    return QRT_OK;
}

static qrt_status run_and_score(evaluator *e, task_run run, evaluation *result, qrt_error *error)
{
    scoring *s = &e->scoring;
    output_file *file = NULL;
    TRY(start_scoring(s, error));
    if (s->predictions_path) {
        TRY(check_in_step(s, error));
        TRY(output_file_open(s->arena, s->predictions_path, &file, error));
        s->predictions = file->stream;
    }
    run.sink = take_prediction;
    run.user = e;
    run.for_scoring = true;
    const double start = system_seconds();
    TRY(task_predict(s->arena, run, error));
    const double seconds = system_seconds() - start;
    *result = (evaluation){0};
    TRY(run.task->type->scorer->finish(s, result, error));
    result->samples = run.data->count;
    result->samples_per_second = seconds > 0 ? (double)run.data->count / seconds : 0;
    return file ? output_file_commit(file, error) : QRT_OK;
}

qrt_status evaluate(arena *a, task_run run, const char *predictions, evaluation *result,
                    qrt_error *error)
{
    evaluator e = {{arena_create(a), run.task, run.data, .quiet = run.pass.quiet,
                    .predictions_path = predictions},
                   run.sink,
                   run.user};
    const qrt_status status = run_and_score(&e, run, result, error);
    arena_destroy(e.scoring.arena);
    return status;
}

qrt_status evaluate_check(arena *a, const task *t, const dataset *data, qrt_error *error)
{
    scoring s = {arena_create(a), t, data, .quiet = true};
    const qrt_status status = start_scoring(&s, error);
    arena_destroy(s.arena);
    return status;
}

qrt_status evaluate_file(arena *a, const char *predictions, const dataset *data,
                         const char *task_name, evaluation *result, qrt_error *error)
{
    const task_type *named = task_name ? task_type_named(task_name) : NULL;
    for (const task_type *const *type = task_types; *type; type++) {
        const task_scorer *scorer = (*type)->scorer;
        if (!scorer || !scorer->score_file ||
            (named ? *type != named : !scorer->claims_data || !scorer->claims_data(data)))
            continue;
        TRY(check_label_map(*type, data, error));
        *result = (evaluation){0};
        const qrt_status status = scorer->score_file(a, predictions, data, named, result, error);
        result->samples = data->count;
        return status;
    }
    return FAIL(error, QRT_UNSUPPORTED, "qrt cannot score a file of predictions for %s",
                task_name ? task_name : data->path);
}
