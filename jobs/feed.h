/* Samples as the raw inputs of a graph, for quant/ to calibrate and measure on. */
#ifndef QRT_JOBS_FEED_H
#define QRT_JOBS_FEED_H

#include "jobs/job.h"
#include "quant/quantize.h"

typedef struct feed {
    batch_source *source;
    watcher watcher;
    const char *stage;
    batch_source *more; /* NULL, or batches to read after `source` */
} feed;

/* Draws `samples` samples as calibration_open does. A model that generates is first run on them,
 * and its output becomes the decoder's input. Uses the watcher of `options`. Borrows `s->task`. */
qrt_status feed_open(arena *a, const subject *s, size_t samples, const job_options *options,
                     pass_options pass, feed *f, qrt_error *error);

/* Options for a pass at batch 1 with no warnings. A model that generates keeps its usual batch size
 * for generating, since it is then calibrated on one sample at a time anyway. */
pass_options single_sample_pass(const task *t, const char *stage);

/* Reports that `rows` rows have run. Padding rows and excerpts can outnumber the samples. */
qrt_status feed_progress(const feed *f, size_t rows, qrt_error *error);

/* The callbacks through which quant/ reads the feed; with no source, they give no data. */
quantize_callbacks feed_callbacks(feed *f);

#endif
