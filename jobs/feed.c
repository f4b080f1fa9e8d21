#include "jobs/feed.h"

#include "quant/calibrate/calibrate.h"
#include "tasks/generate/generate.h"

qrt_status feed_open(arena *a, const subject *s, size_t samples, const job_options *options,
                     pass_options pass, feed *f, qrt_error *error)
{
    *f = (feed){.watcher = options->watcher, .stage = pass.stage};
    if (!s->task->type->generates)
        return calibration_open(a, s->task, s->data, samples, pass, &f->source, error);
    pass.stage = "Generating";
    pass.watcher = options->watcher;
    TRY(calibration_open(a, s->task, s->data, samples, pass, &f->source, error));
    return calibration_complete(a, s->task, s->graph, &options->session, &f->source, error);
}

pass_options single_sample_pass(const task *t, const char *stage)
{
    return (pass_options){stage, .batch = t->type->generates ? 0 : 1, .quiet = true};
}

static size_t feed_sample_count(const feed *f)
{
    return (f->source ? batches_sample_count(f->source) : 0) +
           (f->more ? batches_sample_count(f->more) : 0);
}

qrt_status feed_progress(const feed *f, size_t rows, qrt_error *error)
{
    return report_samples(
        &(quantize_callbacks){.watcher = f->watcher, f->stage, feed_sample_count(f)}, rows, error);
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
                                    .samples = batch_mask_rows(&b),
                                    .mask = batch_mask(&b),
                                    .sequence = b.length};
    return QRT_OK;
}

quantize_callbacks feed_callbacks(feed *f)
{
    return (quantize_callbacks){f, f->source ? next_batch : NULL, f->watcher, f->stage,
                                feed_sample_count(f)};
}
