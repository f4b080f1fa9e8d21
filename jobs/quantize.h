/* `quantize`: from a model's path to a quantized model on disk that has been reloaded and checked.
 * The steps are in jobs/quantize/. */
#ifndef QRT_JOBS_QUANTIZE_H
#define QRT_JOBS_QUANTIZE_H

#include "jobs/check/check.h"
#include "jobs/save/recipe.h"
#include "quant/tune/tune.h"

/* Callbacks that a program may give instead of data files. Either may be NULL. */
typedef struct caller_parts {
    void *user;
    /* Makes a dataset of at least one sample for `m`, in `a`. Stops once it has `wanted`. */
    qrt_status (*samples)(void *user, arena *a, const model *m, size_t wanted, dataset **data,
                          qrt_error *error);
    /* Scores the model at `path`; higher is better. QRT_CANCELLED aborts the whole job. */
    qrt_status (*score)(void *user, const char *path, double *score, qrt_error *error);
} caller_parts;

/* Whether the data is used for calibration as well as for the check. */
typedef enum calibration_mode {
    CALIBRATE_AUTO, /* unless that makes the model worse */
    CALIBRATE_ON,
    CALIBRATE_ALL, /* as ON, but only samples beyond `samples` are held back */
    CALIBRATE_OFF,
    CALIBRATE_WIDENED /* on made-up pictures too */
} calibration_mode;

/* Indexed by calibration_mode; NULL-terminated. */
extern const char *const calibration_mode_names[];

/* Trials are scored by the caller's scoring function if there is one, else on `data`, else on the
 * caller's samples. Zero is the default for every field except `goal`. */
typedef struct tuning_options {
    bool wanted;
    const char *data, *labels; /* `labels` is as in data_options */
    const char *metric; /* by default the task's main metric, or without labels "agreement" */
    accuracy_goal goal;
    size_t max_trials;
    double timeout; /* in seconds, counted from before the evaluation data is read */
    /* Called after each trial, unless NULL. `user` is that of the job's watcher. */
    void (*report)(void *user, const char *metric, const tune_trial *trial, double baseline);
} tuning_options;

/* The values that `metric` may have, NULL-terminated: the task types' metrics, and then the
 * measures of measure/difference.h, which need no labels. */
const char *const *tuning_metrics(arena *a);

typedef enum tuning_end {
    TUNING_FINISHED,
    TUNING_OUT_OF_TRIALS,
    TUNING_OUT_OF_TIME,
    TUNING_INTERRUPTED
} tuning_end;

typedef struct tuning_result {
    const char *metric;
    size_t samples; /* 0 with a scoring function */
    tuning_end end;
    tune_result search;
} tuning_result;

/* quantize_job_from fills this in from the options. */
typedef struct quantize_job {
    const char *model, *output;
    const char *data; /* to calibrate on, or NULL */
    size_t samples;
    calibration_mode calibrate;
    bool no_repair, allow_over_budget;
    caller_parts caller;
    rule_list rules, tuned; /* as for quantize_options */
    tuning_options tuning;  /* the data limit and labels of `common` apply to its data only */
    recipe_entries recipe;  /* what the result records besides the rules */
    job_options common;
} quantize_job;

typedef struct quantize_outcome {
    quantize_report report;
    const dataset *data; /* or NULL */
    size_t samples;      /* how many were calibrated on */
    size_t bytes_before, bytes_after;
    const char *data_unused;  /* why qrt chose not to calibrate on the data, or NULL */
    const char *data_widened; /* why it chose to add made-up pictures, or NULL */
    check_result check;
    double seconds_before, seconds_after; /* per sample at batch 1; NAN if none ran */
    const tuning_result *tuning;          /* NULL if there was none */
    const tune_result *repair;            /* NULL unless the first model was over the budget */
    bool saved;
} quantize_outcome;

/* The watcher is first called just before any file is created. The output appears atomically. A
 * model that stays over the default budget is reported but not saved. A tuning goal replaces that
 * budget: the best model is saved even if it misses the goal or the watcher cancels. A model that
 * meets the goal is refused only if the check finds outputs that are not finite. */
qrt_status quantize_job_run(arena *a, const quantize_job *job, quantize_outcome *outcome,
                            qrt_error *error);

#endif
