#include "tasks/batching/feeder.h"
#include "tasks/roles.h"

/* What a sample that is no sequence of tokens counts for, in sizing a batch. */
#define NOMINAL_LENGTH 64

/* An image takes about as much memory on its way through a model as a token for each of these. */
#define ELEMENTS_PER_TOKEN 512

typedef struct array_feeder {
    feeder feeder;
    const task *task;
    const dataset *data;
    const tensor **arrays; /* by input */
    const tensor *mask;    /* [samples, length], or NULL */
    size_t length;
} array_feeder;

/* Only where every input is known to follow the tokens, and the graph takes any number of them. */
static bool trims(const array_feeder *f)
{
    const task *t = f->task;
    bool possible = f->feeder.may_trim && f->mask && !t->fixed_length;
    for (size_t i = 0; possible && i < t->input_count; i++)
        possible = t->inputs[i].role != ROLE_NONE && t->inputs[i].rank == 2 &&
                   f->arrays[i]->shape[1] == (int64_t)f->length;
    return possible;
}

static bool is_real(const array_feeder *f, size_t index, size_t position)
{
    const size_t at = dataset_origin(f->data, index) * f->length + position;
    return element_real(f->mask->data, f->mask->type, (int64_t)at) != 0;
}

static qrt_status prepare(feeder *self, sample_list *samples, qrt_error *error)
{
    (void)error;
    const array_feeder *f = (array_feeder *)self;
    bool trimmed = trims(f);
    for (size_t i = 0; i < samples->count; i++) {
        sample *s = &samples->items[i];
        s->length = f->length;
        while (trimmed && s->length > 1 && !is_real(f, s->index, s->length - 1))
            s->length--;
    }
    return QRT_OK;
}

static void copy_sample(const tensor *from, size_t index, tensor *to, size_t row)
{
    int64_t count = tensor_count(to) / to->shape[0];
    int64_t source = (int64_t)index * (tensor_count(from) / from->shape[0]);
    int64_t target = (int64_t)row * count;
    if (from->type == to->type) {
        size_t bytes = type_bytes(to->type);
        memcpy((char *)to->data + target * bytes, (const char *)from->data + source * bytes,
               count * bytes);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        element_set_real(to->data, to->type, target + i,
                         element_real(from->data, from->type, source + i));
}

static qrt_status fill(feeder *self, const sample *samples, batch_buffers *buffers, batch *b,
                       qrt_error *error)
{
    (void)error;
    const array_feeder *f = (array_feeder *)self;
    for (size_t i = 0; i < f->task->input_count; i++) {
        tensor shaped = *f->arrays[i];
        shaped.shape[0] = (int64_t)b->rows;
        if (trims(f))
            shaped.shape[1] = (int64_t)samples[0].length;
        tensor *t = buffers_shape(buffers, i, shaped.rank, shaped.shape);
        for (size_t row = 0; row < b->rows; row++) {
            const size_t index = samples[row < b->samples ? row : b->samples - 1].index;
            copy_sample(f->arrays[i], dataset_origin(f->data, index), t, row);
        }
    }
    if (!f->mask)
        return QRT_OK;
    b->length = trims(f) ? samples[0].length : f->length;
    uint8_t *real = buffers_real(buffers, b);
    for (size_t row = 0; row < b->samples; row++)
        for (size_t i = 0; i < b->length; i++)
            *real++ = is_real(f, samples[row].index, i);
    return QRT_OK;
}

/* The array of the input's name; or else the only one of its role, or the only one of all. */
static const named_tensor *find_array(const task *t, const task_input *input, const dataset *data)
{
    const named_tensor *by_role = NULL;
    size_t matches = 0;
    for (size_t i = 0; i < data->array_count; i++) {
        const named_tensor *array = &data->arrays[i];
        if (strcmp(array->name, input->name) == 0)
            return array;
        if (input->role != ROLE_NONE && role_of_name(array->name) == input->role) {
            by_role = array;
            matches++;
        }
    }
    if (t->input_count == 1 && data->array_count == 1)
        return data->arrays;
    return matches == 1 && role_input(t, input->role) == input ? by_role : NULL;
}

static qrt_status match_array(arena *a, const task *t, const task_input *input, const dataset *data,
                              const tensor **result, qrt_error *error)
{
    const named_tensor *array = find_array(t, input, data);
    if (!array) {
        const char **names = ARENA_NEW(a, const char *, data->array_count);
        for (size_t i = 0; i < data->array_count; i++)
            names[i] = data->arrays[i].name;
        return FAIL(error, QRT_INVALID, "%s: no array for the input \"%s\" among [%s]", data->path,
                    input->name, quoted_list(a, names, data->array_count));
    }
    const tensor *content = &array->tensor;
    if (content->rank != input->rank ||
        (type_is_float(content->type) && !type_is_float(input->type)))
        return FAIL(error, QRT_INVALID,
                    "%s: \"%s\" is %s %s, but the input \"%s\" is %s with %d axes", data->path,
                    array->name, type_name(content->type),
                    shape_text(content->shape, content->rank).text, input->name,
                    type_name(input->type), input->rank);
    *result = content;
    return QRT_OK;
}

qrt_status array_feeder_open(arena *a, const task *t, const dataset *data, feeder **result,
                             qrt_error *error)
{
    array_feeder *f = ARENA_NEW(a, array_feeder, 1);
    *f = (array_feeder){.feeder = {.prepare = prepare, .fill = fill},
                        .task = t,
                        .data = data,
                        .length = NOMINAL_LENGTH};
    f->arrays = ARENA_NEW(a, const tensor *, t->input_count);
    for (size_t i = 0; i < t->input_count; i++) {
        const task_input *input = &t->inputs[i];
        TRY(match_array(a, t, input, data, &f->arrays[i], error));
        const int64_t elements =
            input->rank > 3 ? shape_count(f->arrays[i]->shape + 1, (size_t)input->rank - 1) : 0;
        if (!f->mask && elements / ELEMENTS_PER_TOKEN > (int64_t)f->length)
            f->length = (size_t)(elements / ELEMENTS_PER_TOKEN);
        if (input->rank != 2 || f->mask || (input->role != ROLE_IDS && input->role != ROLE_MASK))
            continue;
        f->length = (size_t)f->arrays[i]->shape[1];
        f->mask = input->role == ROLE_MASK ? f->arrays[i] : NULL;
    }
    *result = &f->feeder;
    return QRT_OK;
}
