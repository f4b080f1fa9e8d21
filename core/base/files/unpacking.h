/* Decompresses bzip2, xz and Zstandard data, which are told apart by their first bytes. */
#ifndef QRT_BASE_FILES_UNPACKING_H
#define QRT_BASE_FILES_UNPACKING_H

#include "core/base/file.h"

typedef struct unpacker unpacker;

/* NULL if `packed` is in none of these formats. Borrows `path` and `packed`. */
unpacker *unpacker_open(arena *a, const char *path, bytes packed);

/* Fills `out`. `*size` is less than `room` only at the end of the data. */
qrt_status unpacker_read(unpacker *u, uint8_t *out, size_t room, size_t *size, qrt_error *error);

#endif
