/* From a text's labelled tokens to its entities, as transformers' pipeline groups them. */
#ifndef QRT_TASKS_ENTITIES_GROUPING_H
#define QRT_TASKS_ENTITIES_GROUPING_H

#include "tasks/task.h"

/* The label of a token outside any entity. */
#define OUTSIDE_LABEL "O"

/* transformers' aggregation strategy. The task's `settings` points to one. */
typedef enum aggregation {
    AGGREGATE_SIMPLE,
    AGGREGATE_FIRST,
    AGGREGATE_AVERAGE,
    AGGREGATE_MAX,
    AGGREGATE_NONE
} aggregation;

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

typedef struct entity {
    const char *label; /* such as "PER"; it lasts as long as the task */
    const char *text;  /* cut from the sample's text */
    size_t offset;     /* of `text` in the sample's, in bytes */
    size_t start, end; /* the same place, in characters */
    float score;
} entity;

/* Entities in the text's order. A prediction's `details` points to one such list. */
typedef LIST(entity) entity_list;

/* Overwrites `labelled`. The entities and their texts belong to `a`. */
entity_list entities_group(arena *a, const task *t, aggregation how, const char *text,
                           labelled_text labelled);

#endif
