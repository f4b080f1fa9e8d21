/* Compares answers with a dataset's labels, whether a model or a file gives the answers. The
 * metrics are defined as scikit-learn defines them. */
#ifndef QRT_TASKS_CLASSIFY_TALLY_H
#define QRT_TASKS_CLASSIFY_TALLY_H

#include "tasks/evaluate.h"
#include "tasks/metrics/labels.h"

/* A label of a multi-label model applies when its probability is above this. */
#define MULTI_LABEL_THRESHOLD 0.5f

/* The answer_form decides which member is used. */
typedef struct answer {
    size_t class;
    bool *classes; /* by class */
    double number;
} answer;

typedef struct answer_form answer_form;

typedef struct tally {
    arena *arena;
    const dataset *data;
    const answer_form *form;
    label_set *labels;
    answer expected;  /* of the latest sample */
    answer predicted; /* for the caller to fill */

    size_t samples, correct;
    class_totals *classes;
    /* For regression: means, and sums of squared and multiplied deviations from the means. */
    double expected_mean, predicted_mean;
    double expected_spread, predicted_spread, shared_spread;
    double squared_error;
} tally;

/* What differs between classification, multi-label classification and regression. */
struct answer_form {
    /* Reads a label or a written prediction. The caller adds the location to an error. */
    qrt_status (*parse)(label_set *labels, span text, answer *result, qrt_error *error);
    void (*count)(tally *t);                     /* compares `predicted` with `expected` */
    void (*write)(const tally *t, FILE *stream); /* `predicted`, as one line */
    /* Sets the first two metrics, after at least one sample. Fails if the sums have overflowed. */
    qrt_status (*finish)(const tally *t, evaluation *result, qrt_error *error);
};

extern const answer_form one_class, set_of_classes, one_number;

/* Fails on the first of the dataset's labels that `form` cannot parse. */
qrt_status tally_open(arena *a, const dataset *data, const answer_form *form, label_set *labels,
                      tally *t, qrt_error *error);

/* Counts `predicted` as the answer for sample `index`. */
qrt_status tally_add(tally *t, size_t index, qrt_error *error);

#endif
