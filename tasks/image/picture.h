/* Pictures in memory: decoding and resizing, through stb. */
#ifndef QRT_TASKS_IMAGE_PICTURE_H
#define QRT_TASKS_IMAGE_PICTURE_H

#include "core/base/memory.h"

#include <stddef.h>

#define MAX_PICTURE_PIXELS ((size_t)1 << 28)

typedef struct image_size {
    size_t width, height;
} image_size;

typedef struct picture {
    image_size size;
    size_t channels;       /* 1 or 3 */
    const uint8_t *pixels; /* [height, width, channels] */
} picture;

/* Fails if a picture of this size is over the limits. `name` starts the message. */
qrt_status picture_check_size(const char *name, image_size size, qrt_error *error);

/* Decodes a PNG or a JPEG, from a file or from memory, to `channels`. Transparency is dropped. */
qrt_status picture_read(arena *a, const char *path, size_t channels, picture *p, qrt_error *error);
qrt_status picture_decode(arena *a, const char *name, const uint8_t *data, size_t size,
                          size_t channels, picture *p, qrt_error *error);

/* Converts `p`, which may also have 4 channels, to `channels`, exactly as decoding a PNG does. */
picture picture_with_channels(arena *a, picture p, size_t channels);

typedef enum resampling { RESAMPLE_BILINEAR, RESAMPLE_BICUBIC } resampling;

picture picture_scale(arena *a, picture p, image_size size, resampling filter);

/* Cuts out the centre of `p`, which must be at least as large as `size`. */
picture picture_crop(arena *a, picture p, image_size size);

/* For stb's code: realloc, limited to what the picture that this thread is decoding can need. */
void *stb_grow(void *buffer, size_t size);

#endif
