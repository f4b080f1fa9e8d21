/* Compares lists of rows that a model selects, such as a detector's boxes, scores and labels.
 *
 * The two models may list different rows, in different orders. So each row of either model is
 * compared with the most similar row of the other, and counts by the square of its score. */
#ifndef QRT_JOBS_MEASURE_LISTS_H
#define QRT_JOBS_MEASURE_LISTS_H

#include "jobs/measure/sample.h"

/* One output of both models. */
typedef struct output_pair {
    sample_output *original, *changed;
} output_pair;

typedef struct row_change {
    double score;
    double distance; /* to the other model's most similar row, in units of score; or INFINITY */
    double cutoff;   /* the score that a row needed to be listed; NAN if the sample does not show */
} row_change;

/* Starts zeroed. */
typedef struct list_meter {
    LIST(row_change) rows; /* of both models */
    size_t original_rows;
} list_meter;

/* Adds one sample's list, whose columns are spread over `count` outputs of FORM_ROWS. Each model's
 * outputs have one length, and each pair has one width. Replaces them by the rows that match, in
 * `scratch`. `a` must be the same at each call. */
void lists_add(arena *a, arena *scratch, list_meter *m, const output_pair *outputs, size_t count);

/* From 0 to 1: the weighted share of the rows, from `first` on, that are lost, invented or
 * relabelled. A row that moves, or whose score changes, counts in part. */
double lists_changed_share(const list_meter *m, size_t first);

#endif
