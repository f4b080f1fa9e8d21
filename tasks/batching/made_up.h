/* Seeded inputs for a model, for when there is no data. They hide no work: ids lie anywhere in the
 * vocabulary, and masks are all ones. */
#ifndef QRT_TASKS_BATCHING_MADE_UP_H
#define QRT_TASKS_BATCHING_MADE_UP_H

#include "tasks/task.h"

/* Gives `t`, whose type and shape are set, its data. `random` is the generator's state. */
qrt_status made_up_fill(arena *a, const task_input *input, uint64_t *random, tensor *t,
                        qrt_error *error);

/* Arrays of `samples` samples for every input of `g`, shaped as made_up_shapes chooses. `binds` is
 * as for task_options. */
qrt_status made_up_dataset(arena *a, const graph *g, const char *const *binds, size_t samples,
                           dataset **data, qrt_error *error);

#endif
