/* A streaming histogram of any range. Bins are a power of two wide, with an edge at zero, and merge
 * in pairs when the range grows. So the counts are exact, and do not depend on the order. */
#ifndef QRT_QUANT_CALIBRATE_HISTOGRAM_H
#define QRT_QUANT_CALIBRATE_HISTOGRAM_H

#include "core/base/memory.h"

/* Bins on each side of zero. The greatest magnitude always falls in the upper half of the bins. */
#define HISTOGRAM_BINS 8192

/* A zeroed struct is an empty histogram. */
typedef struct histogram {
    float width;
    float least, greatest;
    uint64_t total;
    uint64_t counts[2][HISTOGRAM_BINS]; /* by whether negative, then by floor(|x| / width) */
} histogram;

/* Allocates nothing. Adds none of the numbers if one of them is not finite. */
void histogram_add(histogram *h, const float *numbers, size_t count);

/* Rebins the numbers, or their magnitudes, into `count` equal bins from `low` to `high`, assuming
 * that they are uniform within each source bin. Numbers outside that range are dropped. */
void histogram_regroup(const histogram *h, bool magnitudes, double low, double high, size_t count,
                       double *bins);

#endif
