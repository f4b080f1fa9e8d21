/* The numerical error in one output. Leaves out numbers that are not finite in the original, and
 * huge ones on which both models agree exactly, such as a mask's fill value. */
#ifndef QRT_JOBS_MEASURE_ERRORS_H
#define QRT_JOBS_MEASURE_ERRORS_H

#include "jobs/measure/sample.h"

/* What the figures of an output are taken over. */
typedef enum compared_as {
    COMPARED_AS_NUMBERS,
    COMPARED_AS_ROWS,   /* those that both models list */
    COMPARED_AS_FRAMES, /* aligned in time */
    COMPARED_AS_SPECTRA,
    COMPARED_AS_COUNT
} compared_as;

/* Their names in JSON. */
extern const char *const compared_as_names[];

/* Each error is relative: the L2 norm of the difference, divided by that of the original. */
typedef struct output_error {
    const char *name;
    bool is_float;
    bool has_positions; /* a sample has many vectors of channels, as for its tokens or pixels */
    double relative;    /* over all the samples */
    /* The worst sample's error. Its divisor is at least the norm of an average sample. */
    double worst;
    /* The error after subtracting each channel's mean, and scaling down the channels that vary more
     * than the median one. It reveals damage that an offset or a few huge channels would hide. */
    double balanced;
    size_t compared, unequal; /* counts of numbers */
    compared_as basis;
    /* How far the lengths that the models chose differ, as a share of the original's. */
    double length_error;
} output_error;

typedef struct error_sums {
    double original, changed, product, error; /* sums of squares, or of products */
    double greatest;                          /* the largest absolute difference */
    size_t count;
} error_sums;

typedef struct sample_power {
    double original, error; /* means of squares */
} sample_power;

typedef struct channel_sums {
    double sum, squares, error;
    size_t count;
} channel_sums;

/* Starts zeroed. */
typedef struct error_meter {
    const char *name;
    bool is_float, has_positions;
    error_sums sums;
    size_t unequal;
    compared_as basis;
    size_t length, length_change; /* summed over the samples, by errors_add_lengths */
    double latest;                /* the relative error of the sample that was added last */
    LIST(sample_power) samples;
    LIST(channel_sums) channels; /* just one, if the samples' channel counts differ */
} error_meter;

/* Adds one sample's two outputs, which have equal sizes. Fails if `changed` has a number that is
 * not finite where `original` does not. `a` must be the same at each call. */
qrt_status errors_add(arena *a, error_meter *m, const sample_output *original,
                      const sample_output *changed, qrt_error *error);

/* For outputs whose length the model chooses, before they are matched. A change of 1 is free, since
 * a near tie ends a loop one iteration apart even in a good model. */
void errors_add_lengths(error_meter *m, const sample_output *original,
                        const sample_output *changed);

/* The output's name, with what was compared if that is not its numbers. */
const char *output_title(arena *a, const output_error *e);

output_error errors_finish(arena *a, const error_meter *m);

void error_sums_add(error_sums *total, const error_sums *part);

/* sqrt(error / signal), and 0 if there is no error. */
double error_ratio(double error, double signal);

#endif
