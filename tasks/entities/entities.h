/* The parts of token classification, which entities.c makes into a task type. */
#ifndef QRT_TASKS_ENTITIES_ENTITIES_H
#define QRT_TASKS_ENTITIES_ENTITIES_H

#include "tasks/evaluate.h"
#include "tasks/predict.h"
#include "tasks/task.h"

/* grouping.c: from a text's labelled tokens to its entities, as transformers' pipeline groups them.
 */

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

/* tagging.c: finds each text's entities, from a model's scores for its tokens. In a run
 * `for_scoring`, tokens are not grouped: each is reported as an entity. */
qrt_status entities_predict(const task_run *run, qrt_error *error);

/* score.c: scores the tags of words, as seqeval does by default. A sample's text is its words, with
 * one space between them, and its label lists a tag for each. */
extern const task_scorer entity_scorer;

#endif
