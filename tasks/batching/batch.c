/* Samples are taken a window at a time, sorted from the longest down, and cut into batches. So
 * memory is bounded, little of a batch is padding, and a session meets its largest shape early. */
#include "tasks/batching/feeder.h"

#include "core/base/order.h"
#include "tasks/batching/random.h"
#include "tasks/roles.h"

#include <stdlib.h>

#define WINDOW_SAMPLES 1024

/* Padded tokens in a batch, unless one sample has more. */
#define RUN_TOKENS 2048
#define CALIBRATION_TOKENS 512
#define MAX_TOKENS 65536 /* when the user gives a number of samples */

#define CALIBRATION_SEED 0x5EED

struct batch_source {
    const batch *listed; /* for batches_listed: `count` batches, `taken` of them given so far */
    const task *task;
    const dataset *data;
    pass_options pass;
    feeder *feeder;
    const size_t *chosen; /* the samples, or NULL for all */
    size_t count;
    size_t max_tokens, max_samples;
    bool may_pad;

    sample_list window;
    size_t window_capacity; /* in samples of the dataset */
    size_t window_used;
    size_t taken; /* samples that have entered a window */

    batch_buffers buffers;
    size_t *indices;
    bool *was_truncated; /* by place in the window */
    size_t truncated, first_truncated;
    bool warned;
};

static void create_buffers(arena *a, const task *t, batch_buffers *buffers)
{
    buffers->arena = a;
    buffers->inputs = ARENA_NEW(a, named_tensor, t->input_count);
    buffers->capacities = ARENA_NEW(a, size_t, t->input_count);
    for (size_t i = 0; i < t->input_count; i++)
        buffers->inputs[i] = (named_tensor){t->inputs[i].name, {.type = t->inputs[i].type}};
}

qrt_status batches_open(arena *a, const task *t, const dataset *data, pass_options pass,
                        batch_source **source, qrt_error *error)
{
    if (data->text && t->tokenizer && t->fixed_length && !role_input(t, ROLE_MASK))
        TRY(tokenizer_require_right_padding(t->tokenizer,
                                            "and the model has a fixed length and no mask", error));
    batch_source *s = ARENA_NEW(a, batch_source, 1);
    *s = (batch_source){.task = t, .data = data, .pass = pass, .count = data->count};
    TRY((data->text     ? text_feeder_open
         : data->images ? image_feeder_open
                        : array_feeder_open)(a, t, data, &s->feeder, error));
    const size_t wanted = pass.batch ? pass.batch : t->batch ? t->batch : t->fixed_batch;
    const size_t given = t->independence.batches ? wanted : 1;
    const size_t most = least_size(t->most_batch ? t->most_batch : SIZE_MAX, MAX_TOKENS);
    s->max_samples = given            ? least_size(given, most)
                     : t->usual_batch ? t->usual_batch
                                      : WINDOW_SAMPLES;
    s->max_tokens = given ? MAX_TOKENS : RUN_TOKENS;
    s->may_pad = t->fixed_length || role_input(t, ROLE_MASK);

    size_t whole_batches = (WINDOW_SAMPLES + s->max_samples - 1) / s->max_samples * s->max_samples;
    s->window_capacity = least_size(whole_batches, data->count);
    s->indices = ARENA_NEW(a, size_t, s->max_samples);
    s->was_truncated = ARENA_NEW(a, bool, s->window_capacity);
    create_buffers(a, t, &s->buffers);
    *source = s;
    return QRT_OK;
}

/* Selection sampling: every subset of this size is as likely as any other. */
size_t *draw_samples(arena *a, size_t wanted, size_t total)
{
    size_t *chosen = ARENA_NEW(a, size_t, wanted);
    uint64_t state = CALIBRATION_SEED;
    for (size_t index = 0, count = 0; count < wanted; index++)
        if ((size_t)(random_uniform(&state) * (double)(total - index)) < wanted - count)
            chosen[count++] = index;
    return chosen;
}

qrt_status calibration_open(arena *a, const task *t, const dataset *data, size_t samples,
                            pass_options pass, batch_source **source, qrt_error *error)
{
    TRY(batches_open(a, t, data, pass, source, error));
    batch_source *s = *source;
    s->count = least_size(samples ? samples : DEFAULT_CALIBRATION_SAMPLES, data->count);
    s->feeder->may_trim = true;
    s->chosen = draw_samples(a, s->count, data->count);
    if (!t->fixed_batch && !t->type->generates) /* generation calibrates on single samples */
        s->max_tokens = CALIBRATION_TOKENS;
    return QRT_OK;
}

batch_source *batches_listed(arena *a, const task *t, const batch *batches, size_t count)
{
    return arena_copy(
        a, &(batch_source){.listed = batches, .task = t, .window_capacity = count, .count = count},
        sizeof(batch_source));
}

