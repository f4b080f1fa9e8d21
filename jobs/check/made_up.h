/* Made-up samples, for checking a model without data or in addition to the data. */
#ifndef QRT_JOBS_CHECK_MADE_UP_H
#define QRT_JOBS_CHECK_MADE_UP_H

#include "jobs/job.h"

/* Pairs the model of `s` with text that is made up from its vocabulary. `s->data` may be NULL.
 * Returns QRT_UNSUPPORTED if the vocabulary has no words. */
qrt_status made_up_text_subject(arena *a, const subject *s, subject *result, qrt_error *error);

/* Pairs the model with a few made-up samples: text if it has a tokenizer, else random input. */
qrt_status made_up_subject(arena *a, const model *m, const task_options *options, subject *s,
                           qrt_error *error);

#endif
