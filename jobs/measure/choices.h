/* How two models differ in their discrete choices: a class, a set of labels, an answer's start and
 * end, each token's tag, or the next token. */
#ifndef QRT_JOBS_MEASURE_CHOICES_H
#define QRT_JOBS_MEASURE_CHOICES_H

#include "jobs/measure/sample.h"

/* Starts zeroed. */
typedef struct choice_meter {
    size_t samples, samples_agreeing; /* a sample agrees if all of its choices do */
    size_t choices, choices_agreeing;
    /* Sums of Kullback-Leibler divergences from the original's probabilities, in nats: to the other
     * model's, and to the uniform distribution. The second measures the original's confidence. */
    double divergence, information;
    double undecided_labels; /* the sum over labels of 4p(1 - p), which is 1 at p = 0.5 */
} choice_meter;

/* What the task's output means. For a model of no known task, such as a masked language model or a
 * speech recognizer, an output called logits counts as scores for each token. */
output_meaning measured_meaning(const task *t);

/* Adds one sample, whose outputs match in size. Does nothing if the task makes no choices. */
void choices_add(choice_meter *m, const task *t, const sample_outputs *original,
                 const sample_outputs *changed);

#endif
