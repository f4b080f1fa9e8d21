/* Named arrays as data: an .npz file, a folder of them, or sets that an application hands over.
 *
 * Each set fills a model's inputs once. How many samples that is depends on the model, so task_open
 * settles it (see tasks/batching/feeds.h). Until then a set counts as the rows of its labels or
 * first array.
 */
#ifndef QRT_TASKS_ARRAYS_H
#define QRT_TASKS_ARRAYS_H

#include "core/base/folder.h"
#include "tasks/data/dataset.h"

typedef struct array_set {
    const char *path;           /* its file, or "samples[3]" */
    const named_tensor *arrays; /* NULL for a file that is read each time it is needed */
    size_t array_count;
    const tensor *labels;  /* for data that was read as `labelled` */
    size_t first, samples; /* the index of its first sample in the dataset, and their number */
} array_set;

struct array_data {
    array_set *sets;
    size_t set_count;
    const char *label_name; /* of the array that holds the labels, or NULL */
    size_t limit;           /* on the samples, or 0 */
    bool is_one_file;
    bool divided; /* a model has settled the samples */
};

/* These two set the `arrays` and the `count` of `data`, whose `path` is set. */

qrt_status array_file_read(arena *a, const data_options *options, dataset *data, qrt_error *error);

/* Takes `paths` in the order of their names, with 9.npz before 10.npz. Keeps none of their arrays
 * but the labels. */
qrt_status array_files_read(arena *a, entry_names paths, const data_options *options, dataset *data,
                            qrt_error *error);

/* Of `count` sets, at least one, which are in memory and are borrowed. `limit` may be 0. */
dataset *dataset_of_arrays(arena *a, const char *name, array_set *sets, size_t count, size_t limit);

/* Numbers the samples after the sets' `samples` have changed. */
void arrays_count_samples(dataset *data);

/* A copy of `set` that has its arrays; if they had to be read, they belong to `a`. */
qrt_status array_set_load(arena *a, const array_set *set, array_set *loaded, qrt_error *error);

/* The set that holds a sample; `origin` is as dataset_origin gives it. */
const array_set *array_set_of(const array_data *arrays, size_t origin);

const char *array_label(arena *a, const array_data *arrays, size_t origin);
const char *array_place(arena *a, const array_data *arrays, size_t origin);

#endif
