/* Searches for the smallest change to a quantized model that keeps its score within a given loss.
 *
 * The first trial is the model that the quantizer's rules give. If it loses too much, each layer's
 * error is measured once under each remedy, and the remedies are ranked by error removed for their
 * cost. Each later trial applies enough of them to halve the remaining error. Once a trial meets
 * the goal, bisection reverts the changes that matter least.
 *
 * A caller that can measure the error at the outputs gets a better ranking: see remedies.h. */
#ifndef QRT_QUANT_TUNE_TUNE_H
#define QRT_QUANT_TUNE_TUNE_H

#include "quant/quantize.h"

#define DEFAULT_MAX_TRIALS 20

typedef struct accuracy_goal {
    double drop;   /* the loss that is accepted; a negative one asks for a gain */
    bool relative; /* `drop` is a share of the original's score */
} accuracy_goal;

/* Reads "0.01", or "1%" as relative. `what` names the option in the message. */
qrt_status goal_parse(arena *a, const char *what, const char *text, accuracy_goal *goal,
                      qrt_error *error);

/* Which of a layer's settings the remedies may change. */
typedef enum tune_scope {
    CHANGE_ANY,
    CHANGE_UNSET, /* those that the quantizer's rules do not set, or set to auto */
    CHANGE_NONE   /* the search only finds the worst layers */
} tune_scope;

typedef struct tune_options {
    accuracy_goal goal;
    bool lower_is_better;
    /* The score is proportional to the size of the error, so a trial that is far off shows that
     * the next may take a longer step. */
    bool score_is_error;
    tune_scope scope;
    size_t samples;            /* how many samples a score covers, to warn of too few; or 0 */
    size_t max_trials;         /* 0 for the default */
    quantize_options quantize; /* the quantizer's */
} tune_options;

typedef struct layer_change {
    const char *node, *remedy;
} layer_change;

typedef struct layer_noise {
    const char *node;
    double noise; /* a power, in any unit that all layers share */
} layer_noise;

typedef struct tune_trial {
    size_t number; /* from 1; 0 for a model that was never scored */
    double score;  /* NAN if there is none, as when the model's output is not finite */
    bool met;
    LIST(layer_change) changes; /* highest gain / cost first */
    size_t in_float;            /* how many layers are in float, for any reason */
    size_t slowed;              /* changed layers that now compute in float */
} tune_trial;

/* Any callback may end the search with QRT_CANCELLED. The result is then the best model so far. */
typedef struct tune_callbacks {
    void *user;
    /* Scores the original, and then each trial's graph. QRT_INVALID fails only that trial. */
    qrt_status (*score)(void *user, const graph *g, double *score, qrt_error *error);
    /* Restarts the samples on which layers are measured. They must be the same at each call. */
    qrt_status (*start_samples)(void *user, quantize_callbacks *samples, qrt_error *error);
    /* After each trial. `baseline` is the original's score. */
    void (*report)(void *user, const tune_trial *trial, double baseline);
    /* Watches while a trial's graph is made. The first graph is finished even if it cancels, so
     * that there is a result. */
    watcher watcher;
    /* May be NULL. Measures the power of the error in a graph's outputs, on a few samples. Layers
     * are then ranked by their effect on the outputs. Failures are treated as for `score`. */
    qrt_status (*effect)(void *user, const graph *g, double *noise, qrt_error *error);
} tune_callbacks;

typedef enum tune_end {
    TUNE_FINISHED, /* there was nothing left to try */
    TUNE_OUT_OF_TRIALS,
    TUNE_CANCELLED
} tune_end;

/* The best model is the last to meet the goal, or else the one with the best score. */
typedef struct tune_result {
    tune_end end;
    double baseline, needed; /* the original's score, and the worst that meets the goal; or NAN */
    LIST(tune_trial) trials;
    tune_trial best;
    graph *graph;
    quantize_report report;
    rule_list rules; /* the rules that give `graph`, when added to the quantizer's */
    /* The quantized layers of `graph`, noisiest first. Empty if the search ended before they were
     * measured. */
    LIST(layer_noise) worst;
} tune_result;

/* Runs the search. `q` is the quantizer of `original`, calibrated if there is data. The result
 * lives in `a`, and `q` must outlast the result's graph. */
qrt_status tune(arena *a, quantizer *q, const graph *original, const tune_options *options,
                const tune_callbacks *callbacks, tune_result *result, qrt_error *error);

#endif
