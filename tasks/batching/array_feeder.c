/* One set of arrays is loaded at a time, and all rows of a batch come from one set. So memory does
 * not grow with the number of files, and their shapes may differ. */
#include "core/base/order.h"
#include "tasks/batching/feeder.h"
#include "tasks/batching/feeds.h"

#include <stdlib.h>

/* The length in tokens that is assumed, for sizing batches, if a sample is not a sequence. */
#define NOMINAL_LENGTH 64

/* This many image elements need about as much activation memory as one token. */
#define ELEMENTS_PER_TOKEN 512

typedef struct array_feeder {
    feeder feeder;
    arena *arena;
    const task *task;
    const dataset *data;

    const array_set *set; /* the loaded set, which the fields below describe; or NULL */
    arena *memory;
    feed_inputs inputs;
    bool whole;         /* it is one sample, though its inputs' first axes are not all 1 */
    const tensor *mask; /* [samples, length], with any number of rows if `whole`; or NULL */
    size_t length;
} array_feeder;

/* ---- The loaded set ---- */

/* False for a mask that is added to scores or is all zeros, where 0 does not mean padding. */
static bool marks_real_tokens(const tensor *mask)
{
    bool marks_any = false;
    for (int64_t i = 0, count = tensor_count(mask); i < count; i++) {
        const double element = element_real(mask->data, mask->type, i);
        if (element < 0)
            return false;
        marks_any |= element > 0;
    }
    return marks_any;
}

static void find_length_and_mask(array_feeder *f)
{
    f->length = NOMINAL_LENGTH;
    f->mask = NULL;
    for (size_t i = 0; i < f->task->input_count && !f->mask; i++) {
        const input_role role = f->task->inputs[i].role;
        const tensor *t = &f->inputs.tensors[i];
        const int64_t elements = t->rank > 3 ? shape_count(t->shape + 1, (size_t)t->rank - 1) : 0;
        f->length = greatest_size(f->length, (size_t)elements / ELEMENTS_PER_TOKEN);
        if (t->rank != 2 || t->shape[1] == 0 || (role != ROLE_IDS && role != ROLE_MASK))
            continue;
        f->length = (size_t)t->shape[1];
        if (role == ROLE_MASK && marks_real_tokens(t))
            f->mask = t;
    }
}

static qrt_status take_set(array_feeder *f, size_t index, qrt_error *error)
{
    const array_data *arrays = f->data->arrays;
    const array_set *set = &arrays->sets[index];
    if (set == f->set)
        return QRT_OK;
    arena_destroy(f->memory);
    f->memory = NULL;
    f->set = NULL;
    f->memory = arena_create(f->arena);
    TRY(feed_inputs_load(f->memory, f->task, arrays, set, &f->inputs, error));
    f->whole = f->inputs.rows != set->samples;
    if (f->whole && set->samples > 1)
        return FAIL(error, QRT_INVALID, "%s no longer has %zu samples", set->path, set->samples);
    f->set = set;
    find_length_and_mask(f);
    return QRT_OK;
}

static size_t row_in_set(const array_feeder *f, const sample *s)
{
    return dataset_origin(f->data, s->index) - f->set->first;
}

/* Whether padding is trimmed: every input must be per token, and the length must not be fixed. */
static bool trims(const array_feeder *f)
{
    const task *t = f->task;
    bool possible = f->feeder.may_trim && f->mask && !f->whole && !t->fixed_length;
    for (size_t i = 0; possible && i < t->input_count; i++)
        possible = t->inputs[i].role != ROLE_NONE && t->inputs[i].rank == 2 &&
                   f->inputs.tensors[i].shape[1] == (int64_t)f->length;
    return possible;
}

static bool is_real(const array_feeder *f, const sample *s, size_t position)
{
    const size_t at = row_in_set(f, s) * f->length + position;
    return element_real(f->mask->data, f->mask->type, (int64_t)at) != 0;
}

/* ---- Batches ---- */

static int by_group(const void *left, const void *right)
{
    const sample *l = left;
    const sample *r = right;
    return (l->group > r->group) - (l->group < r->group);
}

