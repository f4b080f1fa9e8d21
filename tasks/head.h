/* Chooses a model's task type and the output that holds its answer, and offers the types' `detect`
 * and `open` what they share.
 *
 * The graph's outputs decide, and config.json only settles what they leave open: a config names the
 * architecture that was trained, which is often not the one that was exported. */
#ifndef QRT_TASKS_HEAD_H
#define QRT_TASKS_HEAD_H

#include "tasks/folders.h"
#include "tasks/task.h"

struct task_setup {
    arena *arena; /* the task's */
    task *task;   /* with its inputs described, and `output` set to the likeliest one */
    const graph *graph;
    task_folders folders;
    config_file config; /* config.json; its root is NULL if there is none */
    bool generates, takes_text;
    bool output_is_bound; /* the user chose `task->output` */
};

/* Chooses the type, which is the one called `name` unless that is NULL, and calls its `open`. */
qrt_status head_open(task_setup *s, const char *name, qrt_error *error);

/* The index of the first output whose name contains `part` in any letter case, or NO_OUTPUT.
 * The embedding that qrt appends to a graph is passed over. */
size_t head_find_output(const graph *g, const char *part);

/* Passes on the `status` of reading a model's settings, except that QRT_UNSUPPORTED becomes the
 * task's `refusal`. Such a model gives no answers, but can still be quantized and compared. */
qrt_status head_defer_refusal(const task_setup *s, qrt_status status, const qrt_error *problem,
                              qrt_error *error);

/* ---- About the task's output ---- */

const value *head_output(const task_setup *s);
bool head_name_has(const task_setup *s, const char *part);
bool head_is_made_by(const task_setup *s, op_id op);

/* The count of floats for each sample or, if the output has three axes, for each token. It is -1 if
 * the count is not fixed, or if the output has another type or rank. */
int64_t head_width(const task_setup *s);

/* Sets the task's `width` and `per_token`. Fails unless the output has at least `least_width`
 * floats for each token (if `per_token`) or each sample (if not). */
qrt_status head_read_width(const task_setup *s, int64_t least_width, bool per_token,
                           qrt_error *error);

/* Makes each of the `width` values a class, named by config.json's "id2label". Sets `activated` if
 * the graph ends in `final_op`. */
qrt_status head_read_labels(const task_setup *s, op_id final_op, qrt_error *error);

#endif
