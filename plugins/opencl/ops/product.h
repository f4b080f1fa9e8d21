/* The matrix product that Linear and Conv share: inputs, epilogue, GEMM and GEMV. */
#ifndef QRT_OPENCL_PRODUCT_H
#define QRT_OPENCL_PRODUCT_H

#include "ops/ops.h"
#include "ops/quantized.h"

enum { PRODUCT_X, PRODUCT_WEIGHT, PRODUCT_BIAS, PRODUCT_RESIDUAL };
enum { WEIGHT_SCALES = PRE_SCALE + 1, WEIGHT_ZERO_POINTS };

/* Flags for the kernels: GEMM suits many rows, and GEMV few. */
enum { GEMM = 1, GEMV = 2 };

/* Completes `shape`, in which the caller has set the extents and `transposed`. */
weight_matrix product_weights(const qrt_node *node, weight_matrix shape);

/* Returns NULL or why the node is declined. The caller checks the residual's quantization. */
const char *product_claim(const qrt_node *node, const weight_matrix *w);

/* The functions below need s->weights to be set. */
qrt_status product_upload_weights(preparation *p, step *s, constant_layout layout);

/* If the weights are quantized, uploads WEIGHT_SCALES and sets the step's precision. */
qrt_status product_prepare_scales(preparation *p, step *s);

/* `kernels` is GEMM, GEMV or both. */
qrt_status product_prepare(preparation *p, step *s, unsigned kernels);

qrt_status product_measure(const dispatch *d, const step *s, step_needs *needs);

/* Returns a Linear's epilogue, which Conv and the pools use as their starting point. */
epilogue_arguments epilogue_of(const dispatch *d, const qrt_node *node);

/* The caller sets only a.result and a.window. */
qrt_status product_enqueue(dispatch *d, const step *s, unsigned kernel, product_arguments a);

#endif
