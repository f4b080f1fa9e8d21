/* What each input of a text model is for, and which output holds its answer. */
#ifndef QRT_TASKS_ROLES_H
#define QRT_TASKS_ROLES_H

#include "tasks/task.h"

#define NO_OUTPUT SIZE_MAX

/* Describes each input of `g` in `inputs`. Its role comes from `binds`, or else from its name. Sets
 * `output` to the index of the output that `binds` names, or to NO_OUTPUT. */
qrt_status roles_assign(arena *a, const graph *g, const char *const *binds, task_input *inputs,
                        size_t *output, qrt_error *error);

/* Fails unless text can fill every input. */
qrt_status roles_check_for_text(const task *t, qrt_error *error);

/* The first input with the role, or NULL. */
const task_input *role_input(const task *t, input_role role);

#endif
