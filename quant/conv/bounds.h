/* How far each channel of an image may reach on data that calibration did not see. */
#ifndef QRT_QUANT_CONV_BOUNDS_H
#define QRT_QUANT_CONV_BOUNDS_H

#include "quant/conv/statistics.h"

/* Sets `gains` and `bounds`, in `a`, of each image that has had a pixel. */
void find_image_bounds(arena *a, const conv_statistics *set);

/* How much an error in each channel of a Conv's result counts: the inverse of its range, which its
 * step will follow. The median is 1. */
const float *channel_importance(arena *a, const statistics *s);

#endif
