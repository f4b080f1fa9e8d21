/* Divides the data into samples to calibrate on and samples that are held back for the check. */
#ifndef QRT_JOBS_CHECK_SPLIT_H
#define QRT_JOBS_CHECK_SPLIT_H

#include "jobs/job.h"

#define MOST_HELD_BACK 64

/* Indices into the data, in a seeded random order. No two of them give the model the same input,
 * except those that data_split_spare gives to calibration. */
typedef struct data_split {
    const size_t *indices; /* those that are held back, and then those to calibrate on */
    size_t held_back, calibration;
    size_t distinct_tokens; /* in all of them; 0 unless the model takes tokens */
} data_split;

/* Calibration gets `wanted` samples if the data has more than that. Otherwise a fifth are held
 * back: at least one, even if that is the only one. */
qrt_status data_split_make(arena *a, const subject *s, size_t wanted, const job_options *options,
                           data_split *split, qrt_error *error);

/* Calibration gets the samples that calibration_open would draw, duplicates included. Only others
 * are held back, so there may be none. */
qrt_status data_split_spare(arena *a, const subject *s, size_t wanted, const job_options *options,
                            data_split *split, qrt_error *error);

void data_split_hold_all_back(data_split *split);

/* The samples of `data` to calibrate on, at least one, in the data's order. */
dataset *data_split_calibration(arena *a, const data_split *split, const dataset *data);

#endif
