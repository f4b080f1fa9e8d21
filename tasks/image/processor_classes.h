/* The image processors of transformers that qrt knows: what each does, and its defaults. */
#ifndef QRT_TASKS_IMAGE_PROCESSOR_CLASSES_H
#define QRT_TASKS_IMAGE_PROCESSOR_CLASSES_H

#include "core/formats/config.h"
#include "tasks/image/resample.h"

/* For pixels from 0 to 1. */
typedef struct pixel_statistics {
    double mean[3], deviation[3];
} pixel_statistics;

extern const pixel_statistics imagenet_statistics;

/* What a class does besides resizing, cropping, rescaling and normalizing. */
typedef enum processor_kind {
    PROCESSOR_PLAIN,
    PROCESSOR_CONVNEXT, /* resizes by "crop_pct" and crops to the size, or stretches a large one */
    PROCESSOR_POOLFORMER,   /* resizes by "crop_pct" */
    PROCESSOR_LEVIT,        /* resizes by a fixed 256 / 224 */
    PROCESSOR_MOBILEVIT,    /* "do_flip_channel_order", and never normalizes */
    PROCESSOR_EFFICIENTNET, /* "rescale_offset" and "include_top" */
    PROCESSOR_UNNAMED /* a file that no class claims: it has no defaults, and any key applies */
} processor_kind;

typedef enum processor_crop {
    CROP_ON,       /* unless "do_center_crop" is false */
    CROP_OFF,      /* unless it is true */
    CROP_NOT_IN_4, /* the same, but transformers 4's Pillow class ignores the key */
    CROP_NEVER
} processor_crop;

/* What a size means that is one number. */
typedef enum size_meaning {
    A_SQUARE,
    SHORTER_SIDE,
    SQUARE_IF_DEFAULT /* but the shorter side if the file gives it */
} size_meaning;

typedef struct processor_class {
    const char *name; /* without "ImageProcessor" */
    processor_kind kind;
    unsigned size;
    size_meaning size_meaning;
    processor_crop crop;
    unsigned crop_size;
    image_filter filter;
    const pixel_statistics *pixels;
    const char *model_types; /* those that use it by default, separated by spaces */
} processor_class;

/* The implementations of one class differ in a few defaults, and in how they round. */
typedef struct processor {
    processor_class defaults;
    bool torchvision; /* a "Fast" class, or the default backend of transformers 5 */
    bool fast_4;      /* a "Fast" class of transformers 4 */
    bool pillow_4;    /* known to be the Pillow class of transformers 4 */
} processor;

/* Finds the class as AutoImageProcessor does, in the version of transformers that saved `config`,
 * which is config.json. Refuses a class that qrt does not know. */
qrt_status processor_find(arena *a, const config_file *file, const config_file *config,
                          processor *found, qrt_error *error);

#endif
