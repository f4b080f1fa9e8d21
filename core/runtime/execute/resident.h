/* A tensor that outlasts a run: what one graph leaves for another, or a cache that is written in
 * place. It lives where it is used. Only when two memories both use it is it copied, once for each
 * time that it is written. For one thread at a time. */
#ifndef QRT_RUNTIME_EXECUTE_RESIDENT_H
#define QRT_RUNTIME_EXECUTE_RESIDENT_H

#include "core/runtime/devices/registry.h"

typedef struct resident_copy {
    void *handle;
    size_t capacity; /* in bytes; it only grows */
    bool current;
} resident_copy;

/* Zero is one with no memory and no content. */
typedef struct resident {
    resident_copy on_host, on_device;
    const device *device; /* whose memory `on_device` is in */
    void *instance;       /* the one that made that copy current, and can read it back */
} resident;

/* Gives up the content and keeps the memory. */
void resident_forget(resident *r);

/* Makes `size` bytes current in the memory of `d`, which is NULL for the host's, and gives their
 * handle. `instance` is the one of `d` that is about to use them. With no content, they are
 * uninitialised. Allocates only to grow, and never unwinds. */
qrt_status resident_reach(resident *r, const device *d, void *instance, size_t size, void **handle,
                          qrt_error *error);

/* Gives up the memory too. */
void resident_release(resident *r);

#endif
