#include "jobs/measure/sample.h"

enum { IMAGE_RANK = 4 };

qrt_status raw_request(arena *a, const subject *s, const session_options *options,
                       qrt_session **session, qrt_request **request, qrt_error *error)
{
    session_options own = *options;
    own.padded_outputs_unspecified = s->task->type != &unknown_task && !s->task->type->generates;
    const graph *g = s->graph;
    TRY(task_graph(a, s->task, false, &g, error));
    TRY(session_create(a, g, &own, session, error));
    return request_create(a, *session, request, error);
}

static bool has_rows(const qrt_tensor *output, const batch *b)
{
    return output->rank > 0 && output->shape[0] == (int64_t)b->rows;
}

static bool follows_tokens(const task *t, const qrt_tensor *output, const batch *b)
{
    const size_t least_rank = t->type->meaning == OUTPUT_POSITION_SCORES ? 2 : 3;
    return batch_mask(b) && output->rank >= least_rank &&
           output->shape[0] == (int64_t)batch_mask_rows(b) &&
           output->shape[1] == (int64_t)b->length;
}

static void find_channels(const qrt_tensor *output, bool by_token, sample_output *result)
{
    result->channels = result->stride = 1;
    if (result->count == 0 || output->rank < (by_token ? 3U : 2U))
        return;
    const size_t axis = output->rank >= IMAGE_RANK && !by_token ? 1 : output->rank - 1;
    result->channels = (size_t)output->shape[axis];
    result->stride = (size_t)shape_count(output->shape + axis + 1, output->rank - axis - 1);
}

static void move_axis_first(arena *a, sample_output *output)
{
    const size_t axis = (size_t)output->form.axis, length = output->length;
    const size_t outer = (size_t)shape_count(output->shape, axis);
    const size_t inner = (size_t)shape_count(output->shape + axis + 1, output->rank - axis - 1);
    output->channels = outer * inner;
    output->stride = 1;
    if (outer == 1)
        return;
    float *moved = ARENA_NEW(a, float, output->count);
    for (size_t i = 0; i < outer * length; i++)
        memcpy(moved + (i % length * outer + i / length) * inner, output->numbers + i * inner,
               inner * sizeof *moved);
    output->numbers = moved;
}

/* Describes the sample's part of an output whose form is not fixed. */
static void find_length(arena *a, const qrt_tensor *output, bool by_row, sample_output *result)
{
    const size_t axis = (size_t)result->form.axis;
    result->rank = output->rank;
    for (size_t i = 0; i < output->rank; i++)
        result->shape[i] = by_row && i == 0 ? 1 : output->shape[i];
    result->length = result->count == 0 ? 0 : axis < output->rank ? (size_t)result->shape[axis] : 1;
    if (result->form.kind == FORM_ROWS || result->form.kind == FORM_SIGNAL)
        move_axis_first(a, result);
}

static sample_output read_output(arena *a, const task *t, const qrt_request *request, size_t index,
                                 const batch *b, size_t row)
{
    const qrt_tensor *output = qrt_request_output(request, index);
    sample_output result = {arena_printf(a, "%s", output->name),
                            .is_float = type_is_float(output->type)};
    if (index < t->output_count)
        result.form = t->forms[index];
    const bool varies = result.form.kind != FORM_FIXED && result.form.kind != FORM_COUNT;
    const bool by_row = has_rows(output, b) && !(varies && result.form.axis == 0);
    const bool by_token = !varies && follows_tokens(t, output, b);
    const size_t all = by_row || row == 0 ? (size_t)shape_count(output->shape, output->rank) : 0;
    const uint8_t *real = batch_mask(b);
    const size_t positions = by_token ? (b->whole_mask ? b->mask_rows : 1) * b->length : 1;
    const size_t width = all / (by_row ? b->rows : 1) / positions;
    float *numbers = ARENA_NEW(a, float, positions *width);
    for (size_t position = row * positions; position < (row + 1) * positions; position++)
        for (size_t i = 0; i < width && (!by_token || real[position]); i++)
            numbers[result.count++] =
                (float)element_real(output->data, output->type, (int64_t)(position * width + i));
    result.numbers = numbers;
    find_channels(output, by_token, &result);
    if (varies)
        find_length(a, output, by_row, &result);
    result.is_ranked =
        result.form.is_ranked && result.is_float && !by_token && output->rank == (by_row ? 3U : 2U);
    return result;
}

sample_outputs sample_read(arena *a, const task *t, const qrt_request *request, const batch *b,
                           size_t row)
{
    const size_t last = t->second_output;
    sample_outputs result = {0};
    const sample_output first = read_output(a, t, request, t->output, b, row);
    LIST_PUSH(a, result.outputs, first);
    if (last != t->output)
        LIST_PUSH(a, result.outputs, read_output(a, t, request, last, b, row));
    result.task_outputs = result.outputs.count;
    for (size_t i = 0; qrt_request_output(request, i); i++)
        if (i != t->output && i != last)
            LIST_PUSH(a, result.outputs, read_output(a, t, request, i, b, row));
    const sample_output answer =
        t->appends_answer ? result.outputs.items[result.outputs.count - 1] : first;
    if (t->appends_answer && result.outputs.count > t->output_count)
        result.outputs.count--; /* the model itself has no such output */
    for (size_t i = 0; i < result.outputs.count; i++)
        result.bytes += result.outputs.items[i].count * sizeof(float);
    const bool is_vector = (t->appends_answer || !t->per_token) && answer.count == t->width;
    if (t->type->meaning == OUTPUT_EMBEDDING && is_vector && !first.is_ranked) {
        result.embedding = answer;
        result.embedding.name = first.name;
    }
    return result;
}
