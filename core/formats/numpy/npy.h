/* NumPy's .npy format: a preamble, a header that is a Python dict, and the elements. */
#ifndef QRT_FORMATS_NUMPY_NPY_H
#define QRT_FORMATS_NUMPY_NPY_H

#include "core/base/file.h"
#include "core/base/tensor.h"

/* Parses a whole file, which must be 16-byte aligned and may be modified in place. The result's
 * data is aligned, and lies in `file` or in `a`. */
qrt_status npy_parse(arena *a, uint8_t *file, size_t size, tensor *result, qrt_error *error);

/* The preamble and header that precede the elements of `t`. `t` must not be BF16. */
bytes npy_header(arena *a, const tensor *t);

#endif
