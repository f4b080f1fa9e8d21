/* NumPy's .npz archives of named arrays. */
#ifndef QRT_FORMATS_NUMPY_NPZ_H
#define QRT_FORMATS_NUMPY_NPZ_H

#include "core/base/memory.h"
#include "core/base/tensor.h"

/* Limits on reading: the decompressed size of all arrays together, and their number. */
#define NPZ_MAX_BYTES ((uint64_t)16 << 30)
#define NPZ_MAX_ARRAYS 65536

/* The arrays in the file's order, named without ".npy": aligned, row-major and in the host's byte
 * order, however they were saved. They belong to `a`. */
qrt_status npz_read(arena *a, const char *path, named_tensor **arrays, size_t *count,
                    qrt_error *error);

/* Writes the file whole or not at all, uncompressed. BF16, which NumPy lacks, becomes float32. */
qrt_status npz_write(const char *path, const named_tensor *arrays, size_t count, qrt_error *error);

#endif
