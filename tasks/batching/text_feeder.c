#include "tasks/batching/feeder.h"

#include "core/base/order.h"
#include "tasks/roles.h"
#include "tasks/text.h"

#include <inttypes.h>

typedef struct token {
    int32_t id, type;
} token;

typedef struct kept_excerpt {
    excerpt excerpt; /* without its places, which may still move */
    size_t first_place;
} kept_excerpt;

typedef struct text_feeder {
    feeder feeder;
    arena *arena;
    const task *task;
    const dataset *data;
    text_encoder encoder;
    LIST(token) tokens; /* of the window */

    /* For excerpts. The latest context is kept, as the next question is often about it too. */
    id_list question, context;
    place_list context_places;
    const char *context_text;
    place_list places; /* of the window's contexts; the latest comes last */
    LIST(kept_excerpt) excerpts;
} text_feeder;

/* The session would refuse these too, but could not say which row of the file is at fault. */
static qrt_status check_ids(const text_feeder *f, input_role role, const id_list *ids, size_t index,
                            qrt_error *error)
{
    const task_input *input = role_input(f->task, role);
    for (size_t i = 0; input && input->id_limit > 0 && i < ids->count; i++)
        if (ids->items[i] >= input->id_limit)
            return FAIL(error, QRT_INVALID,
                        "%s: the tokenizer gives \"%s\" the id %" PRId32
                        ", but the model's table has only %" PRId64 " rows; %s",
                        dataset_place(f->arena, f->data, index), input->name, ids->items[i],
                        input->id_limit,
                        role == ROLE_IDS ? "is it this model's tokenizer?"
                                         : "the model does not take pairs");
    return QRT_OK;
}

/* Stores the latest encoding as the tokens of `s`. */
static qrt_status keep_encoding(text_feeder *f, sample *s, qrt_error *error)
{
    const task *t = f->task;
    const encoding *e = &f->encoder.encoding;
    if (e->ids.count == 0)
        return FAIL(error, QRT_INVALID, "%s: there are no tokens",
                    dataset_place(f->arena, f->data, s->index));
    bool typed = tokenizer_gives_types(t->tokenizer);
    TRY(check_ids(f, ROLE_IDS, &e->ids, s->index, error));
    if (typed)
        TRY(check_ids(f, ROLE_TYPES, &e->types, s->index, error));

    s->length = e->ids.count;
    s->tokens = f->tokens.count;
    for (size_t i = 0; i < s->length; i++)
        LIST_PUSH(f->arena, f->tokens, (token){e->ids.items[i], typed ? e->types.items[i] : 0});
    return QRT_OK;
}

static qrt_status encode_sample(text_feeder *f, sample *s, qrt_error *error)
{
    task_encode(f->arena, f->task, dataset_text(f->data, s->index), dataset_pair(f->data, s->index),
                f->task->max_length, &f->encoder);
    s->truncated = f->encoder.encoding.truncated;
    return keep_encoding(f, s, error);
}

static void split_context(text_feeder *f, const char *text)
{
    if (text == f->context_text)
        return;
    f->context_text = text;
    tokenizer_split(f->task->tokenizer, f->arena, text, &f->encoder.encoding, &f->context,
                    &f->context_places);
    for (size_t i = 0; i < f->context.count; i++)
        LIST_PUSH(f->arena, f->places, f->context_places.items[i]);
}

/* Cuts the latest context into excerpts of up to `width` tokens, which overlap by at most two
 * thirds. Each follows the first `question_tokens` tokens of the question, if the samples are
 * pairs. */
static qrt_status encode_excerpts(text_feeder *f, sample_list *samples, size_t at,
                                  size_t question_tokens, size_t width, qrt_error *error)
{
    const task *t = f->task;
    size_t all = f->context.count;
    excerpt e = {.text_tokens = all, .overlap = least_size(t->overlap, width * 2 / 3)};
    size_t step = width - e.overlap;
    e.total = all <= width ? 1 : 1 + (all - width + step - 1) / step;
    for (size_t part = 0; part < e.total; part++) {
        e.first = part * step;
        e.count = least_size(width, all - e.first);
        const int32_t *ids = all ? f->context.items + e.first : NULL;
        e.position =
            f->data->has_pairs
                ? tokenizer_join(t->tokenizer, f->arena, f->question.items, question_tokens, ids,
                                 e.count, &f->encoder.encoding)
                : tokenizer_wrap(t->tokenizer, f->arena, ids, e.count, &f->encoder.encoding);
        sample s = {.index = samples->items[at].index,
                    .truncated = question_tokens < f->question.count,
                    .excerpt = f->excerpts.count};
        LIST_PUSH(f->arena, f->excerpts, (kept_excerpt){e, f->places.count - all + e.first});
        TRY(keep_encoding(f, &s, error));
        if (part == 0)
            samples->items[at] = s;
        else
            LIST_PUSH(f->arena, *samples, s);
    }
    return QRT_OK;
}

