/* The host's services, errors, and arithmetic that every part of the plugin uses. */
#ifndef QRT_OPENCL_SUPPORT_H
#define QRT_OPENCL_SUPPORT_H

#include "qrt/plugin.h"

#include <CL/cl.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const qrt_status tried = (call);                                                           \
        if (tried != QRT_OK)                                                                       \
            return tried;                                                                          \
    } while (0)

/* Writes the message, and evaluates to `status`. */
#define FAIL(error, status, ...) (describe_error(error, __VA_ARGS__), (status))

/* Set by qrt_plugin_entry. */
extern const qrt_host *host;

PRINTF_LIKE(2) void describe_error(qrt_error *error, const char *format, ...);
PRINTF_LIKE(1) void log_info(const char *format, ...);

/* Converts an OpenCL result to a status, with the message "cannot ACTION: cause". An `action` is a
 * phrase such as "create a queue". */
qrt_status check_cl(cl_int result, const char *action, qrt_error *error);

static inline qrt_status out_of_memory(qrt_error *error)
{
    return FAIL(error, QRT_NO_MEMORY, "out of memory");
}

/* Returns zeroed memory to free with host->free, or NULL. */
void *allocate_zeroed(size_t count, size_t element_bytes);

static inline size_t divide_up(size_t count, size_t divisor)
{
    return (count + divisor - 1) / divisor;
}

static inline size_t round_up(size_t count, size_t multiple)
{
    return divide_up(count, multiple) * multiple;
}

static inline size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

#endif
