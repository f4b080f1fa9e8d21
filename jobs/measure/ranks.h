/* Whether two models rank the samples alike: an embedder's nearest neighbours, and the order of a
 * reranker's or a regression's scores. */
#ifndef QRT_JOBS_MEASURE_RANKS_H
#define QRT_JOBS_MEASURE_RANKS_H

#include "jobs/measure/sample.h"

/* Starts zeroed. */
typedef struct rank_meter {
    LIST(float) vectors[2]; /* [count, width], of the original and of the other model */
    size_t count, width;
} rank_meter;

/* Keeps the first 1,024 samples only, since all pairs are compared. Always pass the same `a`. */
void ranks_add(arena *a, rank_meter *m, const sample_output *original,
               const sample_output *changed);

/* The share of each sample's ten nearest neighbours, by cosine, that both models agree on. With
 * fewer than 41 samples it uses the nearest quarter, and with fewer than five it is NAN. */
double ranks_neighbours_kept(arena *scratch, const rank_meter *m);

/* The share of sample pairs that keep their order, over all columns; NAN if every pair is tied. */
double ranks_order_kept(const rank_meter *m);

#endif
