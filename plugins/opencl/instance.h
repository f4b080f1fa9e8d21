/* An instance: a program with its own command queue and memory. Transfers and runs are only
 * enqueued, in order, so a request waits for the device once. For one thread at a time. */
#ifndef QRT_OPENCL_INSTANCE_H
#define QRT_OPENCL_INSTANCE_H

#include "program.h"

typedef struct instance instance;

/* These implement plugin.h. Call bind and release inside the exit gate (driver/gate.h), and release
 * only with no work pending. The others enter the gate themselves, and instance_wait leaves it. */
qrt_status instance_bind(const program *p, const int64_t *capacity, instance **bound,
                         qrt_error *error);
void instance_release(instance *in);
qrt_status instance_run(instance *in, const qrt_run *run, qrt_error *error);
qrt_status instance_upload(instance *in, qrt_memory to, const void *from, size_t bytes,
                           qrt_error *error);
qrt_status instance_download(instance *in, void *to, qrt_memory from, size_t bytes,
                             qrt_error *error);
qrt_status instance_wait(instance *in, qrt_error *error);

#endif
