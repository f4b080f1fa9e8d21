/* The OpenCL devices of this machine, and their memory.
 *
 * They are listed once and last as long as the process, and so do their contexts: CLBlast keeps its
 * programs by context, and would pin every new one and build for it again. Thread-safe. */
#ifndef QRT_OPENCL_HARDWARE_H
#define QRT_OPENCL_HARDWARE_H

#include "support.h"

enum { NAME_BYTES = 256, FINGERPRINT_BYTES = 5 * NAME_BYTES };

typedef struct hardware {
    cl_platform_id platform;
    cl_device_id id;
    cl_context context; /* NULL until hardware_connect */
    qrt_device_kind kind;
    char name[2 * NAME_BYTES];
    char fingerprint[FINGERPRINT_BYTES];
    uint64_t memory_bytes;
    /* Below 2 GiB whatever the device allows, so that kernels can index with 32 bits. */
    size_t largest_buffer;
    size_t local_bytes;
    size_t largest_group;
    size_t vector_width; /* of the columns that one work-item computes */
    bool shares_memory;  /* with the host */
    bool exact_division; /* can round division and square roots correctly */
    bool opencl_3;
    bool offers_khr_dot, offers_ptx;
} hardware;

/* A place in a buffer, counted in elements. All zero for an absent tensor. */
typedef struct location {
    cl_mem buffer;
    size_t offset;
} location;

/* Discrete GPUs come first, then integrated ones, accelerators and CPUs. Builds nothing. */
qrt_status hardware_find(size_t index, hardware **found, qrt_error *error);

/* Makes the context, unless it exists. What follows needs it. */
qrt_status hardware_connect(hardware *h, qrt_error *error);

/* With `content`, a read-only copy of it; else uninitialised. `bytes` may be 0. */
qrt_status buffer_create(const hardware *h, const void *content, size_t bytes, cl_mem *buffer,
                         qrt_error *error);

/* In order, and able to time its commands. */
qrt_status queue_create(const hardware *h, cl_command_queue *queue, qrt_error *error);

/* These accept NULL. A queue is finished first. */
void buffer_release(cl_mem buffer);
void queue_release(cl_command_queue queue);

#endif
