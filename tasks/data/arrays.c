#include "tasks/data/arrays.h"

#include "core/formats/numpy/npz.h"
#include "tasks/data/columns.h"

#include <stdio.h>
#include <stdlib.h>

/* ---- Reading ---- */

qrt_status array_set_load(arena *a, const array_set *set, array_set *loaded, qrt_error *error)
{
    *loaded = *set;
    if (set->arrays)
        return QRT_OK;
    named_tensor *arrays;
    TRY(npz_read(a, set->path, &arrays, &loaded->array_count, error));
    loaded->arrays = arrays;
    return QRT_OK;
}

/* Sets `*labels` to NULL if the set has no labels and none are required. */
static qrt_status find_labels(arena *a, const array_set *set, const data_options *options,
                              const named_tensor **labels, qrt_error *error)
{
    const char **names = ARENA_NEW(a, const char *, set->array_count);
    for (size_t i = 0; i < set->array_count; i++)
        names[i] = set->arrays[i].name;
    const data_options wanted = {
        .label_column = options->label_column, .labelled = true, .labels_only = true};
    size_t chosen[COLUMN_ROLES];
    const qrt_status status =
        columns_choose(a, (column_names){names, set->array_count}, &wanted, chosen, error);
    *labels = status == QRT_OK ? &set->arrays[chosen[COLUMN_LABEL]] : NULL;
    if (!*labels && (options->labelled || options->label_column))
        return FAIL_AT(error, status, "%s", set->path);
    if (*labels && options->labelled && tensor_count(&(*labels)->tensor) == 0)
        return FAIL(error, QRT_INVALID, "%s: \"%s\" holds no labels", set->path, (*labels)->name);
    return QRT_OK;
}

/* Finds the labels of `set`, and estimates its number of samples. */
static qrt_status survey(arena *a, arena *scratch, const data_options *options, array_data *arrays,
                         array_set *set, qrt_error *error)
{
    array_set loaded;
    const named_tensor *labels;
    TRY(array_set_load(scratch, set, &loaded, error));
    if (loaded.array_count == 0)
        return FAIL(error, QRT_INVALID, "%s: there are no arrays", set->path);
    TRY(find_labels(scratch, &loaded, options, &labels, error));
    const tensor *counted = labels && options->labelled ? &labels->tensor : &loaded.arrays->tensor;
    set->samples = counted->rank > 0 && counted->shape[0] > 0 ? (size_t)counted->shape[0] : 1;
    if (labels && !arrays->label_name)
        arrays->label_name = arena_printf(a, "%s", labels->name);
    if (labels && options->labelled) {
        tensor *kept = arena_copy(a, counted, sizeof *kept);
        kept->data = set->arrays ? kept->data : arena_copy(a, kept->data, tensor_bytes(kept));
        set->labels = kept;
    }
    return QRT_OK;
}

static qrt_status survey_all(arena *a, const data_options *options, dataset *data, qrt_error *error)
{
    array_data *arrays = data->arrays;
    if (options->labels)
        return FAIL(error, QRT_INVALID, "%s: an .npz holds its own labels; leave out {labels}",
                    data->path);
    for (size_t i = 0; i < (options->labelled ? arrays->set_count : 1); i++) {
        arena *scratch = arena_create(a);
        const qrt_status status = survey(a, scratch, options, arrays, &arrays->sets[i], error);
        arena_destroy(scratch);
        TRY(status);
    }
    arrays_count_samples(data);
    return QRT_OK;
}

static array_data *create_arrays(arena *a, array_set *sets, size_t count, size_t limit)
{
    array_data *arrays = ARENA_NEW(a, array_data, 1);
    *arrays = (array_data){
        .sets = sets, .set_count = limit && limit < count ? limit : count, .limit = limit};
    for (size_t i = 0; i < count; i++)
        sets[i].samples = 1;
    return arrays;
}

qrt_status array_file_read(arena *a, const data_options *options, dataset *data, qrt_error *error)
{
    array_set *set = ARENA_NEW(a, array_set, 1);
    TRY(array_set_load(a, &(array_set){.path = data->path}, set, error));
    data->arrays = create_arrays(a, set, 1, options->limit);
    data->arrays->is_one_file = true;
    return survey_all(a, options, data, error);
}

static int by_name(const void *left, const void *right)
{
    return strverscmp(((const array_set *)left)->path, ((const array_set *)right)->path);
}

qrt_status array_files_read(arena *a, entry_names paths, const data_options *options, dataset *data,
                            qrt_error *error)
{
    array_set *sets = ARENA_NEW(a, array_set, paths.count);
    for (size_t i = 0; i < paths.count; i++)
        sets[i].path = paths.items[i];
    qsort(sets, paths.count, sizeof *sets, by_name);
    data->arrays = create_arrays(a, sets, paths.count, options->limit);
    return survey_all(a, options, data, error);
}

dataset *dataset_of_arrays(arena *a, const char *name, array_set *sets, size_t count, size_t limit)
{
    dataset *data = ARENA_NEW(a, dataset, 1);
    *data = (dataset){.path = name, .arrays = create_arrays(a, sets, count, limit)};
    arrays_count_samples(data);
    return data;
}

/* ---- Samples ---- */

void arrays_count_samples(dataset *data)
{
    array_data *arrays = data->arrays;
    data->count = 0;
    for (size_t i = 0; i < arrays->set_count; i++) {
        arrays->sets[i].first = data->count;
        data->count += arrays->sets[i].samples;
    }
    if (arrays->limit && data->count > arrays->limit)
        data->count = arrays->limit;
}

const array_set *array_set_of(const array_data *arrays, size_t origin)
{
    const array_set *set = arrays->sets;
    for (size_t count = arrays->set_count; count > 1; count -= count / 2)
        if (set[count / 2].first <= origin)
            set += count / 2;
    return set;
}

const char *array_label(arena *a, const array_data *arrays, size_t origin)
{
    const array_set *set = array_set_of(arrays, origin);
    const tensor *labels = set->labels;
    const int64_t width = tensor_count(labels) / (int64_t)set->samples;
    const int64_t start = (int64_t)(origin - set->first) * width;
    char_list text = {0};
    for (int64_t i = 0; i < width; i++) {
        char number[32];
        double element = element_real(labels->data, labels->type, start + i);
        size_t size = (size_t)snprintf(number, sizeof number, "%s%.15g", i ? "," : "", element);
        LIST_RESERVE(a, text, text.count + size + 1);
        memcpy(text.items + text.count, number, size);
        text.count += size;
    }
    return width == 1 ? text.items : arena_printf(a, "[%s]", text.items);
}

const char *array_place(arena *a, const array_data *arrays, size_t origin)
{
    const array_set *set = array_set_of(arrays, origin);
    return set->samples > 1 ? arena_printf(a, "%s: sample %zu", set->path, origin - set->first)
                            : set->path;
}
