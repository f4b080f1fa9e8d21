/* Device memory for blocks with known lifetimes, in as few buffers as the device allows. */
#ifndef QRT_OPENCL_STORAGE_H
#define QRT_OPENCL_STORAGE_H

#include "driver/hardware.h"

typedef struct storage {
    cl_mem *buffers;
    size_t count;
} storage;

/* Allocates the buffers and fills in each block's place, aligned for any vector. `s` must start
 * zeroed, and must be released even after a failure. */
qrt_status storage_create(storage *s, const hardware *h, qrt_block *blocks, size_t count,
                          qrt_memory *places, qrt_error *error);
void storage_release(storage *s);

#endif
