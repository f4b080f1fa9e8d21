/* How far a changed model's outputs are from the original's, in measures that suit the task. The
 * check after quantizing, `compare` and the tuner all use these measures. */
#ifndef QRT_JOBS_MEASURE_DIFFERENCE_H
#define QRT_JOBS_MEASURE_DIFFERENCE_H

#include "jobs/measure/errors.h"

typedef enum measure {
    MEASURE_AGREEMENT,
    MEASURE_TOKEN_AGREEMENT,
    MEASURE_NEIGHBOURS,
    MEASURE_ORDER,
    MEASURE_ROW_AGREEMENT,
    MEASURE_LENGTH_ERROR,
    MEASURE_DIVERGENCE,
    MEASURE_COSINE,
    MEASURE_RELATIVE_ERROR,
    MEASURE_WORST_ERROR,
    MEASURES
} measure;

/* By measure: its key in JSON, and its name for the option "metric". */
extern const char *const measure_names[MEASURES];

typedef struct measure_row {
    const char *title, *meaning; /* the text that reports show */
    unsigned meanings;           /* a bit for each output_meaning that has this measure */
    bool is_error;               /* the original scores 0 and lower is better; else it scores 1 */
    bool is_share;               /* shown as a percentage */
    unsigned forms;              /* a task also has it if an output's form_kind has a bit here */
} measure_row;

extern const measure_row measure_rows[MEASURES];

/* MEASURES if there is none of that name. */
measure measure_named(const char *name);
bool task_has_measure(const task *t, measure m);
const char *measure_text(arena *a, measure m, double figure);

typedef struct output_difference {
    const char *mismatch; /* NULL, or why the outputs cannot be paired: every figure is then NAN */
    size_t samples;
    /* NAN for a measure that the task lacks. The last three measures, `rms_error` and `max_error`
     * cover only the outputs that the task reads. */
    double measures[MEASURES];
    double rms_error, max_error;
    double information, undecided_labels; /* as in choice_meter, averaged over the choices */
    LIST(output_error) outputs;           /* those that both models have, the task's first */
    size_t task_outputs;
    size_t listed_rows;     /* how many rows the original selected, in all */
    output_error embedding; /* its name is NULL unless the task gives embeddings */
} output_difference;

/* A difference whose figures are all NAN. */
output_difference difference_unknown(const char *mismatch);

typedef struct difference_meter difference_meter;

/* Borrows `t`, which is the original model's task. */
difference_meter *difference_open(arena *a, const task *t);

/* Fails if `changed` has a number that is not finite where `original` does not. */
qrt_status difference_add(difference_meter *m, const sample_outputs *original,
                          const sample_outputs *changed, qrt_error *error);

/* The greatest relative error among the outputs of the sample that was added last. */
double difference_latest_error(const difference_meter *m);

/* The result lives in `a`. The caller gives `samples`, since the meter counts excerpts of texts. */
output_difference difference_finish(arena *a, const difference_meter *m, size_t samples);

#endif
