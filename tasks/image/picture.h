/* Pictures in memory: decoding, resizing and cropping, with the pixels that Pillow gives. */
#ifndef QRT_TASKS_IMAGE_PICTURE_H
#define QRT_TASKS_IMAGE_PICTURE_H

#include "core/base/memory.h"

#include <stddef.h>

#define MAX_PICTURE_PIXELS ((size_t)1 << 28)

typedef struct image_size {
    size_t width, height;
} image_size;

static inline bool same_size(image_size a, image_size b)
{
    return a.width == b.width && a.height == b.height;
}

typedef struct picture {
    image_size size;
    size_t channels;       /* 1 or 3 */
    const uint8_t *pixels; /* [height, width, channels] */
} picture;

/* A rectangle, by its top left corner in a picture. */
typedef struct image_window {
    int64_t left, top;
    image_size size;
} image_window;

/* Fails if a picture of this size is over the limits. `name` starts the message. */
qrt_status picture_check_size(const char *name, image_size size, qrt_error *error);

/* Decodes a JPEG, a PNG or a WebP, from a file or from memory, to `channels`, and turns it upright.
 * Transparency and colour profiles are dropped, and an animation gives its first frame. */
qrt_status picture_read(arena *a, const char *path, size_t channels, picture *p, qrt_error *error);
qrt_status picture_decode(arena *a, const char *name, const uint8_t *data, size_t size,
                          size_t channels, picture *p, qrt_error *error);

/* Converts `p`, which may also have 4 channels, to `channels`, exactly as decoding a PNG does. */
picture picture_with_channels(arena *a, picture p, size_t channels);

/* Cuts out `window`. Any part of it outside the picture has the colour `fill`. */
picture picture_crop(arena *a, picture p, image_window window, const uint8_t fill[3]);

/* Uninitialised memory for the pixels of a picture. */
uint8_t *picture_alloc(arena *a, image_size size, size_t channels);

#endif
