/* Runs a task on a dataset, and gives one answer for each sample. */
#ifndef QRT_TASKS_PREDICT_H
#define QRT_TASKS_PREDICT_H

#include "tasks/batching/batch.h"

struct prediction {
    size_t index;        /* of the sample */
    const char *text;    /* a label, an answer or generated text, which may be empty; or NULL */
    const float *values; /* probabilities, a regression's values or an embedding */
    size_t count;
    uint64_t hash;        /* if the type `sets_hash`: equal for two answers that agree */
    const void *details;  /* the type's own, for its `report`, `describe` and scorer */
    bool input_truncated; /* set by predict_rows */
};

/* `p` lasts for the call. A failure ends the run. */
typedef qrt_status (*prediction_sink)(void *user, const prediction *p, qrt_error *error);

/* Called after every step of generating for each sample that goes on, and once with `is_last` when
 * it has ended. `piece` is the text that has become certain, which may be empty. A sample's pieces
 * add up to its prediction's text. A failure ends the run. */
typedef qrt_status (*piece_sink)(void *user, size_t index, const char *piece, bool is_last,
                                 qrt_error *error);

/* One pass of a task over a dataset. */
struct task_run {
    const task *task;
    const dataset *data;
    qrt_request *request; /* on a session from task_session */
    pass_options pass;
    prediction_sink sink; /* may be NULL */
    piece_sink stream;    /* may be NULL; only a type that generates calls it */
    void *user;           /* for both */
    bool for_scoring;     /* the answers go to the type's scorer */

    /* Set by task_predict, for the type's `predict`. */
    arena *arena; /* lasts for the run */
    batch_source *batches;
    batch *batch; /* the latest of them */
};

/* Runs every sample, batched by length, and gives the answers to the sink in the data's order as
 * they become known. Warns once if text was truncated. Frees what it takes from `a`. */
qrt_status task_predict(arena *a, task_run run, qrt_error *error);

/* ---- For a type's `predict` ---- */

/* One row of `run->batch`, on which the model has just run. A sample has one row, or a row for each
 * excerpt of a long text. Rows come in any order. */
typedef struct batch_row {
    size_t row, index;      /* in the batch, and of the row's sample in the dataset */
    bool is_first, is_last; /* among the sample's rows */
    prediction *answer;     /* the sample's; only `index` is set before the first row */
    void **state;           /* carries anything between the sample's rows; NULL before the first */
    arena *arena;           /* for the answer and the state */
    arena *scratch;         /* freed after the batch */
    void *user;
} batch_row;

/* Reads one row of the request's outputs. Completes the answer if the row `is_last`. */
typedef qrt_status (*row_reader)(const task_run *run, const batch_row *r, qrt_error *error);

/* Runs the model on every batch, calls `read` for each row, and gives the answers to the sink in
 * the data's order. */
qrt_status predict_rows(const task_run *run, row_reader read, void *user, qrt_error *error);

/* The error for a sample on which the output named `output` is NaN or infinite. */
qrt_status fail_not_finite(const task_run *run, size_t index, const char *output, qrt_error *error);

/* The task's output for the latest batch. Fails unless it has a row for each sample and, if it is
 * per token, a vector for each token. */
qrt_status run_output(const task_run *run, const qrt_tensor **output, qrt_error *error);

/* A `describe` that gives the answer's values on one line. */
void describe_values(arena *a, const task *t, const prediction *p, char_list *lines);

/* The whole of `predict` for a type whose answer follows from `width` numbers for each sample. */
typedef struct vector_steps {
    /* Turns the numbers into probabilities. May be NULL, and is skipped if the task is `activated`.
     */
    void (*activate)(double *values, size_t count);
    /* Completes `p`, which has the numbers as its `values`. May be NULL. */
    qrt_status (*decide)(arena *a, const task_run *run, prediction *p, qrt_error *error);
    /* If not NULL, it makes the answer's final `values` from the model's own numbers. */
    void (*restate)(const task *t, double *values, size_t count);
} vector_steps;

qrt_status predict_vectors(const task_run *run, vector_steps steps, qrt_error *error);

#endif
