/* How far a changed model lies from the original, in the terms of its task. The check after
 * quantizing, `compare` and the tuner all take their measures from here. */
#ifndef QRT_JOBS_MEASURE_DIFFERENCE_H
#define QRT_JOBS_MEASURE_DIFFERENCE_H

#include "jobs/measure/errors.h"

typedef enum measure {
    MEASURE_AGREEMENT,
    MEASURE_TOKEN_AGREEMENT,
    MEASURE_NEIGHBOURS,
    MEASURE_ORDER,
    MEASURE_DIVERGENCE,
    MEASURE_COSINE,
    MEASURE_RELATIVE_ERROR,
    MEASURE_WORST_ERROR,
    MEASURES
} measure;

/* By measure: its key in JSON, and its name for the option "metric". */
extern const char *const measure_names[MEASURES];

typedef struct measure_row {
    const char *title, *meaning; /* for people */
    unsigned meanings;           /* a bit for each output_meaning that has it */
    bool is_error;               /* the original scores 0 and lower is better; else it scores 1 */
    bool is_share;               /* shown as a percentage */
} measure_row;

extern const measure_row measure_rows[MEASURES];

/* MEASURES if there is none of that name. */
measure measure_named(const char *name);
bool task_has_measure(const task *t, measure m);
const char *measure_text(arena *a, measure m, double figure);

typedef struct output_difference {
    const char *mismatch; /* why the outputs cannot be paired, and every figure is NAN; or NULL */
    size_t samples;
    /* NAN where the task has none. The last three, like the next two figures, are of the outputs
     * that the task reads. */
    double measures[MEASURES];
    double rms_error, max_error;
    double information, open_labels; /* as in choice_meter, for one choice */
    LIST(output_error) outputs;      /* that both models have, those of the task first */
    size_t task_outputs;
    output_error embedding; /* with no name unless the model embeds */
} output_difference;

/* A difference whose figures are all NAN. */
output_difference difference_unknown(const char *mismatch);

typedef struct difference_meter difference_meter;

/* `t` is the original's, and is borrowed. */
difference_meter *difference_open(arena *a, const task *t);

/* Fails if `changed` has a number that is not finite where `original` does not. */
qrt_status difference_add(difference_meter *m, const sample_outputs *original,
                          const sample_outputs *changed, qrt_error *error);

/* The greatest relative error among the outputs of the sample that was added last. */
double difference_latest_error(const difference_meter *m);

/* The result lives in `a`. `samples` is for it to show: the meter counts each excerpt of a text. */
output_difference difference_finish(arena *a, const difference_meter *m, size_t samples);

#endif
