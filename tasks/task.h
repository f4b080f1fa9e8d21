/* What a model is for, and how samples become its inputs and its outputs become answers.
 *
 * A command goes: dataset_read, model_read, graph_optimize, task_open, then task_request and
 * task_predict or evaluate; or calibration_open. */
#ifndef QRT_TASKS_TASK_H
#define QRT_TASKS_TASK_H

#include "core/formats/model.h"
#include "core/passes/independence.h"
#include "core/runtime/session.h"
#include "tasks/data/dataset.h"
#include "tasks/embed/pooling.h"
#include "tasks/generate/settings.h"
#include "tasks/image/preprocessing.h"
#include "tasks/tokenizer/tokenizer.h"

typedef enum task_kind {
    TASK_CLASSIFICATION,
    TASK_MULTI_LABEL,
    TASK_REGRESSION,
    TASK_EMBEDDING,
    TASK_QUESTION_ANSWERING,
    TASK_TOKEN_CLASSIFICATION,
    TASK_GENERATION,
    TASK_OTHER /* can be calibrated, but not run */
} task_kind;

/* What --task accepts, indexed by task_kind; NULL-terminated. */
extern const char *const task_names[];

/* For question answering, in tokens. Zero is the default throughout. */
typedef struct answer_options {
    size_t overlap; /* of the excerpts that a long context, or text with entities, is cut into */
    size_t max_tokens;
    bool allow_none; /* the answer may be empty, as it always may for SQuAD 2.0 */
} answer_options;

/* How labelled tokens become entities, as in transformers' pipeline. */
typedef enum aggregation {
    AGGREGATE_SIMPLE,
    AGGREGATE_FIRST,
    AGGREGATE_AVERAGE,
    AGGREGATE_MAX,
    AGGREGATE_NONE
} aggregation;

/* What --aggregation accepts, indexed by aggregation; NULL-terminated. */
extern const char *const aggregation_names[];

/* Zero is the default throughout. */
typedef struct task_options {
    const char *task;         /* one of task_names */
    const char *tokenizer;    /* a folder; by default the model's */
    const char *const *binds; /* "ROLE=NAME", ..., NULL */
    size_t max_length;        /* in tokens */
    size_t batch;             /* most samples in a batch; by default a count of tokens decides */
    const char *prefix;       /* goes before each text */
    const char *aggregation;  /* one of aggregation_names */
    answer_options answers;
    search_options search;
    image_options images;
} task_options;

typedef enum input_role {
    ROLE_NONE,
    ROLE_IDS,
    ROLE_MASK,
    ROLE_TYPES,
    ROLE_POSITIONS,
    ROLE_ZEROS /* what does not affect the answer, such as the sample ids of TensorFlow's BERT */
} input_role;

typedef struct task_input {
    const char *name;
    qrt_type type;
    int rank;
    input_role role;
    int64_t id_limit; /* as input_id_limit */
} task_input;

typedef struct task {
    const char *source; /* the model, for messages */
    task_kind kind;
    bool kind_is_stated; /* by the user or by config.json, and not only guessed from the graph */

    const task_input *inputs;
    size_t input_count;
    independence independence; /* whether samples can be stacked along the inputs' first axis */

    size_t output;     /* the index of the one that holds the answer */
    size_t end_output; /* for question answering, where `output` scores the starts */
    const char *output_name;
    const bool *ranked_outputs; /* by index: whether it depends on the order that a TopK found */
    size_t width;               /* the count of a prediction's values, or of a token's scores */
    bool per_token;             /* the output has a vector for each token */
    bool activated;             /* the graph itself applies the softmax or sigmoid */
    pooling pooling;            /* for an embedding that is per_token */
    aggregation aggregation;
    const char *refusal; /* why task_predict cannot give its answers, or NULL */

    size_t class_count;        /* 0 for embeddings */
    const char *const *labels; /* class_count names and a NULL */

    const tokenizer *tokenizer;       /* NULL unless the data is text */
    size_t max_length;                /* in tokens; 0 unless the data is text */
    size_t fixed_batch, fixed_length; /* 0 where the graph allows any */
    size_t batch;
    const char *prefix;     /* or NULL */
    size_t prefix_tokens;   /* how many it takes, with the special tokens before it */
    bool lower_case;        /* text is put in lower case before the tokenizer sees it */
    size_t first_position;  /* the position id of a text's first token */
    answer_options answers; /* with the defaults filled in */
    search_settings search; /* for generation, whose `inputs` are the encoder's */
    preprocessing images;   /* zero unless the data is images */

    bool quiet;      /* the user has been warned about this data already */
    bool *truncated; /* NULL, or by sample: set, before its prediction comes, if its text was cut */
    /* NULL, or called before each batch, at each generated token and at the end. A failure ends the
     * run. */
    qrt_status (*watch)(void *watcher, size_t done, size_t total, qrt_error *error);
    void *watcher;
} task;

