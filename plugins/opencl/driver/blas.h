/* FP32 products through CLBlast, which is loaded on first need. Thread-safe. */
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

/* Loads the library. NULL, or a static string that says why it is of no use, which is also logged
 * once. The other calls need this one to have succeeded. */
const char *blas_load(void);

/* Makes CLBlast build its program for single or for batched products, which takes seconds. */
qrt_status blas_prepare(const hardware *h, bool batched, qrt_error *error);

/* The workspace that serves single products of up to this many rows, with b at the start of its
 * buffer, wherever `a` and `y` lie. */
qrt_status blas_workspace(cl_command_queue queue, const blas_product *largest, size_t *bytes,
                          qrt_error *error);

/* With no `workspace`, CLBlast allocates its own. `event`, which may be NULL, is the last kernel's.
 */
qrt_status blas_multiply(cl_command_queue queue, const blas_product *p, cl_mem workspace,
                         cl_event *event, qrt_error *error);

#endif
