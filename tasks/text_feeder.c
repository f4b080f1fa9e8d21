#include "tasks/feeder.h"
#include "tasks/roles.h"

#include <inttypes.h>

typedef struct token {
    int32_t id, type;
} token;

typedef struct text_feeder {
    feeder feeder;
    arena *arena;
    const task *task;
    const dataset *data;
    encoding encoding;
    LIST(token) tokens; /* of the window */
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

static qrt_status encode_sample(text_feeder *f, sample *s, qrt_error *error)
{
    const task *t = f->task;
    encoding *e = &f->encoding;
    tokenizer_encode(t->tokenizer, f->arena, dataset_text(f->data, s->index),
                     dataset_pair(f->data, s->index), t->max_length, e);
    if (e->ids.count == 0)
        return FAIL(error, QRT_INVALID, "%s: there are no tokens",
                    dataset_place(f->arena, f->data, s->index));
    bool typed = tokenizer_gives_types(t->tokenizer);
    TRY(check_ids(f, ROLE_IDS, &e->ids, s->index, error));
    if (typed)
        TRY(check_ids(f, ROLE_TYPES, &e->types, s->index, error));

    s->length = e->ids.count;
    s->tokens = f->tokens.count;
    s->truncated = e->truncated;
    for (size_t i = 0; i < s->length; i++)
        LIST_PUSH(f->arena, f->tokens, (token){e->ids.items[i], typed ? e->types.items[i] : 0});
    return QRT_OK;
}

static qrt_status prepare(feeder *self, sample *samples, size_t count, qrt_error *error)
{
    text_feeder *f = (text_feeder *)self;
    f->tokens.count = 0;
    for (size_t i = 0; i < count; i++)
        TRY(encode_sample(f, &samples[i], error));
    return QRT_OK;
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
        return (int64_t)position;
    default:
        return 0;
    }
}

static void fill(feeder *self, const sample *samples, batch_buffers *buffers, batch *b)
{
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
}

qrt_status text_feeder_open(arena *a, const task *t, const dataset *data, feeder **result,
                            qrt_error *error)
{
    if (!t->tokenizer)
        return FAIL(error, QRT_INVALID, "%s holds text, but the other data is arrays", data->path);
    size_t special = tokenizer_special_count(t->tokenizer, data->has_pairs);
    if (t->max_length <= special)
        return FAIL(error, QRT_INVALID,
                    "a maximum length of %zu leaves no room for text beside %zu special tokens",
                    t->max_length, special);
    text_feeder *f = ARENA_NEW(a, text_feeder, 1);
    *f = (text_feeder){.feeder = {prepare, fill}, .arena = a, .task = t, .data = data};
    *result = &f->feeder;
    return QRT_OK;
}
