/* Compares answers with a dataset's labels, whether a model or a file gives the answers. The
 * metrics are defined as scikit-learn defines them. */
#ifndef QRT_TASKS_CLASSIFY_TALLY_H
#define QRT_TASKS_CLASSIFY_TALLY_H

#include "tasks/evaluate.h"
#include "tasks/metrics/f1.h"

/* A label of a multi-label model applies when its probability is above this. */
#define MULTI_LABEL_THRESHOLD 0.5f

/* The task's meaning decides which member counts. */
typedef struct answer {
    size_t class;
    bool *classes; /* by class */
    double number;
} answer;

typedef struct tally {
    arena *arena;
    const dataset *data;
    output_meaning meaning; /* class scores, label scores or quantities */
    label_set *labels;
    answer expected;  /* of the latest sample */
    answer predicted; /* for the caller to fill */

    size_t samples, correct;
    class_totals *classes;
    /* Means, and sums of products of the distances from them. */
    double expected_mean, predicted_mean;
    double expected_spread, predicted_spread, shared_spread;
    double squared_error;
} tally;

/* Fails on the first of the dataset's labels that means nothing to the task. */
qrt_status tally_open(arena *a, const dataset *data, output_meaning meaning, label_set *labels,
                      tally *t, qrt_error *error);

/* Reads a label or a written prediction. The caller puts the place before an error. */
qrt_status answer_parse(const tally *t, label_set *labels, span text, answer *result,
                        qrt_error *error);

/* Counts `predicted` as the answer for sample `index`. */
qrt_status tally_add(tally *t, size_t index, qrt_error *error);

/* Sets the first two metrics, after at least one sample. Fails if the sums have overflowed. */
qrt_status tally_finish(const tally *t, evaluation *result, qrt_error *error);

#endif
