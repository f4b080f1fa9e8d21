/* Batches finish out of order within a window, so outputs wait in a ring of a window's size. */
#include "tasks/generate/texts.h"

#include "core/base/order.h"
#include "tasks/batching/batch.h"
#include "tasks/generate/generator.h"

typedef struct output {
    id_list tokens;
    char_list shown; /* what has been streamed */
    bool ended;      /* that is all of it */
    bool ready, cut;
} output;

typedef struct writer {
    arena *arena;
    const task *task;
    const dataset *data;
    piece_sink stream;
    prediction_sink sink;
    void *user;
    generator *generator;
    batch batch;
    output *outputs;
    size_t window;
    size_t finished, delivered;
    size_t cut, unknown, first_unknown; /* for the warnings */
    char_list text;
} writer;

static output *output_of(const writer *w, size_t index)
{
    return &w->outputs[index % w->window];
}

/* A device that takes over starts again, and must come to the text that has been shown. */
static qrt_status show_sample(writer *w, size_t row, qrt_error *error)
{
    const search_output s = generator_result(w->generator, row);
    size_t index = w->batch.indices[row];
    output *kept = output_of(w, index);
    char_list *shown = &kept->shown;
    size_t certain = tokenizer_decode(w->task->tokenizer, w->arena, s.tokens, s.length, &w->text);
    certain = s.done ? w->text.count : certain;
    size_t common = least_size(certain, shown->count);
    if ((common && memcmp(w->text.items, shown->items, common) != 0) ||
        (s.done && certain < shown->count) || (kept->ended && certain > shown->count))
        return FAIL(error, QRT_DEVICE,
                    "a device failed after some text was given out, and the next gives other text");
    if (kept->ended)
        return QRT_OK;
    kept->ended = s.done;
    w->text.items[certain] = '\0';
    if (certain > common)
        chars_append(w->arena, shown, span_of(w->text.items + common));
    return w->stream(w->user, index, w->text.items + common, s.done, error);
}

static qrt_status show_step(void *user, qrt_error *error)
{
    writer *w = user;
    for (size_t row = 0; w->stream && row < w->batch.samples; row++)
        TRY(show_sample(w, row, error));
    const task *t = w->task;
    return t->watch ? t->watch(t->watcher, w->finished, w->data->count, error) : QRT_OK;
}

static void note_unknown(writer *w, size_t row)
{
    const batch *b = &w->batch;
    const int64_t *ids = b->inputs[SEQ2SEQ_IDS].tensor.data;
    const int32_t unknown = tokenizer_unknown_id(w->task->tokenizer);
    bool found = false;
    for (size_t at = row * b->length; at < (row + 1) * b->length; at++)
        found = found || (b->real[at] && ids[at] == unknown);
    if (found && (w->unknown++ == 0 || b->indices[row] < w->first_unknown))
        w->first_unknown = b->indices[row];
}

static void collect(writer *w)
{
    for (size_t row = 0; row < w->batch.samples; row++) {
        const search_output s = generator_result(w->generator, row);
        output *kept = output_of(w, w->batch.indices[row]);
        LIST_RESERVE(w->arena, kept->tokens, s.length);
        memcpy(kept->tokens.items, s.tokens, s.length * sizeof *s.tokens);
        kept->tokens.count = s.length;
        kept->shown.count = 0;
        kept->ended = false;
        kept->ready = true;
        kept->cut = s.cut;
        w->cut += s.cut;
        w->finished++;
        note_unknown(w, row);
    }
}

static qrt_status deliver(writer *w, qrt_error *error)
{
    for (output *next; (next = output_of(w, w->delivered))->ready; w->delivered++) {
        next->ready = false;
        tokenizer_decode(w->task->tokenizer, w->arena, next->tokens.items, next->tokens.count,
                         &w->text);
        const prediction p = {.index = w->delivered,
                              .text = w->text.items,
                              .tokens = next->tokens.items,
                              .token_count = next->tokens.count,
                              .cut = next->cut};
        TRY(w->sink(w->user, &p, error));
    }
    return QRT_OK;
}

static void warn_of_unknown(const writer *w)
{
    if (w->unknown == 0)
        return;
    const char *place = dataset_place(w->arena, w->data, w->first_unknown);
    if (w->unknown == 1)
        log_warning("%s has characters that the tokenizer does not know", place);
    else
        log_warning(
            "%zu of %zu samples have characters that the tokenizer does not know; the first "
            "is at %s",
            w->unknown, w->data->count, place);
}

static void warn_of_cuts(const writer *w)
{
    const search_settings *settings = &w->task->search;
    if (w->cut == 0 || settings->limit_asked_for)
        return;
    const char *which = w->data->count == 1 ? "the output was"
                                            : arena_printf(w->arena, "%zu of %zu outputs were",
                                                           w->cut, w->data->count);
    log_warning("%s cut at the model's default of %zu tokens; {max_new_tokens} allows more", which,
                settings->max_new_tokens);
}

static qrt_status run_all(writer *w, qrt_request *request, qrt_error *error)
{
    batch_source *source;
    TRY(batches_open(w->arena, w->task, w->data, &source, error));
    w->window = batches_window(source);
    w->outputs = ARENA_NEW(w->arena, output, w->window);
    w->generator = generator_attach(w->arena, request, &w->task->search, show_step, w);
    for (;;) {
        TRY(batches_run_next(source, request, &w->batch, error));
        if (w->batch.samples == 0)
            break;
        collect(w);
        TRY(deliver(w, error));
    }
    if (!w->task->quiet) {
        warn_of_unknown(w);
        warn_of_cuts(w);
    }
    return QRT_OK;
}

qrt_status texts_generate(arena *a, const task *t, qrt_request *request, const dataset *data,
                          piece_sink stream, prediction_sink sink, void *user, qrt_error *error)
{
    writer w = {.arena = arena_create(a),
                .task = t,
                .data = data,
                .stream = stream,
                .sink = sink,
                .user = user};
    qrt_status status = run_all(&w, request, error);
    arena_destroy(w.arena);
    return status;
}
