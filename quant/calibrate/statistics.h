/* Per-channel statistics of an activation. Their size depends only on the channel count, and their
 * content only on the sequence of samples, however those were batched. */
#ifndef QRT_QUANT_CALIBRATE_STATISTICS_H
#define QRT_QUANT_CALIBRATE_STATISTICS_H

#include "quant/calibrate/distribution.h"

#define RESERVOIR_ROWS 256

/* The low side is kept negated, so that one piece of code serves both. */
typedef enum side { SIDE_HIGH, SIDE_LOW, SIDES } side;

/* A sample's peak in a channel is its maximum there, or on the low side its negated minimum. */
typedef struct peaks {
    float *first, *second; /* the two greatest; `second` is -infinity until there are two */
    double *sum;
    float *open; /* of the sample that is being added */
} peaks;

typedef struct statistics {
    size_t channels, rows, samples;
    peaks peaks[SIDES];
    double *sum, *squares;
    float *reservoir; /* up to RESERVOIR_ROWS rows, drawn evenly from all with a fixed seed */
    size_t open_rows;
    distribution whole; /* with no histogram, unless the caller gives it one */
} statistics;

statistics *statistics_create(arena *a, size_t channels);

/* Neither allocates. Ending a sample that has no rows does nothing. */
void statistics_add_row(statistics *s, const float *row);
void statistics_end_sample(statistics *s);

/* False once a row has held a NaN or an infinity. */
bool statistics_finite(const statistics *s);

size_t statistics_reservoir_rows(const statistics *s);

/* Both need at least one row. */
double statistics_mean(const statistics *s, size_t channel);
double statistics_variance(const statistics *s, size_t channel);

/* The range seen in a channel, widened to include zero and then clipped to `range`. */
interval statistics_clipped_channel(const statistics *s, size_t channel, interval range);

/* The lower median of the numbers above zero, or 0 if there is none. `a` is for scratch. */
double median_of_positive(arena *a, const double *numbers, size_t count);
/* The indices of numbers that are not NaN, from the greatest down. Ties stay in order. */
const size_t *indices_greatest_first(arena *a, const double *numbers, size_t count);

#endif
