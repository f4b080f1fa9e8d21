/* A compiled partition: a step for each node, with its kernels built and its constants on the
 * device. Immutable, so threads may share it. */
#ifndef QRT_OPENCL_PROGRAM_H
#define QRT_OPENCL_PROGRAM_H

#include "ops/step.h"

typedef struct program {
    device *device;
    const qrt_partition *partition;
    step *steps;
    bool kernels[KERNEL_COUNT];
    bool reports_faults;
} program;

qrt_status program_compile(device *d, const qrt_partition *partition, program **compiled,
                           qrt_error *error);
void program_release(program *p);

#endif
