/* Large inputs that are cheap to make. */
#ifndef QRT_TESTS_SIZES_H
#define QRT_TESTS_SIZES_H

#include "tests/support/test.h"

#define TEXT(text) ((bytes){(const uint8_t *)(text), strlen(text)})

/* The result is followed by a NUL. */
bytes repeated(bytes part, size_t count);

/* As test_write, but `start` is followed by a hole, up to `size`. */
const char *sparse_file(const char *name, bytes start, size_t size);

#endif
