/* Refuses preprocessing that is almost certainly not what the model was trained with. */
#ifndef QRT_TASKS_IMAGE_PIXEL_RANGE_H
#define QRT_TASKS_IMAGE_PIXEL_RANGE_H

#include "tasks/image/preprocessing.h"

/* `p` is what preprocessing_choose gave for the optimized graph `g` and these options. */
qrt_status pixel_range_check(arena *a, const graph *g, const image_options *options,
                             const preprocessing *p, qrt_error *error);

#endif
