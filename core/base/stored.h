/* Weights that stay in their file until something needs them.
 *
 * A file that is mapped into memory changes when someone writes to it, and raises SIGBUS when it is
 * truncated. So weights are only ever copied out of their file, and each copy checks that the file
 * is as it was when it was opened. If it is not, the copy fails with QRT_IO.
 *
 * A *stored* tensor is a large matrix of floats or bytes that has not been copied. Its `data` only
 * identifies it: compare that pointer and add offsets to it, but read the elements through the
 * functions here. They also accept any other memory, which they use in place. Vectors, small
 * tensors and wider integers are never stored. AddressSanitizer builds fault on a direct read. */
#ifndef QRT_BASE_STORED_H
#define QRT_BASE_STORED_H

#include "core/base/file.h"
#include "core/base/tensor.h"

/* A smaller tensor is never stored. */
enum { LEAST_STORED_BYTES = 64 << 10 };

/* ---- For readers of models ---- */

typedef struct stored_file stored_file;

/* The file, and all that is read from it, belong to `a`. Refuses a Git LFS pointer.
 * After a failure, the file is empty. */
qrt_status stored_file_open(arena *a, const char *path, stored_file **result, qrt_error *error);

/* A file whose content is in memory already, and lasts as long as `a`. */
stored_file *stored_file_of(arena *a, bytes content);

/* The whole file, as a stored range. */
bytes stored_file_content(const stored_file *file);

/* Sets the data of `t`, whose type and shape are set, to the bytes at `offset`, which the file must
 * have. The data may be unaligned. Unwinds on failure. */
void stored_file_tensor(stored_file *file, size_t offset, tensor *t);

/* ---- Reading. These three unwind on failure, as an arena does (memory.h). ---- */

void stored_copy(void *into, const void *data, size_t size);

/* Returns `data` itself or, if it is stored, an aligned copy in `a`. */
const void *stored_borrow(arena *a, const void *data, size_t size);

/* Likewise for all of a tensor's data, but the copy lasts as long as the file, and is made only
 * once. Thread-safe. */
const void *stored_keep(const void *data, size_t size);

/* ---- Reading on any thread. These never unwind, except as noted. ---- */

bool is_stored(const void *data);
bool can_be_stored(const tensor *t); /* judges by its type and shape */

/* If `*data` is stored, copies it into `buffer` and points `*data` there. */
qrt_status stored_read(const void **data, size_t size, void *buffer, qrt_error *error);

/* The copy that stored_keep returns, whose pages are read one by one as they are asked for. */
typedef struct kept_copy kept_copy;

/* Returns NULL if `data` is not stored. Reads nothing. Unwinds if memory runs out. */
kept_copy *kept_copy_of(const void *data, size_t size);

const void *kept_copy_data(const kept_copy *copy);

/* Makes a range of the copy valid. This is quick if it is valid already. */
qrt_status kept_copy_fill(kept_copy *copy, size_t offset, size_t size, qrt_error *error);

/* Frees the pages that kept_copy_fill has read of a tensor, unless stored_keep has given it out.
 * Call it only while nothing runs on the tensor. Unwinds if memory runs out. */
void stored_forget_pages(const void *data, size_t size);

#endif
