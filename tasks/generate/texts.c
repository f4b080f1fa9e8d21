/* Generates a text for each sample of a dataset. */
#include "tasks/generate/generate.h"

#include "core/base/map.h"
#include "core/base/order.h"
#include "tasks/generate/generator.h"

typedef struct streamed_text {
    char_list shown;
    bool ended; /* `shown` is the whole text */
} streamed_text;

typedef struct writer {
    const task_run *run;
    generator *generator;
    streamed_text *streamed; /* for each row of the batch */
    size_t finished;
    size_t cut, unknown, first_unknown; /* for the warnings */
    char_list text;
} writer;

/* Streams a row's new text. After a failover the search starts again, and must reproduce the text
 * that has already been streamed. */
static qrt_status stream_row(writer *w, size_t row, qrt_error *error)
{
    const task_run *run = w->run;
    const search_output s = generator_result(w->generator, row);
    streamed_text *kept = &w->streamed[row];
    char_list *shown = &kept->shown;
    size_t certain =
        tokenizer_decode(run->task->tokenizer, run->arena, s.tokens, s.length, &w->text);
    certain = s.done ? w->text.count : certain;
    size_t common = least_size(certain, shown->count);
    if ((common && memcmp(w->text.items, shown->items, common) != 0) ||
        (s.done && certain < shown->count) || (kept->ended && certain > shown->count))
        return FAIL(error, QRT_DEVICE,
                    "a device failed after some text was streamed, and the fallback device "
                    "generates different text");
    if (kept->ended)
        return QRT_OK;
    kept->ended = s.done;
    w->text.items[certain] = '\0';
    if (certain > common)
        chars_append(run->arena, shown, span_of(w->text.items + common));
    return run->stream(run->user, run->batch->indices[row], w->text.items + common, s.done, error);
}

static qrt_status after_step(void *user, qrt_error *error)
{
    writer *w = user;
    const task_run *run = w->run;
    for (size_t row = 0; run->stream && row < run->batch->samples; row++)
        TRY(stream_row(w, row, error));
    return watcher_report(run->pass.watcher, run->pass.stage, w->finished, run->data->count, error);
}

static void count_unknown_tokens(writer *w, size_t row)
{
    const batch *b = w->run->batch;
    const int64_t *ids = b->inputs[SEQ2SEQ_IDS].tensor.data;
    const int32_t unknown = tokenizer_unknown_id(w->run->task->tokenizer);
    bool found = false;
    for (size_t at = row * b->length; at < (row + 1) * b->length; at++)
        found = found || (b->real[at] && ids[at] == unknown);
    if (found && (w->unknown++ == 0 || b->indices[row] < w->first_unknown))
        w->first_unknown = b->indices[row];
}

static qrt_status read_output(const task_run *run, const batch_row *r, qrt_error *error)
{
    (void)error;
    writer *w = r->user;
    search_output s = generator_result(w->generator, r->row);
    s.tokens = arena_copy(r->arena, s.tokens, s.length * sizeof *s.tokens);
    char_list text = {0};
    tokenizer_decode(run->task->tokenizer, r->arena, s.tokens, s.length, &text);
    r->answer->text = text.items;
    r->answer->hash = hash_bytes(text.items, strlen(text.items));
    r->answer->details = arena_copy(r->arena, &s, sizeof s);
    w->streamed[r->row].shown.count = 0;
    w->streamed[r->row].ended = false;
    w->cut += s.cut;
    w->finished++;
    count_unknown_tokens(w, r->row);
    return QRT_OK;
}

static void warn_of_unknown(const task_run *run, size_t count, size_t first)
{
    const char *place = dataset_place(run->arena, run->data, first);
    if (count == 1)
        log_warning("%s has characters that the tokenizer does not know", place);
    else
        log_warning("%zu of %zu samples have characters that the tokenizer does not know; the "
                    "first is at %s",
                    count, run->data->count, place);
}

static void warn_of_cuts(const task_run *run, size_t count, const search_settings *settings)
{
    const size_t all = run->data->count;
    const char *which = all == 1 ? "the output was"
                                 : arena_printf(run->arena, "%zu of %zu outputs were", count, all);
    if (settings->limit_origin == LIMIT_FROM_MODEL)
        log_warning("%s cut at the model's default of %zu tokens; {max_new_tokens} allows more",
                    which, settings->max_new_tokens);
    else
        log_warning("%s cut for %sreaching %zu tokens; {max_new_tokens} sets another limit", which,
                    settings->cuts_loops ? "repeating a long passage or " : "",
                    settings->max_new_tokens);
}

qrt_status texts_generate(const task_run *run, qrt_error *error)
{
    const search_settings *settings = run->task->settings;
    writer w = {.run = run};
    w.streamed = ARENA_NEW(run->arena, streamed_text, batches_window(run->batches));
    w.generator = generator_attach(run->arena, run->request, settings, after_step, &w);
    TRY(predict_rows(run, read_output, &w, error));
    if (!run->pass.quiet && w.unknown > 0)
        warn_of_unknown(run, w.unknown, w.first_unknown);
    if (!run->pass.quiet && w.cut > 0 && settings->limit_origin != LIMIT_FROM_USER)
        warn_of_cuts(run, w.cut, settings);
    return QRT_OK;
}
