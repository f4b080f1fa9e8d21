/* NumPy's .npy format: a preamble, a header that is a Python dict, and the elements. */
#ifndef QRT_FORMATS_NUMPY_NPY_H
#define QRT_FORMATS_NUMPY_NPY_H

#include "core/base/file.h"
#include "core/base/tensor.h"

/* Reads a whole file, which is aligned to 16 bytes, and may change it. The result's data is aligned
 * and lies in `file` or in `a`. */
qrt_status npy_parse(arena *a, uint8_t *file, size_t size, tensor *result, qrt_error *error);

/* What comes before the elements of `t`, which is not BF16. */
bytes npy_header(arena *a, const tensor *t);

#endif
