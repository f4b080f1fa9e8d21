/* Generates a text for each sample of a dataset. */
#ifndef QRT_TASKS_GENERATE_TEXTS_H
#define QRT_TASKS_GENERATE_TEXTS_H

#include "tasks/task.h"

/* Called after every step for each sample that goes on, and once with `is_last` when it has ended.
 * `piece` is what has become certain of its text, which may be nothing. A sample's pieces add up to
 * its prediction's text. A failure ends the run. */
typedef qrt_status (*piece_sink)(void *user, size_t index, const char *piece, bool is_last,
                                 qrt_error *error);

/* task_predict for generation; `stream` may be NULL. Warns once of unknown characters, and once
 * if outputs reached a limit that the user did not set. */
qrt_status texts_generate(arena *a, const task *t, qrt_request *request, const dataset *data,
                          piece_sink stream, prediction_sink sink, void *user, qrt_error *error);

#endif
