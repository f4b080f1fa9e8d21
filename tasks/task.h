/* A task is a model that has been set up for one task type: how samples become its inputs, and
 * what its outputs mean. It is immutable once open, so any number of threads may run it. */
#ifndef QRT_TASKS_TASK_H
#define QRT_TASKS_TASK_H

#include "core/formats/model.h"
#include "core/formats/sentence/settings.h"
#include "core/passes/independence.h"
#include "core/runtime/session.h"
#include "tasks/image/preprocessing.h"
#include "tasks/output_forms.h"
#include "tasks/tokenizer/tokenizer.h"
#include "tasks/type.h"

/* Zero is the default throughout. */
typedef struct task_options {
    const char *task;                    /* the name of a task type */
    model_folder *tokenizer;             /* by default the model's folder */
    const char *const *binds;            /* "ROLE=NAME", ..., NULL */
    const char *const *ignored_settings; /* keys of the model's settings files, ..., NULL */
    size_t max_length;                   /* in tokens */
    size_t batch;       /* most samples in a batch; by default a count of tokens decides */
    const char *prefix; /* goes before each text */
    image_options images;
    const arguments *given; /* holds the values of the task types' own options */
} task_options;

typedef struct task_input {
    const char *name;
    qrt_type type;
    int rank;
    input_role role;
    int64_t id_limit;             /* as input_id_limit */
    const named_tensor *fallback; /* the input's default, or NULL */
} task_input;

struct task {
    const task_type *type;
    void *settings;      /* the type's own */
    const char *source;  /* the model's path, for messages */
    bool type_is_stated; /* by the user or by config.json, and not only guessed from the graph */
    const char *refusal; /* why task_predict cannot give answers, or NULL */
    size_t metric_count; /* how many of the scorer's metrics this model has */

    const task_input *inputs;
    size_t input_count;
    independence independence; /* whether samples can be stacked along the inputs' first axis */
    size_t fixed_batch, fixed_length; /* 0 where the graph allows any */
    size_t batch;                     /* the user's limit on samples in a batch, or 0 */
    size_t usual_batch, most_batch;   /* the type's default and upper limit for that, or 0 */

    size_t output;        /* the index of the output that holds the answer */
    size_t second_output; /* of the other one, if the answer takes two; else the same */
    const char *output_name;
    const output_form *forms;  /* by an output's index */
    size_t output_count;       /* of the model that the task was opened for */
    size_t width;              /* the count of a prediction's values, or of a token's scores */
    bool per_token;            /* the output has a vector for each token */
    bool appends_answer;       /* the answer is computed from the output, by the type's own nodes */
    bool activated;            /* the graph itself applies the softmax or sigmoid */
    size_t class_count;        /* 0 if the type has no classes */
    const char *const *labels; /* class_count names and a NULL */

    /* For text. */
    sentence_text text;         /* what a type's `open` found in the model's files */
    const tokenizer *tokenizer; /* NULL unless the task takes text */
    size_t max_length;          /* in tokens */
    size_t overlap;             /* of neighbouring excerpts, in tokens */
    const char *prefix;         /* or NULL */
    size_t prefix_tokens;       /* how many it takes, with the special tokens before it */
    size_t first_position;      /* the position id of a text's first token */

    preprocessing images; /* zero unless the task takes images */
    /* For arrays: the largest magnitude that the model's preprocessing gives a pixel, or 0 if that
     * leaves pixels as they are. */
    double largest_pixel;
};

/* Sets up a model whose graph is optimized, for samples of the same form as `data`: text, images or
 * arrays. With NULL data, the form is images if the model's only input holds floats or bytes that
 * are not token ids, and otherwise text. For arrays this also divides `data` into samples, unless
 * another task has, and so may change `data->count`. The task keeps no pointer into the graph, so
 * it also serves a quantized copy of the model. */
qrt_status task_open(arena *a, const model *m, const task_options *options, dataset *data,
                     task **result, qrt_error *error);

/* A copy in `a` whose fields and settings may be changed. It borrows all else from `t`. */
task *task_copy(arena *a, const task *t);

/* Applies the batch, prefix, length and type's options that `options` gives. The length can only be
 * lowered. Borrows the prefix. */
qrt_status task_override(arena *a, const task_options *options, task *t, qrt_error *error);

/* Fails, with the reason, if task_predict cannot give answers. */
qrt_status task_check_runnable(const task *t, qrt_error *error);

/* The graph that batches run on: `*g` itself, unless the task `appends_answer` to a copy in `a`.
 * With `answer_only`, that copy has no other output. */
qrt_status task_graph(arena *a, const task *t, bool answer_only, const graph **g, qrt_error *error);

/* Compiles the task's optimized graph `g`, with padded outputs unspecified. The session belongs to
 * `a`. */
qrt_status task_session(arena *a, const task *t, const graph *g, const session_options *options,
                        qrt_session **session, qrt_error *error);

/* A request on a new such session. */
qrt_status task_request(arena *a, const task *t, const graph *g, const session_options *options,
                        qrt_request **request, qrt_error *error);

#endif
