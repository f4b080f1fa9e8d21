/* The part of a task that takes text: its tokenizer, prefix, length and excerpts. */
#ifndef QRT_TASKS_TEXT_H
#define QRT_TASKS_TEXT_H

#include "tasks/head.h"

enum { MAX_TEXT_TOKENS = 1 << 20 };

/* For the `options` of a type whose long text runs in excerpts. */
extern const option doc_stride_option;

/* Loads the tokenizer and chooses the length. */
qrt_status text_open(const task_setup *s, const task_options *options, qrt_error *error);

/* Sets the prefix and the overlap of excerpts. */
qrt_status text_configure(arena *a, const char *prefix, const arguments *given, task *t,
                          qrt_error *error);

/* What the tokenizer is given: `text` itself, or its prefixed and lower-cased form in `buffer`. */
const char *task_prepared_text(arena *a, const task *t, char_list *buffer, const char *text);

/* Fails if the task takes no text, or if its length leaves no room for the texts of `data`. */
qrt_status task_check_text(const task *t, const dataset *data, qrt_error *error);

#endif
