/* From a text's labelled tokens to its entities, as transformers' pipeline groups them. */
#ifndef QRT_TASKS_ENTITIES_GROUPING_H
#define QRT_TASKS_ENTITIES_GROUPING_H

#include "tasks/task.h"

/* The label of what is no entity. */
#define OUTSIDE_LABEL "O"

typedef struct labelled_token {
    token_place place;
    bool continues_word;
    size_t class; /* the likeliest */
    float score;  /* its probability */
} labelled_token;

typedef struct labelled_text {
    labelled_token *tokens;
    size_t count;
    float *probabilities; /* [count, classes] for AGGREGATE_AVERAGE; else NULL */
} labelled_text;

typedef LIST(entity) entity_list;

/* Uses `labelled` up. The entities and their texts belong to `a`. */
entity_list entities_group(arena *a, const task *t, const char *text, labelled_text labelled);

#endif
