#include "core/base/file.h"
#include "core/base/system.h"
#include "tasks/answer/score.h"
#include "tasks/batching/feeds.h"
#include "tasks/classify/score.h"
#include "tasks/entities/score.h"
#include "tasks/metrics/bleu.h"

enum { TOP_CLASSES = 5 };

typedef struct evaluator {
    const task *task;
    const evaluate_options *options;
    const dataset *data;
    arena *arena;
    scorer scorer;        /* for classes and numbers */
    answer_tally answers; /* for questions */
    tag_tally tags;       /* for entities */
    bleu_totals bleu;     /* for generation */
    size_t tokens;
    size_t in_top;            /* samples whose class is among the best few */
    output_file *predictions; /* or NULL */
} evaluator;

static void write_prediction(evaluator *e, FILE *stream)
{
    const answer *predicted = &e->scorer.predicted;
    if (e->task->kind == TASK_CLASSIFICATION) {
        fprintf(stream, "%s\n", label_spelling(e->scorer.labels, predicted->class));
    } else if (e->task->kind == TASK_REGRESSION) {
        fprintf(stream, "%.9g\n", predicted->number);
    } else {
        for (size_t i = 0; i < e->task->class_count; i++)
            fprintf(stream, "%c%d", i ? ',' : '[', predicted->classes[i]);
        fputs("]\n", stream);
    }
}

/* Line ends become spaces, which changes no score. */
static void write_text(const char *text, FILE *stream)
{
    for (; *text; text++)
        fputc(*text == '\n' || *text == '\r' ? ' ' : *text, stream);
    fputc('\n', stream);
}

static void score_text(evaluator *e, const prediction *p)
{
    if (e->task->kind == TASK_GENERATION)
        bleu_add(&e->bleu, e->arena, span_of(p->text),
                 span_of(dataset_label(e->arena, e->data, p->index)));
    else
        answer_tally_add(&e->answers, e->arena, e->data, p->index, span_of(p->text));
    e->tokens += p->token_count;
    if (e->predictions)
        write_text(p->text, e->predictions->stream);
}

/* Of equal scores, the earlier class ranks first, as it does for the accuracy. */
static size_t rank_of(const prediction *p, size_t class)
{
    size_t rank = 0;
    for (size_t i = 0; i < p->count; i++)
        rank += i < class ? p->values[i] >= p->values[class] : p->values[i] > p->values[class];
    return rank;
}

bool has_top_metric(const task *t)
{
    return t->kind == TASK_CLASSIFICATION && t->class_count > TOP_CLASSES;
}

static qrt_status score_values(evaluator *e, const prediction *p, qrt_error *error)
{
    answer *predicted = &e->scorer.predicted;
    predicted->class = p->best;
    predicted->number = p->values[0];
    for (size_t i = 0; i < p->count; i++)
        predicted->classes[i] = p->values[i] > MULTI_LABEL_THRESHOLD;
    TRY(scorer_add(&e->scorer, p->index, error));
    if (has_top_metric(e->task))
        e->in_top += rank_of(p, e->scorer.expected.class) < TOP_CLASSES;
    if (e->predictions)
        write_prediction(e, e->predictions->stream);
    return QRT_OK;
}

static qrt_status take_prediction(void *user, const prediction *p, qrt_error *error)
{
    evaluator *e = user;
    if (e->task->kind == TASK_TOKEN_CLASSIFICATION)
        TRY(tag_tally_add(&e->tags, p, e->predictions ? e->predictions->stream : NULL, error));
    else if (p->text)
        score_text(e, p);
    else
        TRY(score_values(e, p, error));
    if (e->options->sink)
        TRY(e->options->sink(e->options->user, p, error));
    if (!e->options->progress)
        return QRT_OK;
    return e->options->progress(e->options->user, p->index + 1, e->data->count, error);
}

static qrt_status check_scorable(const task *t, qrt_error *error)
{
    TRY(task_check_runnable(t, error));
    if (t->kind == TASK_EMBEDDING)
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s gives embeddings, which have no labels to be scored against", t->source);
    if (t->kind == TASK_REGRESSION && t->width > 1)
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s gives %zu numbers for a sample, and qrt scores regression to one only",
                    t->source, t->width);
    return QRT_OK;
}

