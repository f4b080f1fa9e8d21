#include "tasks/classify/score.h"

#include "tasks/classify/tally.h"
#include "tasks/metrics/probabilities.h"

typedef struct totals {
    tally tally;
    size_t in_top; /* samples whose class is among the TOP_CLASSES best */
} totals;

static bool has_top_metric(const task *t)
{
    return t->metric_count == MAX_METRICS;
}

static qrt_status start(scoring *s, qrt_error *error)
{
    const task *t = s->task;
    const output_meaning meaning = t->type->meaning;
    if (t->metric_count == 0)
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s gives %zu numbers for a sample, and qrt scores regression to one only",
                    t->source, t->width);
    TRY(tally_open(s->arena, s->data, meaning, s->labels, &((totals *)s->totals)->tally, error));
    for (size_t i = 0; s->predictions_path && meaning == OUTPUT_CLASS_SCORES && i < t->width; i++)
        if (strpbrk(label_spelling(s->labels, i), "\r\n"))
            return FAIL(error, QRT_INVALID, "%s: the label of class %zu does not fit on one line",
                        s->predictions_path, i);
    return QRT_OK;
}

static void write_prediction(const tally *t, FILE *stream)
{
    if (t->meaning == OUTPUT_CLASS_SCORES) {
        fprintf(stream, "%s\n", label_spelling(t->labels, t->predicted.class));
    } else if (t->meaning == OUTPUT_QUANTITIES) {
        fprintf(stream, "%.9g\n", t->predicted.number);
    } else {
        for (size_t i = 0; i < t->labels->count; i++)
            fprintf(stream, "%c%d", i ? ',' : '[', t->predicted.classes[i]);
        fputs("]\n", stream);
    }
}

/* Of equal scores, the earlier class ranks first, as it does for the accuracy. */
static size_t rank_of(const prediction *p, size_t class)
{
    size_t rank = 0;
    for (size_t i = 0; i < p->count; i++)
        rank += i < class ? p->values[i] >= p->values[class] : p->values[i] > p->values[class];
    return rank;
}

static qrt_status add(scoring *s, const prediction *p, qrt_error *error)
{
    totals *so_far = s->totals;
    answer *predicted = &so_far->tally.predicted;
    predicted->class = index_of_greatest(p->values, p->count);
    predicted->number = p->values[0];
    for (size_t i = 0; i < p->count; i++)
        predicted->classes[i] = p->values[i] > MULTI_LABEL_THRESHOLD;
    TRY(tally_add(&so_far->tally, p->index, error));
    if (has_top_metric(s->task))
        so_far->in_top += rank_of(p, so_far->tally.expected.class) < TOP_CLASSES;
    if (s->predictions)
        write_prediction(&so_far->tally, s->predictions);
    return QRT_OK;
}

static qrt_status finish(scoring *s, evaluation *result, qrt_error *error)
{
    const totals *all = s->totals;
    if (has_top_metric(s->task))
        result->metrics[MAX_METRICS - 1] =
            (metric){"top5", (double)all->in_top / (double)s->data->count};
    return tally_finish(&all->tally, result, error);
}

static bool claims_any(const dataset *data)
{
    (void)data;
    return true;
}

#define SCORER_STEPS sizeof(totals), start, add, finish, claims_any, classes_score_file

const task_scorer classification_scorer = {{{.name = "accuracy"}, {.name = "f1"}, {.name = "top5"}},
                                           SCORER_STEPS};
const task_scorer multi_label_scorer = {{{.name = "accuracy"}, {.name = "f1"}}, SCORER_STEPS};
const task_scorer regression_scorer = {{{.name = "pearson"}, {"mse", .lower_is_better = true}},
                                       SCORER_STEPS};
