/* The window that Conv and the pools slide over a channels-last image. */
#ifndef QRT_OPENCL_WINDOW_H
#define QRT_OPENCL_WINDOW_H

#include "ops/step.h"

/* Also checks that the input has one fixed scale, or none. */
const char *window_claim(const qrt_node *node);

/* Whether an operand is absent, is not annotated, or has one fixed scale and no pre-scale. */
bool fits_a_grid(const qrt_operand *operand);

sliding_window window_of(const dispatch *d, const qrt_node *node);

/* `a` needs only its result and its kind. */
qrt_status slide_enqueue(dispatch *d, const step *s, slide_arguments a, location weights,
                         location scales);

#endif
