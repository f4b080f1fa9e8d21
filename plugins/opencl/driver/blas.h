/* FP32 GEMM through CLBlast, which is loaded on first use. Thread-safe. */
#ifndef QRT_OPENCL_BLAS_H
#define QRT_OPENCL_BLAS_H

#include "driver/hardware.h"

/* y [rows, columns] = a [rows, depth] b [depth, columns], all dense and row-major, and no extent
 * zero. With a `batch` above 1, that many products, whose operands lie a stride apart. */
typedef struct blas_product {
    size_t rows, depth, columns;
    location a, b, y;
    size_t batch, a_stride, b_stride;
} blas_product;

/* Loads CLBlast. Returns NULL on success, or a static string that says why CLBlast is unusable,
 * which is also logged once. It must succeed before any other function here is called. */
const char *blas_load(void);

/* Makes CLBlast build its program for single or for batched products, which takes seconds. */
qrt_status blas_prepare(const hardware *h, bool batched, qrt_error *error);

/* Computes the workspace size for unbatched products of up to `largest->rows` rows, with `b` at the
 * start of its buffer and `a` and `y` at any offset. */
qrt_status blas_workspace(cl_command_queue queue, const blas_product *largest, size_t *bytes,
                          qrt_error *error);

/* CLBlast allocates a workspace if given none. The optional `event` is that of its last kernel. */
qrt_status blas_multiply(cl_command_queue queue, const blas_product *p, cl_mem workspace,
                         cl_event *event, qrt_error *error);

#endif
