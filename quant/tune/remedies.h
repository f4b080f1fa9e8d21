/* What the tuner can do for a layer, and in which order it is worth doing. */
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
    bool linear_only;               /* a Conv has no such form */
    const remedy_setting *settings; /* the main setting first; ends with a NULL value */
} remedy;

/* Gives a layer a remedy, in place of any that an earlier move gave it. */
typedef struct move {
    size_t layer; /* below the ranking's layer_count */
    const node *node;
    const remedy *remedy;
    double gain, cost; /* the noise that it removes and what it costs, beyond that earlier move */
} move;

typedef struct ranking {
    /* The most gain for the cost first, but each layer's own from cheap to dear. All of them
     * together leave one layer out of float. */
    LIST(move) moves;
    size_t layer_count;
    struct ranker *ranker; /* what was measured */
} ranking;

/* Measures each layer of `first`, the untuned graph that `report` describes, and under each remedy.
 */
qrt_status rank_moves(arena *a, quantizer *q, const graph *original, const graph *first,
                      const quantize_report *report, const tune_options *options,
                      const tune_callbacks *callbacks, ranking *result, qrt_error *error);

/* Keeps the first `count` moves, measures by the callback `effect` where the noise that they leave
 * comes from, and orders the other moves anew. */
qrt_status rank_moves_again(ranking *ranked, size_t count, qrt_error *error);

/* Each layer's noise once `moves` have been made. The list is in the ranking's arena. */
layer_noise *noise_after(const ranking *ranked, const move *moves, size_t count);

/* Appends the rules that give the remedy to the layer, as far as the options' scope allows. */
qrt_status remedy_add_rules(arena *a, const remedy *r, const node *layer,
                            const tune_options *options, rule_list *rules, qrt_error *error);

#endif
