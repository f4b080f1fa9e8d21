/* The clean-up that BERT's tokenizer applies before it splits text. */
#ifndef QRT_TASKS_BERT_NORMALIZER_H
#define QRT_TASKS_BERT_NORMALIZER_H

#include "tasks/tokenizer/workspace.h"

typedef struct bert_normalizer {
    bool clean;            /* drop control characters, and turn all white space into spaces */
    bool separate_chinese; /* put spaces around each ideograph */
    bool strip_accents, lowercase;
} bert_normalizer;

void bert_normalize(const bert_normalizer *n, workspace *w, span text);

#endif
