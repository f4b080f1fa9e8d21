/* A second file, whose line i belongs to sample i: references, or translations to score. */
#ifndef QRT_TASKS_PARALLEL_H
#define QRT_TASKS_PARALLEL_H

#include "core/base/span.h"
#include "tasks/data/dataset.h"

/* Reads one line for each sample of `data`, as offsets of strings in `*text`. Empty lines count,
 * except after the last sample's line. Any other difference in the number of lines is an error. */
qrt_status parallel_lines_read(arena *a, const char *path, const dataset *data, const char **text,
                               const uint32_t **offsets, qrt_error *error);

/* Reads the labels of `data` from `path`. `data` is text that was read without a limit. */
qrt_status parallel_labels_read(arena *a, const char *path, dataset *data, qrt_error *error);

#endif
