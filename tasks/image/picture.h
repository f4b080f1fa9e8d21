/* Pictures in memory: decoding and resizing, through stb. */
#ifndef QRT_TASKS_IMAGE_PICTURE_H
#define QRT_TASKS_IMAGE_PICTURE_H

#include "core/base/memory.h"

#define MAX_PICTURE_PIXELS ((size_t)1 << 28)

typedef struct image_size {
    size_t width, height;
} image_size;

typedef struct picture {
    image_size size;
    size_t channels;       /* 1 or 3 */
    const uint8_t *pixels; /* [height, width, channels] */
} picture;

/* Decodes a PNG or a JPEG to `channels`, dropping any transparency. */
qrt_status picture_read(arena *a, const char *path, size_t channels, picture *p, qrt_error *error);

typedef enum resampling { RESAMPLE_BILINEAR, RESAMPLE_BICUBIC } resampling;

picture picture_scale(arena *a, picture p, image_size size, resampling filter);

/* The middle of the picture, which is no smaller than `size`. */
picture picture_crop(arena *a, picture p, image_size size);

#endif
