/* The image options that were given to `quantize` are saved in the model's metadata, and are the
 * defaults from then on. */
#ifndef QRT_TASKS_IMAGE_SAVED_OPTIONS_H
#define QRT_TASKS_IMAGE_SAVED_OPTIONS_H

#include "tasks/image/preprocessing.h"

/* A JSON object, with the options' keys. */
#define IMAGE_OPTIONS_PROPERTY "qrt.image_options"

/* Fills in, from the graph's metadata, each option that `options` does not give. */
qrt_status image_options_restore(arena *a, const graph *g, image_options *options,
                                 qrt_error *error);

/* Saves the options, together with any other that the graph has already. They are `whole` if the
 * model has no files of image settings, so that any that later lie beside it belong to another
 * model. */
qrt_status image_options_save(arena *a, graph *g, image_options options, bool whole,
                              qrt_error *error);

/* Whether they were saved as `whole`. `g` may be NULL. */
bool image_options_are_whole(arena *a, const graph *g);

#endif
