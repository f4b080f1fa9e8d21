/* A task type, such as classification or question answering, is one row of tasks/table.c. The row
 * is all that the program, qrt.h, the quantizer's check and the tuner know about the type.
 * CONTRIBUTING.md shows how to add one. */
#ifndef QRT_TASKS_TYPE_H
#define QRT_TASKS_TYPE_H

#include "core/base/report.h"
#include "core/base/span.h"
#include "core/options/arguments.h"
#include "tasks/data/dataset.h"

struct batch; /* batching/batch.h */
struct graph;
typedef struct task task;               /* task.h */
typedef struct task_setup task_setup;   /* head.h */
typedef struct task_run task_run;       /* predict.h */
typedef struct prediction prediction;   /* predict.h */
typedef struct task_scorer task_scorer; /* evaluate.h */

/* What the numbers in a task's output are. This decides how two models' outputs are compared. */
typedef enum output_meaning {
    OUTPUT_UNKNOWN,         /* only the error of the raw numbers is measured */
    OUTPUT_CLASS_SCORES,    /* one softmax for each sample */
    OUTPUT_LABEL_SCORES,    /* an independent sigmoid for each label */
    OUTPUT_TOKEN_SCORES,    /* one softmax for each token */
    OUTPUT_POSITION_SCORES, /* a softmax over the sample's tokens, in each of two outputs */
    OUTPUT_QUANTITIES,      /* numbers that put samples in an order */
    OUTPUT_EMBEDDING        /* one vector for each sample, whose nearest neighbours matter */
} output_meaning;

/* The meanings that give probabilities for a choice, as a bit for each. */
#define CHOOSING_MEANINGS                                                                          \
    (1U << OUTPUT_CLASS_SCORES | 1U << OUTPUT_LABEL_SCORES | 1U << OUTPUT_TOKEN_SCORES |           \
     1U << OUTPUT_POSITION_SCORES)

/* What happens to text that is longer than the model takes. Only a batch of excerpts gives each
 * token's place in its text. */
typedef enum long_text {
    LONG_TEXT_TRUNCATED,
    LONG_TEXT_IN_EXCERPTS, /* a single text runs as several overlapping rows */
    LONG_PAIR_IN_EXCERPTS  /* the second text of a pair does, each time after the first */
} long_text;

/* `name`, `open` and `predict` are required. Zero is the default for the rest. */
typedef struct task_type {
    const char *name; /* a value of the option "task" */
    const char *call; /* the call of qrt.h that serves it besides qrt_predict, such as "classify" */
    output_meaning meaning;
    bool sets_hash; /* each answer is a choice with a `hash`, so two models can agree on it */
    long_text long_text;
    size_t default_length; /* in tokens, if that should be less than the model's limit */
    bool generates;        /* it needs a model that generates text */
    /* Substrings to look for in the outputs' names, tried in order; NULL-terminated. */
    const char *const *output_names;
    const option *const *options; /* its own, NULL-terminated; other types refuse them */
    size_t settings_size;         /* of the zeroed struct that the task's `settings` points to */

    /* Whether a model is of this type, when the user has not said. The first such row takes the
     * model from all later rows. Without it, the user must name the type. */
    bool (*detect)(const task_setup *s);
    /* Checks that the model's output suits the type, and describes it in `s->task`. */
    qrt_status (*open)(const task_setup *s, qrt_error *error);
    /* Applies those of its `options` that are given: after `open` and the loading of the tokenizer,
     * and again on a copy of the task for each call of qrt.h. */
    qrt_status (*configure)(task *t, const arguments *given, qrt_error *error);
    /* Refuses data that the type cannot run on. */
    qrt_status (*check_data)(const task *t, const dataset *data, qrt_error *error);
    /* Both are called only for a task that `appends_answer`. The first adds the answer to a copy of
     * the model's graph, as its last output. The second sets any input that the first added, from
     * memory in `a`, before the batch runs. Such a task needs both. */
    qrt_status (*append_answer)(const task *t, struct graph *g, qrt_error *error);
    qrt_status (*feed)(arena *a, const task *t, const struct batch *b, qrt_request *request,
                       qrt_error *error);
    /* Runs the model and makes each sample's answer, through predict_rows or predict_vectors. */
    qrt_status (*predict)(const task_run *run, qrt_error *error);

    /* Adds an answer's keys to the JSON object `into`. */
    void (*report)(arena *a, const task *t, const dataset *data, const prediction *p, json_t *into);
    const char *values_key; /* the key and tensor that hold the answer's `values`, if any should */
    /* Appends the answer as lines for a terminal. By default, that is its `text`. */
    void (*describe)(arena *a, const task *t, const prediction *p, char_list *lines);

    const task_scorer *scorer; /* NULL if answers cannot be scored against labels */
} task_type;

/* ---- table.c ---- */

/* The rows, in the order of detection, NULL-terminated. */
extern const task_type *const task_types[];

/* For a model that no row detects. It can be quantized and compared, but gives no answers. */
extern const task_type unknown_task;

/* `name` is one of task_type_names. */
const task_type *task_type_named(const char *name);

/* Over all rows, each once, NULL-terminated. */
const char *const *task_type_names(arena *a);
const option *const *task_type_options(arena *a);

bool task_type_takes(const task_type *type, const option *o);

#endif
