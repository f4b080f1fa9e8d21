/* The plugin's own kernels: building one within a device's limits, and enqueueing it. */
#ifndef QRT_OPENCL_KERNEL_H
#define QRT_OPENCL_KERNEL_H

#include "driver/binary.h"
#include "kernels/arguments.h"

typedef enum kernel_id {
    KERNEL_ATTENTION,
    KERNEL_ATTENTION_ROW,
    KERNEL_DOT_PROBE,
    KERNEL_ELEMENTWISE,
    KERNEL_EMBEDDING,
    KERNEL_EPILOGUE,
    KERNEL_GATHER,
    KERNEL_GEMM_FP32,
    KERNEL_GEMM_INT8,
    KERNEL_GEMV_FP32,
    KERNEL_GEMV_INT8,
    KERNEL_LAYER_NORM,
    KERNEL_QUANTIZE,
    KERNEL_REDUCE,
    KERNEL_SLIDE,
    KERNEL_SOFTMAX,
    KERNEL_TOP_TOKENS,
    KERNEL_COUNT
} kernel_id;

/* The INT8 dot-product instructions, best first. */
typedef enum dot_kind { DOT_KHR, DOT_DP4A, DOT_PLAIN } dot_kind;

/* Immutable, so threads may share it. Its work-group size does not depend on any tensor's shape. */
typedef struct built_kernel {
    kernel_id id;
    cl_program program; /* NULL if not built */
    size_t group_size;
    size_t bands; /* see arguments.h */
} built_kernel;

bool kernel_uses_dot(kernel_id id);

/* Returns the source and options of kernel_build's first attempt, with the largest work-group. */
build_spec kernel_spec(const hardware *h, kernel_id id, dot_kind dot);

/* Builds a kernel with the largest work-group, up to the preferred size, that the compiled kernel's
 * limits allow. Kernels with no dot product ignore `dot`. */
qrt_status kernel_build(const hardware *h, kernel_id id, dot_kind dot, built_kernel *built,
                        qrt_error *error);
void kernel_release(built_kernel *built);

/* Creates a cl_kernel. It stores its arguments, so only one thread may use it at a time. */
qrt_status kernel_handle(const built_kernel *built, cl_kernel *handle, qrt_error *error);

typedef struct kernel_launch {
    size_t groups;
    const void *arguments;   /* the kernel's struct in arguments.h */
    const location *tensors; /* as many as the kernel takes */
} kernel_launch;

/* `event` may be NULL. */
qrt_status kernel_enqueue(const built_kernel *built, cl_kernel handle, cl_command_queue queue,
                          const kernel_launch *launch, cl_event *event, qrt_error *error);

/* Runs the kernel once on a temporary queue, and waits for it. */
qrt_status kernel_run_alone(const hardware *h, const built_kernel *built,
                            const kernel_launch *launch, qrt_error *error);

#endif
