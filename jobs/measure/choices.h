/* How two models differ where they choose: a class, a set of labels, the ends of an answer, each
 * token's tag, or the next token. */
#ifndef QRT_JOBS_MEASURE_CHOICES_H
#define QRT_JOBS_MEASURE_CHOICES_H

#include "jobs/measure/sample.h"

/* A zeroed one is empty. */
typedef struct choice_meter {
    size_t samples, samples_agreeing; /* a sample agrees if all of its choices do */
    size_t choices, choices_agreeing;
    /* Sums of Kullback-Leibler divergences, in nats: from the original's probabilities to the other
     * model's, and to equal ones. The second says how decided the original is. */
    double divergence, information;
    double open_labels; /* the sum of 4p(1 - p) over labels, which is 1 for an undecided one */
} choice_meter;

/* What the task's output means. For a model of no known task, such as a masked language model or a
 * speech recognizer, an output called logits counts as scores for each token. */
output_meaning measured_meaning(const task *t);

#define CHOOSING_MEANINGS                                                                          \
    (1U << OUTPUT_CLASS_SCORES | 1U << OUTPUT_LABEL_SCORES | 1U << OUTPUT_TOKEN_SCORES |           \
     1U << OUTPUT_POSITION_SCORES)

/* Does nothing if the task makes no choices. The outputs have been paired. */
void choices_add(choice_meter *m, const task *t, const sample_outputs *original,
                 const sample_outputs *changed);

#endif
