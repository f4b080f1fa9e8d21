/* A model on made-up samples, for checking it when there is no data, or beside the data. */
#ifndef QRT_JOBS_CHECK_MADE_UP_H
#define QRT_JOBS_CHECK_MADE_UP_H

#include "jobs/job.h"

/* The model of `s` on text that is made up from its vocabulary. `s->data` may be NULL.
 * QRT_UNSUPPORTED if the vocabulary has no words. */
qrt_status made_up_text_subject(arena *a, const subject *s, subject *result, qrt_error *error);

/* The model on a few samples that are made up, for when there is no data: text if it has a
 * tokenizer, and otherwise noise. */
qrt_status made_up_subject(arena *a, const model *m, const task_options *options, subject *s,
                           qrt_error *error);

#endif
