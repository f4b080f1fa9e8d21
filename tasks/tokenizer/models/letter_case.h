/* What a WordPiece vocabulary shows about the text that it was learned from. */
#ifndef QRT_TASKS_TOKENIZER_MODELS_LETTER_CASE_H
#define QRT_TASKS_TOKENIZER_MODELS_LETTER_CASE_H

#include "tasks/tokenizer/vocabulary.h"

/* Each is true if too many tokens could never occur in text that was lowered, or stripped. */
typedef struct letter_case {
    bool has_capitals, has_accents;
} letter_case;

letter_case letter_case_of(const vocabulary *v);

#endif
