/* Device memory for blocks with known lifetimes, in as few buffers as the device allows. */
#ifndef QRT_OPENCL_STORAGE_H
#define QRT_OPENCL_STORAGE_H

#include "driver/hardware.h"

typedef struct storage {
    cl_mem *buffers;
    size_t count;
} storage;

/* Gives each block its place, aligned for any vector. `s` starts as zeros, and needs releasing
 * after a failure too. */
qrt_status storage_create(storage *s, const hardware *h, qrt_block *blocks, size_t count,
                          qrt_memory *places, qrt_error *error);
void storage_release(storage *s);

#endif
