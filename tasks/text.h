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

/* A zeroed one is empty; encoding into it again reuses its memory. */
typedef struct text_encoder {
    encoding encoding;
    char_list text[2], pair[2]; /* working memory */
} text_encoder;

/* tokenizer_encode, after the task's prefix and its other changes to the text. */
void task_encode(arena *a, const task *t, const char *text, const char *pair, size_t max_length,
                 text_encoder *e);

/* Fails if the task takes no text, or if its length leaves no room for the texts of `data`. */
qrt_status task_check_text(const task *t, const dataset *data, qrt_error *error);

#endif
