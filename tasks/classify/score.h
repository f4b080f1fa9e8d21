/* The scorers of the three task types in this folder. */
#ifndef QRT_TASKS_CLASSIFY_SCORE_H
#define QRT_TASKS_CLASSIFY_SCORE_H

#include "tasks/classify/tally.h"

extern const task_scorer classification_scorer, multi_label_scorer, regression_scorer;

const answer_form *form_of_type(const task_type *type);

/* "top5" is the last metric of classification, and only for models with more classes than this. */
enum { TOP_CLASSES = 5 };

/* Fails if a column of names contradicts the data's numeric labels, unless the user maps them. */
qrt_status check_label_names(const label_set *set, const dataset *data, qrt_error *error);

/* Fails if the labels were taken from a column such as "score", though another has the model's
 * names for the classes and disagrees with it. */
qrt_status check_label_column(label_set *set, const dataset *data, qrt_error *error);

/* score_order.c: warns if numeric labels seem to be in another order than the model's classes.
 * `confusion` counts the samples by expected class, and then by predicted class. */
enum { MAX_REORDERED_CLASSES = 256 };
void warn_of_label_order(const tally *t, const size_t *confusion);

/* The `score_file` of all three. Unless the type is named, the file's content decides. */
qrt_status classes_score_file(arena *a, const char *path, const dataset *data,
                              const task_type *named, evaluation *result, qrt_error *error);

#endif
