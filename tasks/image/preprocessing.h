/* How a picture becomes a model's input: it is resized, centre-cropped and normalized. */
#ifndef QRT_TASKS_IMAGE_PREPROCESSING_H
#define QRT_TASKS_IMAGE_PREPROCESSING_H

#include "core/formats/model_folder.h"
#include "core/graph/graph.h"
#include "tasks/image/resample.h"

#define MAX_IMAGE_SIDE 16384

/* These win over the model's files. Zero is the default throughout. */
typedef struct image_options {
    const char *mean, *scale; /* one number, or one for each channel, separated by commas */
    size_t resize;            /* of the shorter side */
    size_t crop;
    enum { ORDER_UNSET, ORDER_RGB, ORDER_BGR } order; /* of the channels */
    const char *first_given; /* the key of an option that was given, for messages; or NULL */
} image_options;

typedef enum image_layout { CHANNELS_FIRST, CHANNELS_LAST, PIXELS_FLAT } image_layout;

/* How the size of the resized picture follows from `scaled`. The last four keep its proportions. */
typedef enum scaling {
    SCALE_TO_INPUT,     /* stretched to the input's size, if that is known and there is no crop */
    SCALE_NONE,         /* not resized */
    SCALE_STRETCH,      /* exactly `scaled` */
    SCALE_SHORTER_SIDE, /* that side is `scaled.width`, unless the other would pass `longest_side`
                         */
    SCALE_COVER,        /* the smallest that covers `scaled`, rounded to nearest */
    SCALE_WITHIN,       /* the largest that fits in `scaled`, rounded to nearest */
    SCALE_WITHIN_FLOOR  /* the same, rounded down */
} scaling;

/* Where a crop starts if its margins cannot be equal. That offset is negative if the crop pads. */
typedef enum centring {
    CENTRE_FLOOR,    /* transformers, with Pillow */
    CENTRE_TRUNCATE, /* transformers, with torchvision */
    CENTRE_TO_EVEN   /* torchvision's own crop, and so timm: ties to even, but pads as above */
} centring;

typedef struct image_crop {
    image_size size; /* zero for no crop */
    centring centring;
} image_crop;

typedef struct preprocessing {
    image_layout layout;
    size_t channels;
    image_size size; /* of the input; zero if it depends on the picture */
    bool stated;     /* the model's folder has settings for images */

    scaling scaling;
    image_size scaled;
    size_t longest_side; /* or zero */
    resampling resampling;

    image_crop crop, second_crop; /* there is a second only after a first */
    uint8_t fill[3];              /* the colour that pads a picture smaller than its crop */

    float mean[3], scale[3]; /* by the model's channel: (pixel - mean) / scale */
    bool bgr;
} preprocessing;

/* Chooses the preprocessing from the shape of the graph's only input, the files in `folder`, which
 * may be NULL, and the options. */
qrt_status preprocessing_choose(arena *a, const graph *g, model_folder *folder,
                                const image_options *options, preprocessing *p, qrt_error *error);

/* Resizes and crops. The second gives just the size of the result. */
picture preprocessing_fit(arena *a, const preprocessing *p, picture original);
image_size preprocessing_fitted_size(const preprocessing *p, image_size original);

/* Writes a fitted picture as row `row` of the input. One channel may stand for three. */
void preprocessing_store(const preprocessing *p, picture fitted, tensor *input, size_t row);

/* settings.c: the preprocessing that a model's folder asks for. */
#define PREPROCESSOR_FILE "preprocessor_config.json"

/* The files that image_settings_read reads besides config.json. Ends in NULL. */
extern const char *const image_settings_files[];

/* Whether config.json holds the settings, as timm saves them. */
bool has_timm_settings(model_folder *folder);

/* Applies the settings of timm or of a transformers image processor to `p`, if there are any. */
qrt_status image_settings_read(arena *a, model_folder *folder, preprocessing *p, qrt_error *error);

#endif
