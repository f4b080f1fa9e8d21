/* The readers of each library's settings for images, and what they share. */
#ifndef QRT_TASKS_IMAGE_SETTINGS_H
#define QRT_TASKS_IMAGE_SETTINGS_H

#include "tasks/image/preprocessing.h"

#define FULL_PIXEL 255.0

/* processor.c. `file->root` is the processor's own object.
 * `config` is config.json, whose root may be NULL. */
qrt_status processor_settings_read(arena *a, const config_file *file, const config_file *config,
                                   preprocessing *p, qrt_error *error);

/* timm.c. `file->root` is a `pretrained_cfg`, and `model_args` may be NULL. */
qrt_status timm_settings_read(const config_file *file, const json_t *model_args, preprocessing *p,
                              qrt_error *error);

/* As those of config.h, these readers leave the result as it is if the member is absent or null. */

/* A number above 0. */
qrt_status member_positive(const config_file *file, const char *key, double *number,
                           qrt_error *error);

/* A side of a picture. */
qrt_status member_side(const config_file *file, const char *key, size_t *side, qrt_error *error);

/* A number for a square, [..., height, width] or {"height": ..., "width": ...}. */
qrt_status member_size(const config_file *file, const char *key, image_size *size,
                       qrt_error *error);

/* One number, or one for each channel. */
qrt_status member_channels(const config_file *file, const char *key, double numbers[3],
                           qrt_error *error);

/* The size of which `crop` is the share `share` on each side. A side is at least 1, and is clamped
 * to MAX_IMAGE_SIDE + 1, so that validation rejects it. */
image_size size_before_crop(image_size crop, double share);

#endif
