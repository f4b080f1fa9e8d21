/* Errors and memory. */
#ifndef QRT_CPU_SUPPORT_H
#define QRT_CPU_SUPPORT_H

#include "qrt/plugin.h"

/* Writes the message and returns the status. */
qrt_status fail(qrt_error *error, qrt_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The host's `alloc`, on huge pages where the system grants them: they are several times quicker
 * to touch for the first time, and they spread evenly over the caches. */
void *allocate_large(const qrt_host *host, size_t bytes);

#endif
