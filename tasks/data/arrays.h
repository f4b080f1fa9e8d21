/* Named arrays as data: an .npz file, a folder of them, or sets that an application provides.
 *
 * Each set fills a model's inputs once. How many samples that is depends on the model (see
 * tasks/batching/feeds.h). Until then, the count is the rows of the labels or first array. */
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
    bool divided; /* the sets' sample counts have been set for a model */
};

/* These two set `data->arrays` and `data->count`. The caller has set `data->path`. */

qrt_status array_file_read(arena *a, const data_options *options, dataset *data, qrt_error *error);

/* Sorts `paths` by name, with 9.npz before 10.npz. Keeps only the label arrays in memory; the
 * others are read again when needed. */
qrt_status array_files_read(arena *a, entry_names paths, const data_options *options, dataset *data,
                            qrt_error *error);

/* A dataset that borrows `count` in-memory sets, at least one. A `limit` of 0 means no limit. */
dataset *dataset_of_arrays(arena *a, const char *name, array_set *sets, size_t count, size_t limit);

/* Renumbers the samples, after the sets' `samples` have changed. */
void arrays_count_samples(dataset *data);

/* Copies `set` with its arrays loaded. Arrays that had to be read from a file belong to `a`. */
qrt_status array_set_load(arena *a, const array_set *set, array_set *loaded, qrt_error *error);

/* The set that holds a sample. `origin` is the sample's index as dataset_origin gives it. */
const array_set *array_set_of(const array_data *arrays, size_t origin);

const char *array_label(arena *a, const array_data *arrays, size_t origin);
const char *array_place(arena *a, const array_data *arrays, size_t origin);

#endif
