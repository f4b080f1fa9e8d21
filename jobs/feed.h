/* Samples as the raw inputs of a graph, for quant/ to calibrate and measure on. */
#ifndef QRT_JOBS_FEED_H
#define QRT_JOBS_FEED_H

#include "jobs/job.h"
#include "quant/quantize.h"

typedef struct feed {
    batch_source *source;
    watcher watcher;
    const char *stage;
    batch_source *more; /* follows `source`; or NULL */
} feed;

/* Draws `samples` samples as calibration_open does. A model that generates first writes the text
 * that its decoder is then given. The watcher is that of `options`. Borrows `s->task`. */
qrt_status feed_open(arena *a, const subject *s, size_t samples, const job_options *options,
                     pass_options pass, feed *f, qrt_error *error);

/* A quiet pass with one sample in a batch. A model that generates keeps its batch, since it is
 * calibrated on one sample at a time anyway. */
pass_options pass_singly(const task *t, const char *stage);

/* Reports that `rows` rows have run. Spare rows and excerpts can outnumber the samples. */
qrt_status feed_progress(const feed *f, size_t rows, qrt_error *error);

/* The callbacks through which quant/ reads the feed; with no source, they give no data. */
quantize_callbacks feed_callbacks(feed *f);

#endif
