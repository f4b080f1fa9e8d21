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

static inline bool aggregates_words(aggregation how)
{
    return how != AGGREGATE_SIMPLE && how != AGGREGATE_NONE;
}

typedef struct labelled_token {
    token_place place;
    bool continues_word;
    bool after_cut; /* two excerpts meet before it, inside a word, so a "B-" begins nothing */
    size_t class;   /* the likeliest */
    float score;    /* its probability */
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

/* Gives each token the class that its word has under `how`, which aggregates words. */
void labels_spread_over_words(const task *t, aggregation how, labelled_text *l);

/* Whether these neighbours, or the words that they stand for, belong to one entity. */
bool tokens_share_entity(const task *t, const labelled_token *before, const labelled_token *after);

/* Overwrites `labelled`. The entities and their texts belong to `a`. */
entity_list entities_group(arena *a, const task *t, aggregation how, const char *text,
                           labelled_text labelled);

/* seams.c: joins the labels that a long text's excerpts gave to its tokens. */

typedef struct labelled_excerpt {
    size_t first; /* how many of the text's tokens come before it */
    labelled_text labelled;
} labelled_excerpt;

labelled_text labels_create(arena *a, const task *t, size_t tokens, bool with_probabilities);

/* The excerpts, which this overwrites, cover the text, and each goes further than the one before.
 * The result may borrow from them. */
labelled_text excerpts_join(arena *a, const task *t, aggregation how, labelled_excerpt *excerpts,
                            size_t count);

/* tagging.c: finds each text's entities, from a model's scores for its tokens. In a run
 * `for_scoring`, tokens are not grouped: each is reported as an entity. */
qrt_status entities_predict(const task_run *run, qrt_error *error);

/* score.c: scores the tags of words, as seqeval does by default. A sample's text is its words, with
 * one space between them, and its label lists a tag for each. */
extern const task_scorer entity_scorer;

#endif
