/* Samples as batches of a model's inputs. */
#ifndef QRT_TASKS_BATCHING_BATCH_H
#define QRT_TASKS_BATCHING_BATCH_H

#include "core/base/watcher.h"
#include "tasks/task.h"

/* An excerpt is the part of a long text, or of a question's context, that one row holds. */
typedef struct excerpt {
    size_t position, count;    /* of its tokens, in the row */
    const token_place *places; /* of those tokens, within the array of all the text's */
    size_t first, text_tokens; /* how many tokens the text has before the excerpt, and in all */
    size_t overlap;            /* how many it shares with each neighbour */
    size_t total;              /* how many excerpts the text has */
} excerpt;

/* Valid until the next call on its source. */
typedef struct batch {
    const named_tensor *inputs;
    size_t input_count;
    size_t samples;        /* 0 after the last batch */
    const size_t *indices; /* of each sample, in the dataset */

    /* The inputs have `rows` rows, which exceeds `samples` if the graph fixes a larger batch.
     * `real` is a [rows, length] mask with 1 at the samples' tokens and 0 at padding; it is NULL
     * for arrays without a mask. A set of arrays that is fed whole (feeds.h) is one sample and one
     * row. */
    size_t rows, length;
    const uint8_t *real;

    /* If a set that is fed whole has a mask of several rows, `real` is NULL and this is the mask:
     * [mask_rows, length], with 1 at the tokens. Otherwise it is NULL. */
    const uint8_t *whole_mask;
    size_t mask_rows;

    /* One for each sample if the task reads text in excerpts, or else NULL. A long text then counts
     * as a sample once for each excerpt. */
    const excerpt *excerpts;
} batch;

/* Whichever of `real` and `whole_mask` the batch has, or NULL; and the count of its rows. */
static inline const uint8_t *batch_mask(const batch *b)
{
    return b->whole_mask ? b->whole_mask : b->real;
}

static inline size_t batch_mask_rows(const batch *b)
{
    return b->whole_mask ? b->mask_rows : b->rows;
}

/* What differs between two passes of one task over data. Zero is the default throughout. */
typedef struct pass_options {
    const char *stage; /* what the watcher is told before each batch, and at the end */
    watcher watcher;
    size_t batch; /* the most samples in a batch, in place of the task's */
    bool quiet;   /* the user has been warned about this data already */
} pass_options;

typedef struct batch_source batch_source;

/* Opens a source of all samples. Text is sorted by length within windows of consecutive samples. */
qrt_status batches_open(arena *a, const task *t, const dataset *data, pass_options pass,
                        batch_source **source, qrt_error *error);

/* The number of samples in a window. All batches of a window come before those of the next. */
size_t batches_window(const batch_source *source);

/* Whether sample `index` of the latest window was truncated. Only for sources from batches_open. */
bool batches_truncated(const batch_source *source, size_t index);

#define DEFAULT_CALIBRATION_SAMPLES 300

/* Draws `wanted` distinct indices below `total`, with a fixed seed, in ascending order. */
size_t *draw_samples(arena *a, size_t wanted, size_t total);

/* `samples` samples (0: the default; all, if there are fewer) drawn by a fixed seed from the whole
 * dataset, in batches small enough to keep every activation of one in memory. */
qrt_status calibration_open(arena *a, const task *t, const dataset *data, size_t samples,
                            pass_options pass, batch_source **source, qrt_error *error);

/* A source that yields `batches`, which it borrows. There is at least one, of one sample each. */
batch_source *batches_listed(arena *a, const task *t, const batch *batches, size_t count);

/* Gets the next batch. Warns about truncated text once, at the end of the first pass. */
qrt_status batches_next(batch_source *source, batch *next, qrt_error *error);

/* Runs a request, on the graph that task_graph gives, on a batch. Frees what it takes from `a`. */
qrt_status batch_run(arena *a, const task *t, const batch *b, qrt_request *request,
                     qrt_error *error);

/* As batches_next, and runs `request` on the batch if there is one. */
qrt_status batches_run_next(batch_source *source, qrt_request *request, batch *next,
                            qrt_error *error);

/* Starts again; the same batches follow. */
void batches_rewind(batch_source *source);

size_t batches_sample_count(const batch_source *source);

#endif
