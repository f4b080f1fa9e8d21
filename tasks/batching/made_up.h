/* Synthetic inputs for when there is no data. They are seeded, so every call gives the same ones.
 */
#ifndef QRT_TASKS_BATCHING_MADE_UP_H
#define QRT_TASKS_BATCHING_MADE_UP_H

#include "tasks/task.h"

/* Sets the type and shape of `tensors`, one for each input of `g`, to shapes that the graph accepts
 * and that are typical of real use. `has_batch` says that the inputs' first axis is known to be a
 * batch axis, which is then 1 unless the graph fixes it. */
qrt_status made_up_shapes(arena *a, const graph *g, bool has_batch, tensor *tensors,
                          qrt_error *error);

/* Allocates and fills the data of `t`, whose type and shape are set. The model can skip no work:
 * ids cover the whole vocabulary, and masks are all ones. `random` is the generator's state. */
qrt_status made_up_fill(arena *a, const task_input *input, uint64_t *random, tensor *t,
                        qrt_error *error);

/* `samples` samples of such arrays for every input of `g`. `binds` is as in task_options. */
qrt_status made_up_dataset(arena *a, const graph *g, const char *const *binds, size_t samples,
                           dataset **data, qrt_error *error);

/* `count` texts or pairs, at least one, that fit the task's length. A greater count gives the same
 * texts first. Returns QRT_UNSUPPORTED if the task has no tokenizer with whole words. */
qrt_status made_up_texts(arena *a, const task *t, bool pairs, size_t count, dataset **data,
                         qrt_error *error);

/* `count` pictures, at least one, of an endless fixed series, starting with number `first`. */
dataset *made_up_pictures(arena *a, size_t first, size_t count);

#endif
