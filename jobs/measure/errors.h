/* The error in one output's numbers, whatever they mean. Numbers that are not finite in the
 * original are left out, and so are huge ones that both models give exactly, as a mask does. */
#ifndef QRT_JOBS_MEASURE_ERRORS_H
#define QRT_JOBS_MEASURE_ERRORS_H

#include "jobs/measure/sample.h"

/* Each is the length of the difference over that of the original's numbers. */
typedef struct output_error {
    const char *name;
    bool is_float;
    bool has_positions; /* a sample has many vectors of channels, as for its tokens or pixels */
    double relative;    /* over all the samples */
    /* Of the worst sample. One that is smaller than the average is measured against the average. */
    double worst;
    /* With each channel's mean taken out, and channels that vary more than the median one scaled
     * down to it. This shows an error that a large offset or a few huge channels would hide. */
    double balanced;
    size_t compared, unequal; /* counts of numbers */
} output_error;

typedef struct error_sums {
    double original, changed, product, error; /* of squares and products */
    double greatest;                          /* difference */
    size_t count;
} error_sums;

typedef struct sample_power {
    double original, error; /* means of squares */
} sample_power;

typedef struct channel_sums {
    double sum, squares, error;
    size_t count;
} channel_sums;

/* A zeroed one is empty. */
typedef struct error_meter {
    const char *name;
    bool is_float, has_positions;
    error_sums sums;
    size_t unequal;
    double latest; /* the relative error of the sample that was added last */
    LIST(sample_power) samples;
    LIST(channel_sums) channels; /* a single one, if their count differs between samples */
} error_meter;

/* The two have as many numbers. Fails if `changed` has one that is not finite where `original`
 * does not. `a` is the same at each call. */
qrt_status errors_add(arena *a, error_meter *m, const sample_output *original,
                      const sample_output *changed, qrt_error *error);

output_error errors_finish(arena *a, const error_meter *m);

void error_sums_add(error_sums *total, const error_sums *part);

/* sqrt(error / signal), and 0 if there is no error. */
double error_ratio(double error, double signal);

#endif
