/* Generation with an encoder and a decoder, such as translation. */
#include "tasks/generate/generate.h"
#include "core/base/order.h"
#include "tasks/generate/settings.h"
#include "tasks/head.h"

/* These bound a batch. A row is one beam of one sample, and the caches grow by an entry for each
 * token of each row. */
enum { DEFAULT_ROWS = 64, DEFAULT_ENTRIES = 1 << 14, MAX_ENTRIES = 1 << 18 };

/* With no limit given, batches are sized for outputs this long, since few come near the bound. */
enum { USUAL_TOKENS = 20 };

static bool detect(const task_setup *s)
{
    return s->generates;
}

static qrt_status open_generator(const task_setup *s, qrt_error *error)
{
    return search_settings_read(s->arena, s->folders.config, s->task->settings, error);
}

static qrt_status configure(task *t, const arguments *given, qrt_error *error)
{
    if (!tokenizer_decodes(t->tokenizer))
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s: qrt turns tokens into text for SentencePiece tokenizers only", t->source);
    search_settings *search = t->settings;
    search_settings_override(search, given);
    t->refusal = search_settings_refusal(search);
    const size_t tokens = search->limit_origin == LIMIT_FROM_QRT
                              ? greatest_size(search->min_new_tokens, USUAL_TOKENS)
                              : search->max_new_tokens;
    const size_t entries = search->beams * tokens;
    const size_t usual = least_size(DEFAULT_ROWS / search->beams, DEFAULT_ENTRIES / entries);
    t->usual_batch = usual ? usual : 1;
    t->most_batch = entries < MAX_ENTRIES ? MAX_ENTRIES / entries : 1;
    return QRT_OK;
}

static qrt_status check_data(const task *t, const dataset *data, qrt_error *error)
{
    if (data->text && !data->has_pairs)
        return QRT_OK;
    const bool has_columns = data->text && data->rows.marks.items->line;
    return FAIL(error, QRT_INVALID, "%s holds %s, but %s generates from single texts%s", data->path,
                data->text ? "pairs" : "no text", t->source,
                has_columns ? "; choose one with " OPTION("text_column") : "");
}

static void report(arena *a, const task *t, const dataset *data, const prediction *p, json_t *into)
{
    (void)t, (void)data;
    const search_output *output = p->details;
    put(into, "text", text_json(a, p->text));
    json_t *ids = put(into, "token_ids", json_array());
    for (size_t i = 0; i < output->length; i++)
        append(ids, json_integer(output->tokens[i]));
    put(into, "output_truncated", json_boolean(output->cut));
}

const task_type generation_task = {.name = "generation",
                                   .call = "generate",
                                   .meaning = OUTPUT_TOKEN_SCORES,
                                   .sets_hash = true,
                                   .generates = true,
                                   .options = search_options,
                                   .settings_size = sizeof(search_settings),
                                   .detect = detect,
                                   .open = open_generator,
                                   .configure = configure,
                                   .check_data = check_data,
                                   .predict = texts_generate,
                                   .report = report,
                                   .scorer = &generation_scorer};
