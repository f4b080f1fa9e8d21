/* Exact match and F1, as SQuAD's official scripts for versions 1.1 and 2.0 compute them. */
#ifndef QRT_TASKS_ANSWER_SCORE_H
#define QRT_TASKS_ANSWER_SCORE_H

#include "tasks/evaluate.h"

typedef struct answer_score {
    bool exact;
    double f1;
} answer_score;

/* The best score against any of the answers in `label`. With `version_2`, a label with no words
 * says that there is no answer. Frees what it takes from `a`. */
answer_score answer_compare(arena *a, span predicted, span label, bool version_2);

/* Fails on a cell that holds a list of answers as Python prints one, which no answer would match.
 */
qrt_status answer_labels_check(arena *a, const dataset *data, qrt_error *error);

/* Warns if some questions have no answer, and the task must always give one. */
void answer_warn_of_unanswerable(arena *a, const task *t, const dataset *data);

typedef struct answer_tally {
    size_t samples, exact;
    double f1;
} answer_tally;

/* Counts `predicted` as the answer for a sample. */
void answer_tally_add(answer_tally *t, arena *a, const dataset *data, size_t index, span predicted);

/* Fills in all but the speed, after at least one sample. */
void answer_tally_finish(const answer_tally *t, evaluation *result);

/* Scores a file that has an answer on each line, or one JSON object of answers by question id. */
qrt_status answer_file_score(arena *a, const char *path, const dataset *data, evaluation *result,
                             qrt_error *error);

#endif
