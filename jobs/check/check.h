/* Measures quantized models against the original, and holds them to the default budget.
 *
 * The main evidence is held-back samples, which calibration did not see. If there are few, they may
 * miss a rare event, so calibration samples are run too. Held-back samples share any narrowness of
 * the data, so a text model is also run on text that is made up from its vocabulary. */
#ifndef QRT_JOBS_CHECK_CHECK_H
#define QRT_JOBS_CHECK_CHECK_H

#include "jobs/check/budget.h"
#include "jobs/check/reference.h"
#include "jobs/check/split.h"
#include "jobs/job.h"

typedef enum sample_source {
    SAMPLES_HELD_BACK, /* of the data, and not calibrated on */
    SAMPLES_CALIBRATION,
    SAMPLES_MADE_UP_TEXT,
    SAMPLES_MADE_UP_PICTURES, /* used only to judge the data, never to trigger a repair */
    SAMPLES_NOISE
} sample_source;

enum { MOST_SAMPLE_SETS = 3 };

typedef struct checked_set {
    sample_source source;
    const reference *reference; /* the original's outputs; owned by the checker */
    replay replay;
    budget_use budget;
} checked_set;

/* With no sets, no input could be made up, and the model was only compiled. */
typedef struct check_result {
    const char *device;
    checked_set sets[MOST_SAMPLE_SETS]; /* the strongest evidence first */
    size_t set_count;
} check_result;

typedef struct checker checker;

typedef struct check_setup {
    const model *original;
    subject subject; /* without data, its task and data are NULL */
    data_split split;
    bool trusts_data; /* the data is typical of real input, so skip the made-up text */
    bool brief;       /* use about half of the held-back samples and made-up texts */
    const job_options *options;
} check_setup;

/* Records the original's outputs on each sample set. Borrows all that `setup` points to. */
qrt_status checker_open(arena *a, const check_setup *setup, checker **result, qrt_error *error);

/* The original model on the first set's samples. With no sets, its task and data are NULL. */
subject checker_subject(const checker *c);

/* Runs `g` on every set, with the result in `a`. Fails if `g` cannot run or an output's shape
 * differs. A set on which an output is not finite uses an infinite share of the budget. */
qrt_status checker_run(arena *a, const checker *c, const graph *g, const char *stage,
                       check_result *result, qrt_error *error);

/* Records the original's outputs on the samples of `s`, in `a`, as `set->reference`. */
qrt_status checker_record_set(arena *a, const checker *c, const subject *s, checked_set *set,
                              qrt_error *error);

/* As checker_run, but for `set` alone, whose `source` and `reference` the caller has filled in. */
qrt_status checker_run_set(arena *a, const checker *c, const graph *g, const char *stage,
                           checked_set *set, qrt_error *error);

/* Whether a failure on made-up input may be due to that input. */
bool may_blame_input(qrt_status status);

/* The set whose samples come from `source`, or NULL. */
const checked_set *check_set_from(const check_result *result, sample_source source);

/* The set that uses the largest share of its budget; NULL if there are no sets. */
const checked_set *check_worst_set(const check_result *result);

/* The share of the budget that the worst set uses, or 0. */
double check_budget_used(const check_result *result);

/* The relative error of the task's outputs, or the root of the share of changed rows; infinite if
 * any output is not finite. */
double checked_error(const checked_set *set);

/* As in "a relative error of 4.1%". */
const char *checked_error_text(arena *a, const checked_set *set);

/* As in "60 held-back samples". */
const char *checked_samples_text(arena *a, const checked_set *set);

/* made_up.c: made-up samples, for checking a model without data or in addition to the data. */

/* Pairs the model of `s` with text that is made up from its vocabulary. `s->data` may be NULL.
 * Returns QRT_UNSUPPORTED if the vocabulary has no words. */
qrt_status made_up_text_subject(arena *a, const subject *s, subject *result, qrt_error *error);

/* Pairs the model with a few made-up samples: text if it has a tokenizer, else random input. */
qrt_status made_up_subject(arena *a, const model *m, const task_options *options, subject *s,
                           qrt_error *error);

#endif
