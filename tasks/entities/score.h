/* Scores the tags of words, as seqeval does by default. A sample's text is its words, with one
 * space between them, and its label lists a tag for each. */
#ifndef QRT_TASKS_ENTITIES_SCORE_H
#define QRT_TASKS_ENTITIES_SCORE_H

#include "tasks/evaluate.h"

extern const task_scorer entity_scorer;

#endif