static int longest_first(const void *left, const void *right)
{
    const sample *l = left;
    const sample *r = right;
    if (l->group != r->group)
        return l->group < r->group ? -1 : 1;
    if (l->length != r->length)
        return l->length > r->length ? -1 : 1;
    if (l->index != r->index)
        return l->index < r->index ? -1 : 1;
    return (l->excerpt > r->excerpt) - (l->excerpt < r->excerpt);
}

static qrt_status next_window(batch_source *s, qrt_error *error)
{
    size_t count = least_size(s->window_capacity, s->count - s->taken);
    for (s->window.count = 0; s->window.count < count; s->taken++)
        LIST_PUSH(s->buffers.arena, s->window,
                  (sample){.index = s->chosen ? s->chosen[s->taken] : s->taken});
    TRY(s->feeder->prepare(s->feeder, &s->window, error));
    for (size_t i = 0; i < count; i++) {
        const sample *prepared = &s->window.items[i];
        s->was_truncated[prepared->index % s->window_capacity] = prepared->truncated;
        if (prepared->truncated && s->truncated++ == 0)
            s->first_truncated = prepared->index;
    }
    qsort(s->window.items, s->window.count, sizeof(sample), longest_first);
    s->window_used = 0;
    return QRT_OK;
}

static size_t batch_size(const batch_source *s)
{
    const sample *first = &s->window.items[s->window_used];
    size_t length = s->data->text && s->task->fixed_length ? s->task->fixed_length : first->length;
    size_t most = least_size(s->max_samples, s->max_tokens / length);
    most = least_size(most, s->window.count - s->window_used);
    size_t count = 1;
    while (count < most && first[count].group == first->group &&
           (s->may_pad || first[count].length == first->length))
        count++;
    return count;
}

static void warn_of_truncation(batch_source *s)
{
    if (s->truncated == 0 || s->warned || s->pass.quiet)
        return;
    const char *place = dataset_place(s->buffers.arena, s->data, s->first_truncated);
    if (s->count == 1)
        log_warning("%s was truncated to %zu tokens", place, s->task->max_length);
    else
        log_warning("%zu of %zu samples were truncated to %zu tokens; the first is at %s",
                    s->truncated, s->count, s->task->max_length, place);
    s->warned = true;
}

/* With excerpts, a window has more rows than samples, so its progress is counted as a share. */
static qrt_status report_to_watcher(const batch_source *s, qrt_error *error)
{
    size_t left = s->window.count - s->window_used;
    size_t in_window = s->taken ? (s->taken - 1) % s->window_capacity + 1 : 0;
    size_t done = s->taken - (left ? in_window * left / s->window.count : 0);
    return watcher_report(s->pass.watcher, s->pass.stage, done, s->count, error);
}

qrt_status batches_next(batch_source *source, batch *next, qrt_error *error)
{
    TRY(report_to_watcher(source, error));
    if (source->listed) {
        *next = source->taken < source->count ? source->listed[source->taken++] : (batch){0};
        return QRT_OK;
    }
    *next = (batch){.inputs = source->buffers.inputs,
                    .input_count = source->task->input_count,
                    .indices = source->indices};
    if (source->window_used == source->window.count && source->taken == source->count) {
        warn_of_truncation(source);
        return QRT_OK;
    }
    if (source->window_used == source->window.count)
        TRY(next_window(source, error));

    const sample *samples = &source->window.items[source->window_used];
    next->samples = batch_size(source);
    next->rows = source->task->fixed_batch ? source->task->fixed_batch : next->samples;
    for (size_t i = 0; i < next->samples; i++)
        source->indices[i] = samples[i].index;
    TRY(source->feeder->fill(source->feeder, samples, &source->buffers, next, error));
    source->window_used += next->samples;
    return QRT_OK;
}

qrt_status batch_run(arena *a, const task *t, const batch *b, qrt_request *request,
                     qrt_error *error)
{
    arena *scratch = t->appends_answer ? arena_create(a) : NULL;
    qrt_status status = scratch ? t->type->feed(scratch, t, b, request, error) : QRT_OK;
    if (status == QRT_OK)
        status = request_run_with(request, b->inputs, b->input_count, error);
    arena_destroy(scratch);
    return status;
}

qrt_status batches_run_next(batch_source *source, qrt_request *request, batch *next,
                            qrt_error *error)
{
    TRY(batches_next(source, next, error));
    if (next->samples == 0)
        return QRT_OK;
    return batch_run(source->buffers.arena, source->task, next, request, error);
}

bool batches_truncated(const batch_source *source, size_t index)
{
    return source->was_truncated[index % source->window_capacity];
}

void batches_rewind(batch_source *source)
{
    source->taken = 0;
    source->window.count = 0;
    source->window_used = 0;
    source->truncated = 0;
}

size_t batches_sample_count(const batch_source *source)
{
    return source->count;
}

size_t batches_window(const batch_source *source)
{
    return source->window_capacity;
}
