/* An open device: the kernels and the weights that its programs share. Thread-safe. */
#ifndef QRT_OPENCL_DEVICE_H
#define QRT_OPENCL_DEVICE_H

#include "driver/kernel.h"
#include "weights.h"

#include <pthread.h>

typedef enum constant_layout { LAYOUT_AS_IS, LAYOUT_PANELS, LAYOUT_UNTRANSPOSED } constant_layout;

/* LAYOUT_AS_IS uses only the matrix's `elements`. */
typedef struct constant_source {
    weight_matrix matrix;
    size_t bytes;
    constant_layout layout;
    bool in_graph; /* the graph owns the elements, so they outlive the constant */
} constant_source;

typedef struct constant {
    cl_mem buffer;
    constant_source source;
    size_t users;
    struct constant *next;
} constant;

typedef struct device {
    hardware *hardware;
    pthread_mutex_t build_lock; /* guards the next four fields, each of which is set once */
    built_kernel kernels[KERNEL_COUNT];
    dot_kind dot;
    bool dot_chosen;
    bool blas_ready[2]; /* for single products, and for batched ones */
    pthread_mutex_t constants_lock;
    constant *shared_constants;
} device;

qrt_status device_open(size_t index, qrt_device_info *info, device **opened, qrt_error *error);
void device_close(device *d);

/* Builds a kernel if it is not yet built. Afterwards any thread may read d->kernels[id] without the
 * lock, and also d->dot if the kernel is an INT8 GEMM or GEMV. */
qrt_status device_require_kernel(device *d, kernel_id id, qrt_error *error);
qrt_status device_require_blas(device *d, bool batched, qrt_error *error);

/* Uploads a constant. A large constant of the graph that is already on the device is shared. */
qrt_status constant_acquire(device *d, const constant_source *source, constant **acquired,
                            qrt_error *error);
void constant_release(device *d, constant *c); /* accepts NULL */

#endif
