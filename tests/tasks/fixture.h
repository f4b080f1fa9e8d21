/* A text model simple enough to work out by hand, and the warnings that a test causes. */
#ifndef QRT_TESTS_TASKS_FIXTURE_H
#define QRT_TESTS_TASKS_FIXTURE_H

#include "tasks/predict.h"
#include "tests/support/test.h"

/* Ids of the vocabulary, whose words are "a", "b" and "c". */
enum { ID_PAD, ID_UNK, ID_CLS, ID_SEP, ID_MASK, ID_A, ID_B, ID_C, ID_COUNT };

/* Each token's vector is a row of a table, cut to `width`: (2, 0, -1) for "a", (0, 1, -1) for "b",
 * (-1, -2, 3) for "c", (100, 100, 100) for padding, and zeros for the other special tokens.
 * Zero is the default throughout. */
typedef struct lookup_spec {
    const char *inputs[4]; /* the first takes the ids; by default input_ids and attention_mask */
    qrt_type type;         /* of the inputs; by default int64 */
    int64_t batch, length; /* fixed extents */
    int64_t limit;         /* on a length that is not fixed */
    int64_t width;         /* by default 2 */
    const char *output;    /* by default "logits" */
    bool per_token;        /* the output has every token's vector, not just the first word's */
    bool softmax;          /* the graph applies one */
    bool spans;         /* two outputs: "a" scores 5 as a start, "b" 5 as an end, [CLS] 1 as both */
    const char *config; /* the content of config.json */
} lookup_spec;

/* The model's folder is the test's own. */
model lookup_model(lookup_spec spec);

/* Writes the file and reads it back. */
dataset *dataset_from(const char *name, const char *content, data_options options);

/* The `given` of task_options, from keys and values. */
const arguments *type_options(const char *const *pairs);
#define GIVEN(...) type_options((const char *const[]){__VA_ARGS__, NULL})

task *task_for(const model *m, task_options options, const dataset *data);
qrt_request *request_for(const model *m, const task *t, const char *device);
qrt_request *reference_request(const model *m); /* for a task that adds nothing to the graph */

typedef LIST(prediction) prediction_list;

/* A sink that copies each prediction's values and text into the prediction_list at `user`. */
qrt_status keep_prediction(void *user, const prediction *p, qrt_error *error);

/* Collects warnings from now on, a line for each, in the text that it returns. */
const char *watch_warnings(void);

#endif
