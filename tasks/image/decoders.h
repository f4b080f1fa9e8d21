/* The decoder of each file format, for picture.c. */
#ifndef QRT_TASKS_IMAGE_DECODERS_H
#define QRT_TASKS_IMAGE_DECODERS_H

#include "core/base/file.h"
#include "tasks/image/picture.h"

#include <string.h>

typedef struct decoded_image {
    picture stored;  /* as the file has it: grey or coloured, and perhaps not upright */
    bytes exif, xmp; /* empty if absent */
} decoded_image;

/* Each fills in a zeroed `image`, which lasts as long as both `a` and `content`. */
typedef qrt_status image_decoder(arena *a, const char *name, bytes content, decoded_image *image,
                                 qrt_error *error);
image_decoder decode_jpeg, decode_png, decode_webp;

/* orientation.c: the picture, mirrored and rotated as its metadata says. */
picture upright_picture(arena *a, const decoded_image *image);

#define EXIF_PREFIX "Exif\0\0"

/* Whether `content` has the bytes of a string literal at `offset`. */
#define HAS_LITERAL(content, offset, literal)                                                      \
    ((content).size >= (offset) + sizeof(literal) - 1 &&                                           \
     memcmp((content).data + (offset), literal, sizeof(literal) - 1) == 0)

#endif
