/* Scores a file of translations, one to a line, with no model. */
#ifndef QRT_TASKS_GENERATE_SCORE_H
#define QRT_TASKS_GENERATE_SCORE_H

#include "tasks/evaluate.h"

/* The labels of `data` are the references. */
qrt_status bleu_of_file(arena *a, const char *translations, const dataset *data, evaluation *result,
                        qrt_error *error);

#endif