static qrt_status open_predictions(arena *a, evaluator *e, qrt_error *error)
{
    const char *path = e->options->predictions;
    for (size_t i = 0; e->task->kind == TASK_CLASSIFICATION && i < e->task->class_count; i++)
        if (strpbrk(label_spelling(e->scorer.labels, i), "\r\n"))
            return FAIL(error, QRT_INVALID, "%s: the label of class %zu does not fit on one line",
                        path, i);
    return output_file_open(a, path, &e->predictions, error);
}

static qrt_status start_scoring(evaluator *e, qrt_error *error)
{
    const task *t = e->task;
    if (t->kind == TASK_QUESTION_ANSWERING)
        return answer_labels_check(e->arena, e->data, error);
    if (t->kind == TASK_GENERATION)
        return QRT_OK;
    if (e->data->arrays)
        TRY(feeds_check_scorable(t, e->data->arrays, error));
    label_map mapping;
    TRY(label_map_parse(e->arena, e->data->label_map, &mapping, error));
    label_set *labels = label_set_create(e->arena, t->labels, t->class_count, mapping);
    if (t->kind == TASK_TOKEN_CLASSIFICATION)
        return tag_tally_open(e->arena, e->data, labels, &e->tags, error);
    return scorer_open(e->arena, e->data, t->kind, labels, &e->scorer, error);
}

static qrt_status finish_scoring(const evaluator *e, evaluation *result, qrt_error *error)
{
    size_t samples = e->data->count;
    if (e->task->kind == TASK_GENERATION)
        *result = (evaluation){.samples = samples,
                               .metrics = {{"bleu", bleu_score(&e->bleu)},
                                           {"gen_len", (double)e->tokens / (double)samples}},
                               .metric_count = 2};
    else if (e->task->kind == TASK_QUESTION_ANSWERING)
        answer_tally_finish(&e->answers, result);
    else if (e->task->kind == TASK_TOKEN_CLASSIFICATION)
        tag_tally_finish(&e->tags, result);
    else
        TRY(tally_finish(e->scorer.tally, result, error));
    if (has_top_metric(e->task))
        result->metrics[result->metric_count++] =
            (metric){"top5", (double)e->in_top / (double)samples};
    return QRT_OK;
}

static qrt_status run(arena *a, evaluator *e, qrt_request *request, const dataset *data,
                      evaluation *result, qrt_error *error)
{
    const task *t = e->task;
    TRY(start_scoring(e, error));
    if (t->kind == TASK_QUESTION_ANSWERING)
        answer_warn_of_unanswerable(a, t, data);
    if (t->kind == TASK_TOKEN_CLASSIFICATION && !t->quiet)
        tag_tally_warn_of_numbers(&e->tags);
    if (e->options->predictions)
        TRY(open_predictions(a, e, error));

    double start = system_seconds();
    TRY(task_predict(a, t, request, data, take_prediction, e, error));
    double seconds = system_seconds() - start;
    TRY(finish_scoring(e, result, error));
    result->samples_per_second = seconds > 0 ? (double)data->count / seconds : 0;
    return e->predictions ? output_file_commit(e->predictions, error) : QRT_OK;
}

qrt_status evaluate(arena *a, const task *t, qrt_request *request, const dataset *data,
                    const evaluate_options *options, evaluation *result, qrt_error *error)
{
    TRY(check_scorable(t, error));
    arena *scratch = arena_create(a);
    task by_token = *t;
    by_token.aggregation = AGGREGATE_NONE;
    evaluator e = {.task = &by_token, .options = options, .data = data, .arena = scratch};
    qrt_status status = run(scratch, &e, request, data, result, error);
    arena_destroy(scratch);
    return status;
}

qrt_status evaluate_check(arena *a, const task *t, const dataset *data, qrt_error *error)
{
    TRY(check_scorable(t, error));
    evaluator e = {.task = t, .data = data, .arena = arena_create(a)};
    qrt_status status = start_scoring(&e, error);
    arena_destroy(e.arena);
    return status;
}