static qrt_status prepare(feeder *self, sample_list *samples, qrt_error *error)
{
    array_feeder *f = (array_feeder *)self;
    const array_data *arrays = f->data->arrays;
    for (size_t i = 0; i < samples->count; i++) {
        sample *s = &samples->items[i];
        s->group = (size_t)(array_set_of(arrays, dataset_origin(f->data, s->index)) - arrays->sets);
    }
    qsort(samples->items, samples->count, sizeof(sample), by_group);
    for (size_t i = 0; i < samples->count; i++) {
        sample *s = &samples->items[i];
        TRY(take_set(f, s->group, error));
        s->length = f->length;
        const bool trimmed = f->mask && trims(f);
        while (trimmed && s->length > 1 && !is_real(f, s, s->length - 1))
            s->length--;
    }
    return QRT_OK;
}

static void copy_converted(const tensor *from, int64_t source, tensor *to, int64_t target,
                           int64_t count)
{
    if (from->type == to->type && count > 0) {
        size_t width = type_bytes(to->type);
        memcpy((char *)to->data + target * width, (const char *)from->data + source * width,
               count * width);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        element_set_real(to->data, to->type, target + i,
                         element_real(from->data, from->type, source + i));
}

static void fill_input(const array_feeder *f, const sample *samples, batch_buffers *buffers,
                       const batch *b, size_t input)
{
    const tensor *from = &f->inputs.tensors[input];
    tensor shaped = *from;
    if (!f->whole)
        shaped.shape[0] = (int64_t)b->rows;
    if (trims(f))
        shaped.shape[1] = (int64_t)samples[0].length;
    tensor *to = buffers_shape(buffers, input, shaped.rank, shaped.shape);
    const int64_t stride = tensor_count(from) / (int64_t)f->set->samples;
    const int64_t count = tensor_count(to) / (int64_t)b->rows;
    for (size_t row = 0; row < b->rows; row++) {
        const sample *s = &samples[row < b->samples ? row : b->samples - 1];
        copy_converted(from, (int64_t)row_in_set(f, s) * stride, to, (int64_t)row * count, count);
    }
}

static void fill_whole_mask(const array_feeder *f, batch_buffers *buffers, batch *b)
{
    const size_t count = (size_t)tensor_count(f->mask);
    uint8_t *real = LIST_RESERVE(buffers->arena, buffers->real, count);
    for (size_t i = 0; i < count; i++)
        real[i] = element_real(f->mask->data, f->mask->type, (int64_t)i) != 0;
    b->whole_mask = real;
    b->mask_rows = (size_t)f->mask->shape[0];
}

static qrt_status fill(feeder *self, const sample *samples, batch_buffers *buffers, batch *b,
                       qrt_error *error)
{
    array_feeder *f = (array_feeder *)self;
    TRY(take_set(f, samples->group, error));
    if (f->whole)
        b->rows = 1;
    for (size_t i = 0; i < f->task->input_count; i++)
        fill_input(f, samples, buffers, b, i);
    if (!f->mask)
        return QRT_OK;
    b->length = trims(f) ? samples[0].length : f->length;
    if (f->whole && f->mask->shape[0] > 1) {
        fill_whole_mask(f, buffers, b);
        return QRT_OK;
    }
    uint8_t *real = buffers_real(buffers, b);
    for (size_t row = 0; row < b->samples; row++)
        for (size_t i = 0; i < b->length; i++)
            *real++ = is_real(f, &samples[row], i);
    return QRT_OK;
}

qrt_status array_feeder_open(arena *a, const task *t, const dataset *data, feeder **result,
                             qrt_error *error)
{
    if (!data->arrays->divided)
        return FAIL(error, QRT_INVALID, "%s holds arrays, but the task was opened on other data",
                    data->path);
    array_feeder *f = ARENA_NEW(a, array_feeder, 1);
    *f = (array_feeder){
        .feeder = {.prepare = prepare, .fill = fill}, .arena = a, .task = t, .data = data};
    *result = &f->feeder;
    return QRT_OK;
}
