/* Generates a text for each sample of a dataset. */
#ifndef QRT_TASKS_GENERATE_TEXTS_H
#define QRT_TASKS_GENERATE_TEXTS_H

#include "tasks/predict.h"

/* The `predict` of a task whose settings are search_settings. A prediction's details are its
 * search_output. Warns once of unknown characters, and once if outputs reached a limit that the
 * user did not set. */
qrt_status texts_generate(const task_run *run, qrt_error *error);

#endif
