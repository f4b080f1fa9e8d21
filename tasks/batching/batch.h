/* Samples as batches of a model's inputs. */
#ifndef QRT_TASKS_BATCHING_BATCH_H
#define QRT_TASKS_BATCHING_BATCH_H

#include "core/base/watcher.h"
#include "tasks/task.h"

/* The part that one row holds of a question's context, or of a text whose tokens are classified. */
typedef struct excerpt {
    size_t position, count;    /* of its tokens, in the row */
    const token_place *places; /* of those tokens, in the text */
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

    /* The inputs have `rows` rows: more than `samples` where the graph fixes the batch. `real` is
     * [rows, length], and 1 at the samples' tokens; it is NULL for arrays with no mask. A set of
     * arrays that is fed whole is one sample and one row, whatever the first axes of its tensors.
     */
    size_t rows, length;
    const uint8_t *real;

    /* Where such a set has a mask of several rows, `real` is NULL, and this is that mask:
     * [mask_rows, length], with 1 at the tokens. Otherwise it is NULL. */
    const uint8_t *whole_mask;
    size_t mask_rows;

    /* For question answering and token classification on text, by sample; else NULL. A long text
     * counts as a sample once for each excerpt. */
    const excerpt *excerpts;
} batch;

/* What differs between two passes of one task over data. Zero is the default throughout. */
typedef struct pass_options {
    const char *stage; /* what the watcher is told before each batch, and at the end */
    watcher watcher;
    size_t batch; /* the most samples in a batch, in place of the task's */
    bool quiet;   /* the user has been warned about this data already */
} pass_options;

typedef struct batch_source batch_source;

/* Every sample. Text is sorted by length within windows of consecutive samples. */
qrt_status batches_open(arena *a, const task *t, const dataset *data, pass_options pass,
                        batch_source **source, qrt_error *error);

/* How many consecutive samples a window has. All of one come before any of the next. */
size_t batches_window(const batch_source *source);

/* Whether the text of sample `index`, of the latest window, was cut. For batches_open's sources. */
bool batches_truncated(const batch_source *source, size_t index);

#define DEFAULT_CALIBRATION_SAMPLES 300

/* `wanted` indices below `total`, which is no less, in ascending order and by a fixed seed. */
size_t *draw_samples(arena *a, size_t wanted, size_t total);

/* `samples` samples (0: the default; all, if there are fewer) drawn by a fixed seed from the whole
 * dataset, in batches small enough to keep every activation of one in memory. */
qrt_status calibration_open(arena *a, const task *t, const dataset *data, size_t samples,
                            pass_options pass, batch_source **source, qrt_error *error);

/* Gives `batches`, which it borrows: at least one, of one sample each. */
batch_source *batches_listed(arena *a, const task *t, const batch *batches, size_t count);

/* Warns about truncated text once, at the end of the first pass. */
qrt_status batches_next(batch_source *source, batch *next, qrt_error *error);

/* The same, and runs `request` on the batch if there is one. */
qrt_status batches_run_next(batch_source *source, qrt_request *request, batch *next,
                            qrt_error *error);

/* Starts again; the same batches follow. */
void batches_rewind(batch_source *source);

size_t batches_sample_count(const batch_source *source);

#endif
