/* Builds OpenCL C source into a cl_program for one device, caching the binary through the host. */
#ifndef QRT_OPENCL_BINARY_H
#define QRT_OPENCL_BINARY_H

#include "driver/hardware.h"

enum { SOURCE_PARTS = 7 };

typedef struct build_spec {
    const char *name;                /* for messages */
    const char *parts[SOURCE_PARTS]; /* concatenated in order; unused parts are "" */
    char options[NAME_BYTES];
} build_spec;

/* Returns the cache key for building `r` on this device (free it with host->free), or NULL if out
 * of memory. `purpose` distinguishes several cache entries for one build_spec. */
char *build_key(const hardware *h, const build_spec *r, const char *purpose);

/* Loads the cached binary if the driver accepts it, or else builds from source, and logs which.
 * Returns QRT_UNSUPPORTED if the source does not compile. */
qrt_status build_program(const hardware *h, const build_spec *r, cl_program *program,
                         qrt_error *error);

#endif
