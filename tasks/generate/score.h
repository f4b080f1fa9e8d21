/* Scores generated text by BLEU. The data's labels are the references. */
#ifndef QRT_TASKS_GENERATE_SCORE_H
#define QRT_TASKS_GENERATE_SCORE_H

#include "tasks/evaluate.h"

extern const task_scorer generation_scorer;

#endif
