/* Colour pictures of overlapping shapes, the "dead leaves" model of natural images. They show
 * nothing, but have the range of brightness, contrast, edges and textures that photographs have. */
#ifndef QRT_TASKS_BATCHING_MADE_UP_PICTURES_H
#define QRT_TASKS_BATCHING_MADE_UP_PICTURES_H

#include "tasks/data/dataset.h"

/* `count` pictures, at least one, of an endless fixed series, starting with number `first`. */
dataset *made_up_pictures(arena *a, size_t first, size_t count);

#endif
