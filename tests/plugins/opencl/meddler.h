/* Stands between the plugin and the real OpenCL library, in a test program that exports it.
 *
 * It lists two devices: a CPU that can only be described, then the real one, as a GPU with a small
 * largest buffer that advertises cl_khr_integer_dot_product. For one thread. */
#ifndef QRT_TESTS_OPENCL_MEDDLER_H
#define QRT_TESTS_OPENCL_MEDDLER_H

#include <stdbool.h>
#include <stddef.h>

enum { MEDDLED_LARGEST_BUFFER = 1 << 18 };

/* Zero passes everything through. */
typedef struct meddling {
    const char *prelude;       /* goes before every program's source */
    size_t kernel_group_limit; /* what each kernel gives as its own */
    bool garbles_binaries;
    void (*during_build)(void); /* called before clBuildProgram returns */
    size_t
        failing_call; /* counts down over the calls that create or enqueue; at 1 that one fails */
} meddling;

typedef struct observations {
    long live_objects; /* buffers, queues, kernels and programs */
    size_t buffers_made, source_builds, waits;
    size_t largest_buffer, largest_group;
} observations;

extern meddling meddle;
extern observations observed;

#endif
