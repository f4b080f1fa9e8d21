#include "jobs/job.h"

#include "core/base/order.h"
#include "core/passes/passes.h"
#include "tasks/batching/made_up.h"
#include "tasks/batching/made_up_text.h"
#include "tasks/generate/calibration.h"

enum { MADE_UP_SAMPLES = 4, MADE_UP_TEXTS = 16 };

/* A model that is given nonsense may go on generating for long. */
enum { MADE_UP_PROMPTS = 8, MOST_MADE_UP_TOKENS = 24, LONGEST_INSTRUCTION = 80 };

qrt_status job_progress(const job_options *options, const char *stage, size_t done, size_t total,
                        qrt_error *error)
{
    const job_watcher *watcher = &options->watcher;
    if (watcher->progress && !watcher->progress(watcher->user, stage, done, total))
        return FAIL(error, QRT_CANCELLED, "interrupted");
    return QRT_OK;
}

qrt_status load_model(arena *a, const char *path, norm_folding folding, model *m, qrt_error *error)
{
    TRY(model_read(a, path, m, error));
    return graph_optimize_with(m->graph, folding, error);
}

/* As in "translate English to German: ", without which a model does not do its task; or "". */
static const char *instruction_in(arena *a, const char *text)
{
    const char *end = strstr(text, ": ");
    const size_t length = end ? (size_t)(end - text) + strlen(": ") : 0;
    return arena_text(a, text, length <= LONGEST_INSTRUCTION ? length : 0);
}

qrt_status made_up_text_subject(arena *a, const subject *s, subject *result, qrt_error *error)
{
    task *t = arena_copy(a, s->task, sizeof *t);
    t->search.max_new_tokens = least_size(t->search.max_new_tokens, MOST_MADE_UP_TOKENS);
    t->search.min_new_tokens = least_size(t->search.min_new_tokens, MOST_MADE_UP_TOKENS);
    if (t->kind == TASK_GENERATION && !t->prefix)
        t->prefix = instruction_in(a, dataset_text(s->data, 0));
    const bool pairs = s->data->has_pairs || t->kind == TASK_QUESTION_ANSWERING;
    dataset *data;
    TRY(made_up_texts(a, t, pairs, t->kind == TASK_GENERATION ? MADE_UP_PROMPTS : MADE_UP_TEXTS,
                      &data, error));
    *result = (subject){s->graph, t, data};
    return QRT_OK;
}

static qrt_status try_made_up_text(arena *a, const model *m, const task_options *options,
                                   subject *s, qrt_error *error)
{
    dataset *any_text;
    task *t;
    TRY(dataset_of_text(a, "text", NULL, &any_text, error));
    TRY(task_open(a, m, options, any_text, &t, error));
    return made_up_text_subject(a, &(subject){m->graph, t, any_text}, s, error);
}

qrt_status made_up_subject(arena *a, const model *m, const task_options *options, subject *s,
                           qrt_error *error)
{
    const graph *g = m->graph;
    if (graph_is_seq2seq(g))
        return try_made_up_text(a, m, options, s, error);
    if ((m->folder || options->tokenizer) && g->inputs.count > 0 &&
        !type_is_float(g->inputs.items[0]->type) &&
        try_made_up_text(a, m, options, s, NULL) == QRT_OK)
        return QRT_OK;
    const task_options wanted = {.task = options->task, .binds = options->binds};
    dataset *data;
    task *t;
    TRY(made_up_dataset(a, g, wanted.binds, MADE_UP_SAMPLES, &data, error));
    TRY(task_open(a, m, &wanted, data, &t, error));
    *s = (subject){m->graph, t, data};
    return QRT_OK;
}

typedef struct watched_task {
    task task;
    const job_options *options;
    const char *stage;
} watched_task;

static qrt_status report_batch(void *user, size_t done, size_t total, qrt_error *error)
{
    const watched_task *w = user;
    return job_progress(w->options, w->stage, done, total, error);
}

task *task_watched(arena *a, const task *t, const job_options *options, const char *stage)
{
    watched_task *w = ARENA_NEW(a, watched_task, 1);
    *w = (watched_task){*t, options, stage};
    w->task.watch = report_batch;
    w->task.watcher = w;
    return &w->task;
}

qrt_status feed_open(arena *a, const subject *s, size_t samples, const job_options *options,
                     const char *stage, feed *f, qrt_error *error)
{
    const bool generates = graph_is_seq2seq(s->graph);
    const task *t = generates ? task_watched(a, s->task, options, "Generating") : s->task;
    *f = (feed){.options = options, .stage = stage};
    TRY(calibration_open(a, t, s->data, samples, &f->source, error));
    return calibration_complete(a, t, s->graph, &options->session, &f->source, error);
}

static size_t feed_sample_count(const feed *f)
{
    return (f->source ? batches_sample_count(f->source) : 0) +
           (f->more ? batches_sample_count(f->more) : 0);
}

qrt_status feed_progress(const feed *f, size_t rows, qrt_error *error)
{
    const size_t total = feed_sample_count(f);
    return job_progress(f->options, f->stage, least_size(rows, total), total, error);
}

static qrt_status next_batch(void *user, calibration_batch *next, qrt_error *error)
{
    const feed *f = user;
    batch b;
    TRY(batches_next(f->source, &b, error));
    if (b.samples == 0 && f->more)
        TRY(batches_next(f->more, &b, error));
    if (b.samples > 0)
        *next = (calibration_batch){.inputs = b.inputs,
                                    .input_count = b.input_count,
                                    .samples = b.whole_mask ? b.mask_rows : b.rows,
                                    .mask = b.whole_mask ? b.whole_mask : b.real,
                                    .sequence = b.length};
    return QRT_OK;
}

static bool report_stage(void *user, quantize_stage stage, size_t done, size_t total)
{
    const feed *f = user;
    if (stage == STAGE_CALIBRATING)
        return feed_progress(f, done, NULL) == QRT_OK;
    return job_progress(f->options, "Quantizing", done, total, NULL) == QRT_OK;
}

quantize_callbacks feed_callbacks(feed *f)
{
    return (quantize_callbacks){f, f->source ? next_batch : NULL, report_stage,
                                feed_sample_count(f)};
}
