/* How a picture becomes a model's input: it is resized, centre-cropped and normalized. */
#ifndef QRT_TASKS_IMAGE_PREPROCESSING_H
#define QRT_TASKS_IMAGE_PREPROCESSING_H

#include "core/formats/model_folder.h"
#include "core/graph/graph.h"
#include "tasks/image/picture.h"

#define MAX_IMAGE_SIDE 16384

/* These win over the model's files. Zero is the default throughout. */
typedef struct image_options {
    const char *mean, *scale; /* one number, or one for each channel, separated by commas */
    size_t resize;            /* of the shorter side */
    size_t crop;
    bool bgr;
    const char *first_given; /* the key of an option that was given, for messages; or NULL */
} image_options;

typedef enum image_layout { CHANNELS_FIRST, CHANNELS_LAST, PIXELS_FLAT } image_layout;

typedef struct preprocessing {
    image_layout layout;
    size_t channels;
    image_size size; /* of the input; zero if neither the graph nor a setting gives it */

    /* At most one of `shorter_side` and `scaled` is set. With neither, a picture is cropped without
     * resizing if `crops`, and otherwise stretched to `size`. */
    size_t shorter_side;
    image_size scaled;
    bool crops;
    resampling filter;

    float mean[3], scale[3]; /* by the model's channel: (pixel - mean) / scale */
    bool bgr;
} preprocessing;

/* Chooses the preprocessing from the shape of the graph's only input, the files in `folder`, which
 * may be NULL, and the options. */
qrt_status preprocessing_choose(arena *a, const graph *g, model_folder *folder,
                                const image_options *options, preprocessing *p, qrt_error *error);

/* Scales and crops to `size`. */
picture preprocessing_fit(arena *a, const preprocessing *p, picture original, image_size size);

/* Writes a fitted picture as row `row` of the input. One channel may stand for three. */
void preprocessing_store(const preprocessing *p, picture fitted, tensor *input, size_t row);

/* settings.c: the preprocessing that a model's folder asks for. */
#define PREPROCESSOR_FILE "preprocessor_config.json"

/* Applies transformers' PREPROCESSOR_FILE to `p`, or else timm's settings in config.json. */
qrt_status image_settings_read(arena *a, model_folder *folder, preprocessing *p, qrt_error *error);

#endif
