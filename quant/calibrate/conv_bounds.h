/* How far each channel of a feature map may reach on data that calibration did not see. */
#ifndef QRT_QUANT_CALIBRATE_CONV_BOUNDS_H
#define QRT_QUANT_CALIBRATE_CONV_BOUNDS_H

#include "quant/calibrate/conv_statistics.h"

/* Sets `gains` and `bounds`, in `a`, for each feature map of which calibration saw a pixel. */
void find_channel_bounds(arena *a, const conv_statistics *set);

/* The weight of an error in each output channel of a Conv: the inverse of the channel's range, to
 * which its step will be proportional. The median is 1. */
const float *channel_importance(arena *a, const statistics *s);

#endif
