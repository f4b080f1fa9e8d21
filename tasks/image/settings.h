/* The preprocessing that a model's folder asks for. */
#ifndef QRT_TASKS_IMAGE_SETTINGS_H
#define QRT_TASKS_IMAGE_SETTINGS_H

#include "tasks/image/preprocessing.h"

#define PREPROCESSOR_FILE "preprocessor_config.json"

/* Applies transformers' PREPROCESSOR_FILE to `p`, or else timm's settings in config.json. */
qrt_status image_settings_read(arena *a, model_folder *folder, preprocessing *p, qrt_error *error);

#endif
