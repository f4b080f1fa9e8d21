/* Batches finish out of order within a window, so outputs wait in a ring of a window's size. */
#include "tasks/generate/texts.h"

#include "core/base/map.h"
#include "core/base/order.h"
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
    const task_run *run;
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
    return w->run->stream(w->run->user, index, w->text.items + common, s.done, error);
}

static qrt_status show_step(void *user, qrt_error *error)
{
    writer *w = user;
    for (size_t row = 0; w->run->stream && row < w->batch.samples; row++)
        TRY(show_sample(w, row, error));
    const pass_options *pass = &w->run->pass;
    return watcher_report(pass->watcher, pass->stage, w->finished, w->data->count, error);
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
        const search_output details = {next->tokens.items, next->tokens.count, true, next->cut};
        const prediction p = {w->delivered, w->text.items,
                              .hash = hash_bytes(w->text.items, strlen(w->text.items)),
                              .details = &details};
        TRY(run_deliver(w->run, p, error));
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
    const search_settings *settings = w->task->settings;
    if (w->cut == 0 || settings->limit_asked_for)
        return;
    const char *which = w->data->count == 1 ? "the output was"
                                            : arena_printf(w->arena, "%zu of %zu outputs were",
                                                           w->cut, w->data->count);
    log_warning("%s cut at the model's default of %zu tokens; {max_new_tokens} allows more", which,
                settings->max_new_tokens);
}

qrt_status texts_generate(const task_run *run, qrt_error *error)
{
    writer w = {run->arena, run->task, run->data, run, .window = batches_window(run->batches)};
    w.outputs = ARENA_NEW(w.arena, output, w.window);
    w.generator = generator_attach(w.arena, run->request, w.task->settings, show_step, &w);
    for (;;) {
        TRY(run_next_batch(run, &w.batch, error));
        if (w.batch.samples == 0)
            break;
        collect(&w);
        TRY(deliver(&w, error));
    }
    if (!run->pass.quiet) {
        warn_of_unknown(&w);
        warn_of_cuts(&w);
    }
    return QRT_OK;
}
