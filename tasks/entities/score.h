/* Scores the tags of words, as seqeval does by default. A sample's text is its words, with one
 * space between them, and its label lists a tag for each. */
#ifndef QRT_TASKS_ENTITIES_SCORE_H
#define QRT_TASKS_ENTITIES_SCORE_H

#include "tasks/classify/tally.h"
#include "tasks/metrics/labels.h"

#include <stdio.h>

typedef LIST(size_t) class_list;

typedef struct tag_tally {
    arena *arena;
    const dataset *data;
    label_set *labels;
    size_t outside;                 /* the class of a word that is no entity; may be the count */
    class_list expected, predicted; /* by word, of the latest sample */
    class_totals entities;
} tag_tally;

/* Fails on the first sample whose tags do not fit its words or the model. */
qrt_status tag_tally_open(arena *a, const dataset *data, label_set *labels, tag_tally *t,
                          qrt_error *error);

/* Data sets and models often number the same tags differently, and nothing else would show it. */
void tag_tally_warn_of_numbers(const tag_tally *t);

/* `p` was made with AGGREGATE_NONE. A word has the label of its first token. Unless `predictions`
 * is NULL, writes a line of those labels there. */
qrt_status tag_tally_add(tag_tally *t, const prediction *p, FILE *predictions, qrt_error *error);

void tag_tally_finish(const tag_tally *t, evaluation *result);

#endif
