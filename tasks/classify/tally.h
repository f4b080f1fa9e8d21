/* Running totals, and the metrics that follow from them, defined as scikit-learn defines them. */
#ifndef QRT_TASKS_CLASSIFY_TALLY_H
#define QRT_TASKS_CLASSIFY_TALLY_H

#include "tasks/evaluate.h"

typedef struct class_totals {
    size_t expected, predicted, both;
} class_totals;

double class_f1(class_totals c);

typedef struct tally {
    task_kind kind; /* classification, multi-label or regression */
    size_t samples, correct;

    class_totals *classes;
    size_t class_count;

    /* Means, and sums of products of the distances from them. */
    double expected_mean, predicted_mean;
    double expected_spread, predicted_spread, shared_spread;
    double squared_error;
} tally;

tally *tally_create(arena *a, task_kind kind, size_t class_count);

/* One for each kind. */
void tally_class(tally *t, size_t expected, size_t predicted);
void tally_classes(tally *t, const bool *expected, const bool *predicted);
void tally_number(tally *t, double expected, double predicted);

/* Fills in all but the speed, after at least one sample. Fails if the sums have overflowed. */
qrt_status tally_finish(const tally *t, evaluation *result, qrt_error *error);

#endif
