#include "jobs/measure/choices.h"

#include "tasks/metrics/probabilities.h"

#include <math.h>

/* A floor for a model that outputs probabilities, which may have been rounded to zero. */
#define LEAST_PROBABILITY 1e-7

typedef struct scores_view {
    const float *numbers;
    size_t count;
    bool are_probabilities;
} scores_view;

static double logit_at(scores_view s, size_t i)
{
    return s.are_probabilities ? log(fmax(s.numbers[i], LEAST_PROBABILITY)) : s.numbers[i];
}

/* The logarithm of softmax's divisor. */
static double log_divisor(scores_view s, size_t best)
{
    const double greatest = logit_at(s, best);
    double sum = 0;
    for (size_t i = 0; i < s.count; i++)
        sum += exp(logit_at(s, i) - greatest);
    return greatest + log(sum);
}

/* Adds to the divergences, and returns whether both choose the same. */
static bool compare_scores(choice_meter *m, scores_view original, scores_view changed)
{
    const size_t expected = index_of_greatest(original.numbers, original.count);
    const size_t got = index_of_greatest(changed.numbers, changed.count);
    const double divisors[] = {log_divisor(original, expected), log_divisor(changed, got)};
    const double log_count = log((double)original.count);
    for (size_t i = 0; i < original.count; i++) {
        const double log_p = logit_at(original, i) - divisors[0], p = exp(log_p);
        if (p > 0) { /* which also leaves out NaN */
            m->divergence += p * (log_p - (logit_at(changed, i) - divisors[1]));
            m->information += p * (log_p + log_count);
        }
    }
    return expected == got;
}

/* Each label is a binary choice. The labels' divergences are summed, but their information is
 * averaged, so that many labels that never apply do not make the model look confident. */
static bool compare_labels(choice_meter *m, scores_view original, scores_view changed)
{
    choice_meter own = {0};
    const bool activated = original.are_probabilities;
    bool same = true;
    for (size_t i = 0; i < original.count; i++) {
        const float expected[] = {activated ? 1 - original.numbers[i] : 0, original.numbers[i]};
        const float got[] = {activated ? 1 - changed.numbers[i] : 0, changed.numbers[i]};
        same &= compare_scores(&own, (scores_view){expected, 2, activated},
                               (scores_view){got, 2, activated});
        const double p = activated ? expected[1] : 1 / (1 + exp(-(double)expected[1]));
        m->undecided_labels += isfinite(p) ? 4 * p * (1 - p) : 0;
    }
    m->divergence += own.divergence;
    m->information += own.information / (double)original.count;
    return same;
}

output_meaning measured_meaning(const task *t)
{
    const bool tags = t->type == &unknown_task && strcasestr(t->output_name, "logits");
    return tags ? OUTPUT_TOKEN_SCORES : t->type->meaning;
}

void choices_add(choice_meter *m, const task *t, const sample_outputs *original,
                 const sample_outputs *changed)
{
    const output_meaning meaning = measured_meaning(t);
    const sample_output *scores = original->outputs.items;
    if (!(CHOOSING_MEANINGS >> meaning & 1) ||
        (t->type == &unknown_task && (scores->stride > 1 || scores->channels < 2)))
        return;
    const size_t choices = m->choices, agreeing = m->choices_agreeing;
    for (size_t i = 0; i < original->task_outputs; i++) {
        const sample_output *first = &original->outputs.items[i];
        const float *second = changed->outputs.items[i].numbers;
        const size_t width = meaning == OUTPUT_POSITION_SCORES ? first->count : first->channels;
        for (size_t at = 0; at < first->count; at += width, m->choices++)
            m->choices_agreeing +=
                (meaning == OUTPUT_LABEL_SCORES ? compare_labels : compare_scores)(
                    m, (scores_view){first->numbers + at, width, t->activated},
                    (scores_view){second + at, width, t->activated});
    }
    m->samples++;
    m->samples_agreeing += m->choices - choices == m->choices_agreeing - agreeing;
}
