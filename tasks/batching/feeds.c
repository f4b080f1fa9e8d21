#include "tasks/batching/feeds.h"

#include "core/runtime/execute/inputs.h"
#include "tasks/roles.h"

#define USE_A_FOLDER "save each set of inputs as its own .npz file, and give their folder"

/* ---- Each input's array ---- */

/* The array with the input's name; else the only array besides labels, or the only one of its
 * role. */
static const named_tensor *find_array(const task *t, const task_input *input, const array_set *set,
                                      const char *label_name)
{
    const named_tensor *found = NULL, *by_role = NULL;
    size_t candidates = 0, of_role = 0;
    for (const named_tensor *array = set->arrays; array < set->arrays + set->array_count; array++) {
        if (strcmp(array->name, input->name) == 0)
            return array;
        if (label_name && strcmp(array->name, label_name) == 0)
            continue;
        found = array;
        candidates++;
        if (input->role != ROLE_NONE && role_of_name(array->name) == input->role) {
            by_role = array;
            of_role++;
        }
    }
    if (t->input_count == 1 && candidates == 1)
        return found;
    return of_role == 1 && role_input(t, input->role) == input ? by_role : NULL;
}

static qrt_status fail_missing(arena *a, const task_input *input, const array_set *set,
                               qrt_error *error)
{
    const char **names = ARENA_NEW(a, const char *, set->array_count);
    for (size_t i = 0; i < set->array_count; i++)
        names[i] = set->arrays[i].name;
    return FAIL(error, QRT_INVALID, "%s: no array for the input \"%s\" among [%s]", set->path,
                input->name, quoted_list(a, names, set->array_count));
}

/* Gives `array` the input's rank. NumPy often makes a vector of one out of a scalar. */
static qrt_status reshape_for(const task_input *input, const named_tensor *array, bool is_one_file,
                              tensor *result, qrt_error *error)
{
    const tensor *given = &array->tensor;
    *result = *given;
    if (given->rank == input->rank - 1 && (!is_one_file || given->rank == 0)) {
        *result = (tensor){given->type, input->rank, {1}, given->data};
        memcpy(result->shape + 1, given->shape, (size_t)given->rank * sizeof *given->shape);
    } else if (input->rank == 0 && given->rank == 1 && given->shape[0] == 1) {
        result->rank = 0;
    }
    if (result->rank == input->rank && (type_is_float(input->type) || !type_is_float(given->type)))
        return QRT_OK;
    return FAIL(error, QRT_INVALID, "\"%s\" is %s %s, but the input \"%s\" is %s with %d axes%s",
                array->name, type_name(given->type), shape_text(given->shape, given->rank).text,
                input->name, type_name(input->type), input->rank,
                is_one_file && result->rank == input->rank + 1
                    ? "; if its first axis counts sets of inputs, " USE_A_FOLDER
                    : "");
}

/* Whether the array has pixels from 0 to 255, for a model whose preprocessing changes them. */
static bool holds_raw_pixels(const task *t, const tensor *array)
{
    enum { FAR_BEYOND = 20 };
    if (!t->largest_pixel || array->type == QRT_U8)
        return t->largest_pixel != 0;
    const int64_t count = tensor_count(array);
    for (int64_t i = 0; i < count; i++)
        if (element_real(array->data, array->type, i) > FAR_BEYOND * t->largest_pixel)
            return true;
    return false;
}

qrt_status feed_inputs_load(arena *a, const task *t, const array_data *arrays, const array_set *set,
                            feed_inputs *inputs, qrt_error *error)
{
    array_set loaded;
    TRY(array_set_load(a, set, &loaded, error));
    *inputs = (feed_inputs){ARENA_NEW(a, tensor, t->input_count), .all_lacked_an_axis = true};
    for (size_t i = 0; i < t->input_count; i++) {
        const named_tensor *array = find_array(t, &t->inputs[i], &loaded, arrays->label_name);
        array = array ? array : t->inputs[i].fallback;
        if (!array)
            return fail_missing(a, &t->inputs[i], &loaded, error);
        if (holds_raw_pixels(t, &array->tensor))
            return FAIL(error, QRT_INVALID,
                        "%s: \"%s\" holds raw pixels, but the model takes normalized floats, "
                        "and arrays are not preprocessed; give a folder of images instead",
                        set->path, array->name);
        tensor *shaped = &inputs->tensors[i];
        const qrt_status status =
            reshape_for(&t->inputs[i], array, arrays->is_one_file, shaped, error);
        if (status != QRT_OK)
            return FAIL_AT(error, status, "%s", set->path);
        const size_t rows = shaped->rank > 0 ? (size_t)shaped->shape[0] : 0;
        inputs->rows = i == 0 || rows == inputs->rows ? rows : 0;
        inputs->all_lacked_an_axis &= shaped->rank > array->tensor.rank;
    }
    return QRT_OK;
}

/* ---- Dividing the sets into samples ---- */

typedef struct divider {
    const task *task;
    const frozen_graph *graph;
    const array_data *arrays;
    bool warned;
} divider;

