/* Turns source into a program for one device, by way of the host's cache. */
#ifndef QRT_OPENCL_BINARY_H
#define QRT_OPENCL_BINARY_H

#include "driver/hardware.h"

enum { SOURCE_PARTS = 7 };

typedef struct recipe {
    const char *name;                /* for messages */
    const char *parts[SOURCE_PARTS]; /* joined in order; the unused are "" */
    char options[NAME_BYTES];
} recipe;

/* Text for host->free that determines what `r` builds to on this device, or NULL without memory.
 * `purpose` tells apart the cache entries of one recipe. */
char *recipe_key(const hardware *h, const recipe *r, const char *purpose);

/* Builds from source only if the cache has no binary that the driver accepts, and logs which it
 * did. Source that does not compile is QRT_UNSUPPORTED. */
qrt_status recipe_build(const hardware *h, const recipe *r, cl_program *program, qrt_error *error);

#endif
