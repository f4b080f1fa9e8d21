/* What a model's outputs mean. */
#ifndef QRT_TASKS_HEAD_H
#define QRT_TASKS_HEAD_H

#include "core/formats/config.h"
#include "tasks/task.h"

/* Sets the task's kind, labels and all that describes its output. `t->output` is the bound output
 * or NO_OUTPUT, `name` is one of task_names or NULL, and `config` is the model's config.json. */
qrt_status head_infer(arena *a, const graph *g, const config_file *config, const char *name,
                      task *t, qrt_error *error);

/* Reads the text of --task. */
qrt_status task_kind_parse(const char *name, task_kind *kind, qrt_error *error);

#endif
