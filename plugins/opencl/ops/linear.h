/* What the FP32 and the INT8 Linear have in common. */
#ifndef QRT_OPENCL_LINEAR_H
#define QRT_OPENCL_LINEAR_H

#include "ops/ops.h"

enum { LINEAR_X, LINEAR_WEIGHT, LINEAR_BIAS, LINEAR_RESIDUAL };

/* Checks all but the weight's type and the annotations. */
const char *linear_claim(const qrt_node *node);

weight_matrix linear_weights(const qrt_node *node);

qrt_status linear_upload_weights(preparation *p, step *s, constant_layout layout);

epilogue_arguments linear_epilogue(const dispatch *d, const qrt_node *node);

/* The rows of x; from a capacity, a bound on them. */
size_t linear_rows(const dispatch *d, const qrt_node *node);

#endif
