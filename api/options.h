/* The options of qrt_model_open and qrt_generate. What is read is copied into `a`. */
#ifndef QRT_API_OPTIONS_H
#define QRT_API_OPTIONS_H

#include "tasks/task.h"

/* Reads {key, value, ..., NULL}. With `session` NULL, takes only the keys that a call may set. */
qrt_status model_options_parse(arena *a, const char *const *pairs, task_options *options,
                               session_options *session, qrt_error *error);

#endif