/* Sets the model up for `data`, and for other data of its sort (text, images or arrays). Keeps no
 * pointer into the graph, so the task also serves a quantized copy of the model. Settles how
 * arrays divide into samples, unless another task has, and so may change `data->count`. */
qrt_status task_open(arena *a, const model *m, const task_options *options, dataset *data,
                     task **result, qrt_error *error);

/* Fails, naming the task, if task_predict cannot give its answers. */
qrt_status task_check_runnable(const task *t, qrt_error *error);

/* Changes a task on text by those of `options` that are not zero and need no file. The length can
 * only be lowered. Borrows the prefix. */
qrt_status task_override(arena *a, const task_options *options, task *t, qrt_error *error);

/* What the tokenizer is given for `text`: that itself, or what is made of it in `buffer`. */
const char *task_prepared_text(arena *a, const task *t, char_list *buffer, const char *text);

/* Fails if the task's length rules out tokenizing `data`, which is text. */
qrt_status task_check_text(const task *t, const dataset *data, qrt_error *error);

/* A session for the optimized graph `g`, with padded outputs unspecified, which belongs to `a`. For
 * an encoder and a decoder, it generates. */
qrt_status task_session(arena *a, const graph *g, const session_options *options,
                        qrt_session **session, qrt_error *error);

/* That, and a request on it. */
qrt_status task_request(arena *a, const graph *g, const session_options *options,
                        qrt_session **session, qrt_request **request, qrt_error *error);

/* A label of a multi-label model applies when its probability is above this. */
#define MULTI_LABEL_THRESHOLD 0.5f

typedef struct entity {
    const char *label; /* such as "PER"; it lasts as long as the task */
    const char *text;  /* cut from the sample's */
    size_t offset;     /* of that, in bytes */
    size_t start, end; /* the same place, in characters */
    float score;
} entity;

typedef struct prediction {
    size_t index; /* of the sample */
    /* Each class's probability (softmax, or sigmoid for multi-label), a regression's values, the
     * embedding, or an answer's probability. */
    const float *values;
    size_t count;
    size_t best;           /* the index of the greatest */
    const char *text;      /* an answer or what was generated, which may be empty; else NULL */
    size_t offset;         /* of the answer in its context, in bytes */
    const int32_t *tokens; /* those that were generated, with the end token if it came */
    size_t token_count;
    bool cut;               /* generating ended at the limit on tokens */
    const entity *entities; /* of token classification, which has no values; in the text's order */
    size_t entity_count;
} prediction;

/* `p` lasts for the call. A failure ends the run. */
typedef qrt_status (*prediction_sink)(void *user, const prediction *p, qrt_error *error);

/* Runs every sample, batched by length, and gives the answers to `sink` in the data's order as
 * they become known. Warns once if text was truncated. Frees what it takes from `a`. */
qrt_status task_predict(arena *a, const task *t, qrt_request *request, const dataset *data,
                        prediction_sink sink, void *user, qrt_error *error);

#endif
