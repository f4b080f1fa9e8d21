/* The window that Conv and the pools slide over a channels-last image. */
#ifndef QRT_OPENCL_WINDOW_H
#define QRT_OPENCL_WINDOW_H

#include "ops/step.h"

/* Returns NULL or why the window is declined. A quantized input must have one fixed scale. */
const char *window_claim(const qrt_node *node);

/* Whether an operand is absent, is not annotated, or has one fixed, positive scale. */
bool has_fixed_scale(const qrt_operand *operand);

sliding_window window_of(const dispatch *d, const qrt_node *node);

/* Enqueues slide.cl. The caller sets only a.result and a.kind. */
qrt_status slide_enqueue(dispatch *d, const step *s, slide_arguments a, location weights,
                         location scales);

#endif