/* Checks that the session would accept the shapes: whole or, if `by_rows`, cut into batches. */
static qrt_status check_shapes(arena *a, const divider *d, const feed_inputs *inputs, bool by_rows,
                               qrt_error *error)
{
    const task *t = d->task;
    tensor *shapes = arena_copy(a, inputs->tensors, t->input_count * sizeof *shapes);
    bool empty = true;
    for (size_t i = 0; i < t->input_count; i++) {
        empty &= tensor_count(&shapes[i]) == 0;
        if (by_rows)
            shapes[i].shape[0] = t->fixed_batch ? (int64_t)t->fixed_batch : 1;
    }
    if (empty)
        return FAIL(error, QRT_INVALID, "every input is empty");
    return inputs_measure(d->graph, shapes, ARENA_NEW(a, int64_t, d->graph->dim_count), error);
}

/* The session would refuse these too, but could not say which file is at fault. */
static qrt_status check_ids(const divider *d, const feed_inputs *inputs, qrt_error *error)
{
    const task *t = d->task;
    for (size_t i = 0; i < t->input_count; i++)
        TRY(input_check_ids(d->graph, i, &inputs->tensors[i], t->inputs[i].id_limit, error));
    return QRT_OK;
}

static qrt_status check_labels(const array_data *arrays, const array_set *set, qrt_error *error)
{
    const tensor *labels = set->labels;
    if (!labels || set->samples == 1 ||
        (labels->rank > 0 && labels->shape[0] == (int64_t)set->samples))
        return QRT_OK;
    return FAIL(error, QRT_INVALID, "the inputs have %zu samples, but \"%s\" has shape %s",
                set->samples, arrays->label_name, shape_text(labels->shape, labels->rank).text);
}

/* Warns once if the user may have meant the first axis as a batch axis, but it is not known as
 * one. */
static void warn_of_first_axis(divider *d, const array_set *set, const feed_inputs *inputs)
{
    const char *obstacle = d->task->independence.obstacle;
    if (!obstacle || d->warned)
        return;
    if (d->arrays->is_one_file && inputs->rows > 1)
        log_warning("%s is fed whole, as one sample: the first axis of %s is not known to be a "
                    "batch, since %s. For more samples, " USE_A_FOLDER,
                    set->path, d->task->source, obstacle);
    else if (inputs->all_lacked_an_axis)
        log_warning("%s lacks the first axis, and is fed with one of 1. That axis of %s is not "
                    "known to be a batch, since %s",
                    set->path, d->task->source, obstacle);
    else
        return;
    d->warned = true;
}

static qrt_status divide_set(arena *a, divider *d, array_set *set, qrt_error *error)
{
    const char *obstacle = d->task->independence.obstacle;
    feed_inputs inputs;
    TRY(feed_inputs_load(a, d->task, d->arrays, set, &inputs, error));
    const bool by_rows = !obstacle && inputs.rows > 0;
    set->samples = by_rows ? inputs.rows : 1;
    qrt_error why;
    qrt_status status = check_shapes(a, d, &inputs, by_rows, &why);
    if (status != QRT_OK && obstacle && d->arrays->is_one_file)
        return FAIL(error, status,
                    "%s: %s. The file cannot be cut into samples, since %s; " USE_A_FOLDER,
                    set->path, why.message, obstacle);
    status = status == QRT_OK ? check_ids(d, &inputs, &why) : status;
    status = status == QRT_OK ? check_labels(d->arrays, set, &why) : status;
    if (status != QRT_OK)
        return FAIL(error, status, "%s: %s", set->path, why.message);
    warn_of_first_axis(d, set, &inputs);
    return QRT_OK;
}

qrt_status feeds_divide(arena *a, const task *t, const graph *g, dataset *data, qrt_error *error)
{
    array_data *arrays = data->arrays;
    graph *copy = graph_clone(a, g);
    divider d = {.task = t, .graph = graph_freeze(copy, true), .arrays = arrays};
    qrt_status status = QRT_OK;
    size_t samples = 0;
    for (size_t i = 0; i < arrays->set_count && status == QRT_OK; i++) {
        arena *scratch = arena_create(copy->arena);
        status = divide_set(scratch, &d, &arrays->sets[i], error);
        arena_destroy(scratch);
        samples += arrays->sets[i].samples;
        if (arrays->limit && samples >= arrays->limit)
            arrays->set_count = i + 1;
    }
    arena_destroy(copy->arena);
    TRY(status);
    arrays->divided = true;
    arrays_count_samples(data);
    return QRT_OK;
}

qrt_status feeds_check_scorable(const task *t, const array_data *arrays, int label_rank,
                                qrt_error *error)
{
    for (size_t i = 0; t->independence.obstacle && i < arrays->set_count; i++) {
        const tensor *labels = arrays->sets[i].labels;
        if (labels && labels->rank > label_rank && labels->shape[0] > 1)
            return FAIL(
                error, QRT_INVALID,
                "%s has %zu labels, but cannot be cut into samples, since %s; " USE_A_FOLDER,
                arrays->sets[i].path, (size_t)labels->shape[0], t->independence.obstacle);
    }
    return QRT_OK;
}
