/* The OpenCL devices of this machine, and their memory. Thread-safe.
 *
 * Devices are listed once, and they and their contexts last as long as the process. CLBlast caches
 * its programs per context, so each new context would be kept alive and would need a rebuild. */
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
    size_t vector_width; /* the columns that one work-item computes */
    bool shares_memory;  /* with the host */
    bool exact_division; /* can round division and square roots correctly */
    bool opencl_3;
    bool offers_khr_dot, offers_ptx;
} hardware;

/* A buffer and an offset in elements. All zero for an absent tensor. */
typedef struct location {
    cl_mem buffer;
    size_t offset;
} location;

/* Finds device `index`. The order is discrete GPUs, integrated GPUs, accelerators, then CPUs. */
qrt_status hardware_find(size_t index, hardware **found, qrt_error *error);

/* Creates the context if it does not exist. Call it before the functions below. */
qrt_status hardware_connect(hardware *h, qrt_error *error);

/* Creates a read-only copy of `content`, or an uninitialised buffer if NULL. `bytes` may be 0. */
qrt_status buffer_create(const hardware *h, const void *content, size_t bytes, cl_mem *buffer,
                         qrt_error *error);

/* Creates an in-order queue with profiling enabled. */
qrt_status queue_create(const hardware *h, cl_command_queue *queue, qrt_error *error);

/* Both accept NULL. queue_release first waits for the queue's commands. */
void buffer_release(cl_mem buffer);
void queue_release(cl_command_queue queue);

#endif
