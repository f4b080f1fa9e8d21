/* Range selection: how far each channel of an activation may reach on data not yet seen. */
#ifndef QRT_QUANT_CALIBRATE_RANGE_H
#define QRT_QUANT_CALIBRATE_RANGE_H

#include "quant/calibrate/statistics.h"

/* One side of one channel. Like the peaks, the low side is negated. */
typedef struct reach {
    float seen;     /* the greatest peak */
    float bound;    /* that peak plus a margin; not negative */
    float held_out; /* the bound without the sample that has that peak */
} reach;

/* By channel; `far` is the side with the greater bound. */
typedef struct channel_range {
    reach far, near;
    side far_side;
} channel_range;

/* Selects each channel's range. `margin` is a multiple of the distance from a channel's mean peak
 * to its greatest. `gains` are positive: the effect of a unit of each channel on the layer's
 * output. */
channel_range *select_ranges(arena *a, const statistics *s, const float *gains, double margin);

#endif
