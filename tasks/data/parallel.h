/* A second file, whose line i belongs to sample i: references, or translations to score. */
#ifndef QRT_TASKS_PARALLEL_H
#define QRT_TASKS_PARALLEL_H

#include "core/base/span.h"
#include "tasks/data/dataset.h"

/* A line of the file for each sample of `data`, as the offset in `*text` of a string. An empty line
 * counts, unless it comes after the last sample's; any other line too many or too few is an error.
 */
qrt_status parallel_lines_read(arena *a, const char *path, const dataset *data, const char **text,
                               const uint32_t **offsets, qrt_error *error);

/* Gives `data`, which is text that was read whole, the labels in `path`. */
qrt_status parallel_labels_read(arena *a, const char *path, dataset *data, qrt_error *error);

#endif
