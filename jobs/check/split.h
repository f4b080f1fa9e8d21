/* Divides the data into samples to calibrate on and samples that are held back for the check. */
#ifndef QRT_JOBS_CHECK_SPLIT_H
#define QRT_JOBS_CHECK_SPLIT_H

#include "jobs/job.h"

#define MOST_HELD_BACK 64

/* Indices into the data, in a seeded random order. No two samples give the model the same input,
 * except the calibration samples of data_split_keep_all. */
typedef struct data_split {
    const size_t *indices; /* the held-back samples, and then the calibration samples */
    size_t held_back, calibration;
    size_t distinct_tokens; /* in all the samples; 0 unless the model takes tokens */
} data_split;

/* Gives calibration up to `wanted` samples, and holds back the next MOST_HELD_BACK. If the data is
 * too small for that, holds back at least a fifth, rounded up, even if that leaves none. */
qrt_status data_split_make(arena *a, const subject *s, size_t wanted, const job_options *options,
                           data_split *split, qrt_error *error);

/* Gives calibration the samples that calibration_open would draw, duplicates included. Holds back
 * only samples beyond those, so possibly none. */
qrt_status data_split_keep_all(arena *a, const subject *s, size_t wanted,
                               const job_options *options, data_split *split, qrt_error *error);

void data_split_hold_all_back(data_split *split);

/* The calibration samples of `data`, in the data's order. The split must have at least one. */
dataset *data_split_calibration(arena *a, const data_split *split, const dataset *data);

#endif
