/* Whether two models place the samples alike among each other: an embedder's nearest neighbours,
 * and the order of a reranker's or a regression's scores. */
#ifndef QRT_JOBS_MEASURE_RANKS_H
#define QRT_JOBS_MEASURE_RANKS_H

#include "jobs/measure/sample.h"

/* A zeroed one is empty. */
typedef struct rank_meter {
    LIST(float) vectors[2]; /* [count, width], of the original and of the other model */
    size_t count, width;
} rank_meter;

/* Keeps the first 1,024 samples, since every two are compared. `a` is the same at each call. */
void ranks_add(arena *a, rank_meter *m, const sample_output *original,
               const sample_output *changed);

/* The share of each sample's ten nearest others, by cosine, that stay so. Among fewer than 41
 * samples it looks at the nearest quarter, and below five it is NAN. */
double ranks_neighbours_kept(arena *scratch, const rank_meter *m);

/* The share of pairs of samples that stay in order, in each number; NAN if there are only ties. */
double ranks_order_kept(const rank_meter *m);

#endif
