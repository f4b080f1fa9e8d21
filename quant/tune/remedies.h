/* The remedies that the tuner can apply to a layer, ranked by error removed for their cost. */
#ifndef QRT_QUANT_TUNE_REMEDIES_H
#define QRT_QUANT_TUNE_REMEDIES_H

#include "quant/tune/tune.h"

typedef struct remedy_setting {
    rule_key key;
    const char *value;
} remedy_setting;

typedef struct remedy {
    const char *name;
    double cost; /* in time and memory, roughly, for a layer of average size */
    bool needs_data, run_time_scales, computes_in_float;
    bool linear_only;               /* not applicable to a Conv */
    const remedy_setting *settings; /* the main setting first; ends with a NULL value */
} remedy;

/* A move applies a remedy to a layer, replacing the remedy of any earlier move. */
typedef struct move {
    size_t layer; /* below the ranking's layer_count */
    const node *node;
    const remedy *remedy;
    double gain, cost; /* the noise removed and the cost added, beyond that earlier move */
} move;

typedef struct ranking {
    /* Highest gain / cost first, except that one layer's moves go from cheap to costly. Even after
     * all the moves, at least one layer stays quantized. */
    LIST(move) moves;
    size_t layer_count;
    struct ranker *ranker; /* the measurements */
} ranking;

/* Ranks the moves for `first`, the untuned graph that `report` describes, by measuring each layer's
 * noise as it is and under each remedy. */
qrt_status rank_moves(arena *a, quantizer *q, const graph *original, const graph *first,
                      const quantize_report *report, const tune_options *options,
                      const tune_callbacks *callbacks, ranking *result, qrt_error *error);

/* Keeps the first `count` moves and ranks the rest again, after using the `effect` callback to find
 * which layers cause the remaining noise. */
qrt_status rank_moves_again(ranking *ranked, size_t count, qrt_error *error);

/* Each layer's noise once `moves` have been made. The list is in the ranking's arena. */
layer_noise *noise_after(const ranking *ranked, const move *moves, size_t count);

/* Appends the rules that give the remedy to the layer, as far as the options' scope allows. */
qrt_status remedy_add_rules(arena *a, const remedy *r, const node *layer,
                            const tune_options *options, rule_list *rules, qrt_error *error);

/* effects.c: measures how much of each layer's error reaches the model's outputs. An error may be
 * small where it arises and huge after a Log, or large and of no consequence. */
typedef struct effect_setup {
    quantizer *quantizer;
    const tune_callbacks *callbacks;
    const rule_list *changes;  /* the rules that the search has added so far */
    const layer_noise *layers; /* those that the search may change, in the graph's order */
    size_t count;
} effect_setup;

/* Sets factors[i] to the ratio of the noise that layer i causes at the outputs to the layer's own
 * noise. Runs of neighbouring layers are quantized alone and measured by the `effect` callback. The
 * most harmful run is split in two, at most 12 times. */
qrt_status measure_effects(arena *a, const effect_setup *p, double *factors, qrt_error *error);

#endif
