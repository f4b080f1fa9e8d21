/* Resizing a picture to the very pixels that Pillow or torchvision gives. */
#ifndef QRT_TASKS_IMAGE_RESAMPLE_H
#define QRT_TASKS_IMAGE_RESAMPLE_H

#include "tasks/image/picture.h"

/* Numbered as in Pillow, and so in transformers' settings. */
typedef enum image_filter {
    FILTER_NEAREST,
    FILTER_LANCZOS,
    FILTER_BILINEAR,
    FILTER_BICUBIC,
    FILTER_BOX,
    FILTER_HAMMING,
    FILTER_COUNT
} image_filter;

typedef struct resampling {
    image_filter filter;
    bool as_torchvision; /* which has coarser weights than Pillow, and breaks ties another way */
} resampling;

/* The part `window` of `p` resized to `size`. The window lies within `size`, and the rest is never
 * computed. */
picture picture_resample(arena *a, picture p, image_size size, image_window window, resampling how);

#endif