/* If the question and the context do not both fit, the question gets at most half of the row. */
static qrt_status encode_in_excerpts(text_feeder *f, sample_list *samples, size_t at,
                                     qrt_error *error)
{
    const task *t = f->task;
    const char *text = dataset_text(f->data, samples->items[at].index);
    const char *pair = dataset_pair(f->data, samples->items[at].index);
    if (pair)
        tokenizer_split(t->tokenizer, f->arena, text, &f->encoder.encoding, &f->question, NULL);
    split_context(f, pair ? pair : text);
    size_t room = t->max_length - tokenizer_special_count(t->tokenizer, pair);
    size_t question_tokens =
        least_size(f->question.count, room - least_size(f->context.count, (room + 1) / 2));
    return encode_excerpts(f, samples, at, question_tokens, room - question_tokens, error);
}

static qrt_status prepare(feeder *self, sample_list *samples, qrt_error *error)
{
    text_feeder *f = (text_feeder *)self;
    const bool in_excerpts = f->task->type->long_text ==
                             (f->data->has_pairs ? LONG_PAIR_IN_EXCERPTS : LONG_TEXT_IN_EXCERPTS);
    f->tokens.count = f->places.count = f->excerpts.count = 0;
    f->context_text = NULL;
    for (size_t i = 0, count = samples->count; i < count; i++)
        TRY(in_excerpts ? encode_in_excerpts(f, samples, i, error)
                        : encode_sample(f, &samples->items[i], error));
    return QRT_OK;
}

static void describe_excerpts(const text_feeder *f, const sample *samples, batch_buffers *buffers,
                              batch *b)
{
    excerpt *rows = LIST_RESERVE(buffers->arena, buffers->excerpts, b->samples);
    for (size_t row = 0; row < b->samples; row++) {
        const kept_excerpt *kept = &f->excerpts.items[samples[row].excerpt];
        rows[row] = kept->excerpt;
        rows[row].places = rows[row].count ? f->places.items + kept->first_place : NULL;
    }
    b->excerpts = rows;
}

static int64_t element(const text_feeder *f, input_role role, const sample *s, size_t position)
{
    bool real = position < s->length;
    switch (role) {
    case ROLE_IDS:
        return real ? f->tokens.items[s->tokens + position].id
                    : tokenizer_pad_id(f->task->tokenizer);
    case ROLE_TYPES:
        return real ? f->tokens.items[s->tokens + position].type : 0;
    case ROLE_MASK:
        return real;
    case ROLE_POSITIONS:
        return (int64_t)(f->task->first_position + position);
    default:
        return 0;
    }
}

static qrt_status fill(feeder *self, const sample *samples, batch_buffers *buffers, batch *b,
                       qrt_error *error)
{
    (void)error;
    const text_feeder *f = (text_feeder *)self;
    b->length = f->task->fixed_length ? f->task->fixed_length : samples[0].length;
    const int64_t shape[] = {(int64_t)b->rows, (int64_t)b->length};
    for (size_t i = 0; i < f->task->input_count; i++) {
        const task_input *input = &f->task->inputs[i];
        tensor *t = buffers_shape(buffers, i, input->rank, shape);
        size_t columns = input->rank == 2 ? b->length : 1;
        for (size_t row = 0; row < b->rows; row++) {
            const sample *s = &samples[row < b->samples ? row : b->samples - 1];
            for (size_t column = 0; column < columns; column++)
                element_set_integer(t->data, t->type, (int64_t)(row * columns + column),
                                    element(f, input->role, s, column));
        }
    }
    uint8_t *real = buffers_real(buffers, b);
    for (size_t row = 0; row < b->samples; row++)
        memset(real + row * b->length, 1, samples[row].length);
    if (f->excerpts.count > 0)
        describe_excerpts(f, samples, buffers, b);
    return QRT_OK;
}

qrt_status text_feeder_open(arena *a, const task *t, const dataset *data, feeder **result,
                            qrt_error *error)
{
    TRY(task_check_text(t, data, error));
    text_feeder *f = ARENA_NEW(a, text_feeder, 1);
    *f = (text_feeder){
        .feeder = {.prepare = prepare, .fill = fill}, .arena = a, .task = t, .data = data};
    *result = &f->feeder;
    return QRT_OK;
}
