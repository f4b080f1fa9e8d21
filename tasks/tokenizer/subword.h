/* What one kind of tokenizer supplies. Added tokens, truncation and the special tokens around a
 * text are the same for all kinds, and are handled around this. */
#ifndef QRT_TASKS_SUBWORD_H
#define QRT_TASKS_SUBWORD_H

#include "tasks/tokenizer/tokenizer.h"

/* No token is longer, which keeps matching linear in the text. */
#define MAX_TOKEN_BYTES 1024

/* The first member of each kind's own struct. */
typedef struct subword_model subword_model;
struct subword_model {
    size_t size; /* of the vocabulary */

    /* Appends the normalized text. */
    void (*normalize)(const subword_model *self, arena *a, span text, char_list *normalized);

    /* Appends the ids of normalized text. */
    void (*split)(const subword_model *self, arena *a, span normalized, id_list *ids);

    /* The id of a whole token, or -1. */
    int32_t (*find)(const subword_model *self, span token);

    /* The token of an id below `size`, and the text that a token stands for, which is appended.
     * Both are NULL in a model that does not decode. */
    span (*token)(const subword_model *self, int32_t id);
    void (*spell)(const subword_model *self, arena *a, span token, bool first, char_list *text);
};

#endif
