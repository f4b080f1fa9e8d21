/* Measures how much of each layer's error reaches the model's outputs. An error may be small where
 * it arises and huge after a Log, or large and of no consequence. */
#ifndef QRT_QUANT_TUNE_EFFECTS_H
#define QRT_QUANT_TUNE_EFFECTS_H

#include "quant/tune/tune.h"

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
