/* Sets of arrays as a model's inputs. A set is cut into samples along its first axis where the
 * graph shows them to be independent. Otherwise it is one sample, which is fed whole. */
#ifndef QRT_TASKS_BATCHING_FEEDS_H
#define QRT_TASKS_BATCHING_FEEDS_H

#include "tasks/data/arrays.h"
#include "tasks/task.h"

typedef struct feed_inputs {
    tensor *tensors; /* by input of the task, each of that input's rank, in the array's own type */
    size_t rows;     /* the first extent that all of them have, or 0 if they differ */
    bool all_lacked_an_axis;
} feed_inputs;

/* Loads `set`, one of `arrays`, and finds each input's array. An array that lacks the first axis
 * gets a first axis of 1, unless the dataset is a single file. The result belongs to `a`. */
qrt_status feed_inputs_load(arena *a, const task *t, const array_data *arrays, const array_set *set,
                            feed_inputs *inputs, qrt_error *error);

/* Checks each set of `data` against `g`, the graph of `t`, and counts the set's samples. Holds one
 * file in memory at a time. */
qrt_status feeds_divide(arena *a, const task *t, const graph *g, dataset *data, qrt_error *error);

/* Fails if a set that is fed whole has a label for each of its rows. */
qrt_status feeds_check_scorable(const task *t, const array_data *arrays, int label_rank,
                                qrt_error *error);

#endif
