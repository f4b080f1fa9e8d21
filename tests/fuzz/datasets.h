/* The second half of the targets that read data. */
#ifndef QRT_TESTS_FUZZ_DATASETS_H
#define QRT_TESTS_FUZZ_DATASETS_H

#include "tasks/data/dataset.h"
#include "tests/fuzz/harness.h"

/* Reads the file, if there is one, and looks at all of every sample. */
void exercise_dataset(arena *a, const char *path, data_options options, qrt_error *error);

#endif
