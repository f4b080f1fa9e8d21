/* The interface of a subword model: WordPiece, BPE or Unigram. Added tokens, truncation and the
 * special tokens around a text are the same for every model, and are handled in encode.c. */
#ifndef QRT_TASKS_SUBWORD_H
#define QRT_TASKS_SUBWORD_H

#include "tasks/tokenizer/vocabulary.h"
#include "tasks/tokenizer/workspace.h"

/* The first member of each model's own struct. */
typedef struct subword_model subword_model;
struct subword_model {
    vocabulary vocabulary;
    size_t size; /* added tokens take their ids from here on */

    /* Writes a stretch of the original text to the workspace, which is empty. */
    void (*normalize)(const subword_model *self, workspace *w, span text);

    /* Adds the tokens of a part of the normalized text, which is not empty. */
    void (*split)(const subword_model *self, workspace *w, span normalized);

    /* If `token` starts a word, its text without the word-start marker; otherwise an empty span. */
    span (*word_of)(const subword_model *self, arena *a, span token);

    /* Appends a token's text. `spell` and `tokens` are NULL in a model that cannot decode. */
    void (*spell)(const subword_model *self, arena *a, span token, bool first, char_list *text);
    const span *tokens; /* by id */
};

#endif
