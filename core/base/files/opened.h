/* A regular file that is open for reading, and whose reads fail once it has been written to. */
#ifndef QRT_BASE_FILES_OPENED_H
#define QRT_BASE_FILES_OPENED_H

#include "core/base/file.h"

#include <stdatomic.h>
#include <sys/stat.h>

typedef struct opened_file {
    const char *path;
    int descriptor;
    size_t size;
    struct stat info;           /* when it was opened */
    uint64_t samples;           /* a hash of some bytes from all over the file */
    _Atomic int64_t checked_at; /* the latest change of status that was found to be harmless */
} opened_file;

/* The file stays open for the arena's life. Refuses a Git LFS pointer. */
qrt_status opened_file_open(arena *a, const char *path, opened_file **opened, qrt_error *error);

/* Gives the bytes that the file had when it was opened, or fails with QRT_IO. Renaming or deleting
 * the file does no harm. Thread-safe, and never unwinds. */
qrt_status opened_file_read(opened_file *file, size_t offset, size_t size, void *into,
                            qrt_error *error);

#endif
