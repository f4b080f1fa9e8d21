/* Text drawn from a tokenizer's vocabulary. It means nothing, but has the word frequencies, the
 * punctuation and the range of lengths of ordinary text. */
#ifndef QRT_TASKS_BATCHING_MADE_UP_TEXT_H
#define QRT_TASKS_BATCHING_MADE_UP_TEXT_H

#include "tasks/task.h"

/* `count` texts or pairs, at least one, that fit the task's length. They are the same on every
 * call, and a greater count adds to them. QRT_UNSUPPORTED if the task has no tokenizer with words.
 */
qrt_status made_up_texts(arena *a, const task *t, bool pairs, size_t count, dataset **data,
                         qrt_error *error);

#endif
