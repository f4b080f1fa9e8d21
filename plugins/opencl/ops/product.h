/* What Linear and Conv have in common: their inputs, their epilogue, and our kernels for them. */
#ifndef QRT_OPENCL_PRODUCT_H
#define QRT_OPENCL_PRODUCT_H

#include "ops/ops.h"
#include "ops/quantized.h"

enum { PRODUCT_X, PRODUCT_WEIGHT, PRODUCT_BIAS, PRODUCT_RESIDUAL };
enum { WEIGHT_SCALES = PRE_SCALE + 1, WEIGHT_ZERO_POINTS };

/* The kernel for many rows, and that for few. */
enum { GEMM = 1, GEMV = 2 };

/* Fills in all of `shape` but its extents and orientation. */
weight_matrix product_weights(const qrt_node *node, weight_matrix shape);

/* Checks all but an annotation on the residual. */
const char *product_claim(const qrt_node *node, const weight_matrix *w);

/* The rest needs the step to have its `weights`. */
qrt_status product_upload_weights(preparation *p, step *s, constant_layout layout);

/* Derives WEIGHT_SCALES, if the weights have any, and names the step's precision. */
qrt_status product_prepare_scales(preparation *p, step *s);

/* For one of the kernels, or both. */
qrt_status product_prepare(preparation *p, step *s, unsigned kernels);

qrt_status product_measure(const dispatch *d, const step *s, step_needs *needs);

/* A Linear's, which is also what a Conv and a pool start from. */
epilogue_arguments epilogue_of(const dispatch *d, const qrt_node *node);

/* `a` needs only its result and its window. */
qrt_status product_enqueue(dispatch *d, const step *s, unsigned kernel, product_arguments a);

#endif
