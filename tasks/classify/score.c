#include "tasks/classify/score.h"

#include "tasks/metrics/probabilities.h"

typedef struct totals {
    tally tally;
    size_t in_top;     /* samples whose class is among the TOP_CLASSES best */
    size_t *confusion; /* for warn_of_label_order, or NULL */
} totals;

static bool has_top_metric(const task *t)
{
    return t->metric_count == MAX_METRICS;
}

const answer_form *form_of_type(const task_type *type)
{
    if (type->scorer == &regression_scorer)
        return &one_number;
    return type->scorer == &multi_label_scorer ? &set_of_classes : &one_class;
}

static qrt_status start(scoring *s, qrt_error *error)
{
    const task *t = s->task;
    const answer_form *form = form_of_type(t->type);
    if (t->metric_count == 0)
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s gives %zu numbers for a sample, and qrt scores regression to one only",
                    t->source, t->width);
    if (form == &one_class) {
        TRY(check_label_names(s->labels, s->data, error));
        TRY(check_label_column(s->labels, s->data, error));
        /* `compare` and the tuner read their data as a pool, and may well meet a ruined model. */
        const size_t count = s->labels->count;
        if (!s->quiet && !s->data->is_pool && !s->data->label_map && count <= MAX_REORDERED_CLASSES)
            ((totals *)s->totals)->confusion = ARENA_NEW(s->arena, size_t, count * count);
    }
    TRY(tally_open(s->arena, s->data, form, s->labels, &((totals *)s->totals)->tally, error));
    for (size_t i = 0; s->predictions_path && form == &one_class && i < t->width; i++)
        if (strpbrk(label_spelling(s->labels, i), "\r\n"))
            return FAIL(error, QRT_INVALID, "%s: the label of class %zu does not fit on one line",
                        s->predictions_path, i);
    return QRT_OK;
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
    if (so_far->confusion)
        so_far->confusion[so_far->tally.expected.class * s->labels->count + predicted->class]++;
    if (has_top_metric(s->task))
        so_far->in_top += rank_of(p, so_far->tally.expected.class) < TOP_CLASSES;
    if (s->predictions)
        so_far->tally.form->write(&so_far->tally, s->predictions);
    return QRT_OK;
}

static qrt_status finish(scoring *s, evaluation *result, qrt_error *error)
{
    const totals *all = s->totals;
    if (all->confusion)
        warn_of_label_order(&all->tally, all->confusion);
    if (has_top_metric(s->task))
        result->metrics[MAX_METRICS - 1] =
            (metric){"top5", (double)all->in_top / (double)s->data->count};
    return all->tally.form->finish(&all->tally, result, error);
}

static bool claims_any(const dataset *data)
{
    (void)data;
    return true;
}

#define SCORER_STEPS                                                                               \
    .totals_size = sizeof(totals), .start = start, .add = add, .finish = finish,                   \
    .maps_labels = true, .claims_data = claims_any, .score_file = classes_score_file

const task_scorer classification_scorer = {{{.name = "accuracy"}, {.name = "f1"}, {.name = "top5"}},
                                           SCORER_STEPS};
const task_scorer multi_label_scorer = {
    {{.name = "accuracy"}, {.name = "f1"}}, SCORER_STEPS, .label_rank = 1};
const task_scorer regression_scorer = {{{.name = "pearson"}, {"mse", .lower_is_better = true}},
                                       SCORER_STEPS};
