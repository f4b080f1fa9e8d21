/* NumPy's .npz archives of named arrays. Each array is a .npy file: a preamble, a header that is a
 * Python dict, and the elements. */
#ifndef QRT_FORMATS_NUMPY_NPZ_H
#define QRT_FORMATS_NUMPY_NPZ_H

#include "core/base/file.h"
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

/* Parses a whole .npy file, which must be 16-byte aligned and may be modified in place. The
 * result's data is aligned, and lies in `file` or in `a`. */
qrt_status npy_parse(arena *a, uint8_t *file, size_t size, tensor *result, qrt_error *error);

/* The preamble and header that precede the elements of `t`. `t` must not be BF16. */
bytes npy_header(arena *a, const tensor *t);

#endif
