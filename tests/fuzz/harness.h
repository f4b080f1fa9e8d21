/* What the fuzz targets share.
 *
 * An input is a folder's worth of files. Each begins with a line of FILE_MARK and its name, and
 * what comes before the first such line is the target's `first_file`. So a plain file of that
 * format is an input too. */
#ifndef QRT_TESTS_FUZZ_HARNESS_H
#define QRT_TESTS_FUZZ_HARNESS_H

#include "core/base/file.h"

#define FILE_MARK "\n#=#=# "

enum { MAX_FILES = 12, MAX_NAME = 48 };

typedef struct fuzz_file {
    char name[MAX_NAME];
    bytes content;
} fuzz_file;

/* Returns how many there are. The contents point into `input`. */
size_t split_files(bytes input, fuzz_file files[MAX_FILES]);

/* Each target defines these two. `fuzz_folder` may refuse the files, but must then say why. */
extern const char first_file[];
qrt_status fuzz_folder(arena *a, const char *folder, qrt_error *error);

/* A number below `bound` that follows from the input, for a choice that no file makes. */
size_t choice_below(size_t bound);

/* For a call whose failure does not end the target's work. Returns whether it succeeded. */
bool succeeded(qrt_status status, qrt_error *error);

/* Reports a finding unless `promise` holds. */
void require(bool promise, const char *what);

void require_readable(const void *data, size_t size);
void require_utf8(const char *text, size_t size);

#endif
