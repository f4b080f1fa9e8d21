/* A resident is a tensor that outlasts a run: one graph's output that another graph reads, or a
 * cache that is written in place. It lives in the memory where it is used. If two memories use it,
 * it is copied once after each write. Not thread-safe. */
#ifndef QRT_RUNTIME_EXECUTE_RESIDENT_H
#define QRT_RUNTIME_EXECUTE_RESIDENT_H

#include "core/runtime/devices/registry.h"

typedef struct resident_copy {
    void *handle;
    size_t capacity; /* in bytes; it only grows */
    bool current;
} resident_copy;

/* A zeroed resident has no memory and no content. */
typedef struct resident {
    resident_copy on_host, on_device;
    size_t size;          /* the bytes that were last asked for */
    const device *device; /* whose memory `on_device` is in */
    void *instance;       /* the instance that last used `on_device`, and can download it */
} resident;

/* Discards the content and keeps the memory. */
void resident_forget(resident *r);

/* Brings the resident's `size` bytes up to date in the memory of `d`, or the host's if `d` is NULL,
 * and gives their handle. `instance` is the instance of `d` that will use them. A resident with no
 * content is uninitialised. One that only a single memory uses may be asked for more bytes than
 * before, and keeps its content. Allocates only to grow, and never unwinds. */
qrt_status resident_reach(resident *r, const device *d, void *instance, size_t size, void **handle,
                          qrt_error *error);

/* Discards the content and frees the memory. */
void resident_release(resident *r);

#endif
