/* How much of each layer's own error reaches the model's outputs. A layer's error may be small
 * where it arises and huge after a Log, or large and of no consequence. */
#ifndef QRT_QUANT_TUNE_EFFECTS_H
#define QRT_QUANT_TUNE_EFFECTS_H

#include "quant/tune/tune.h"

typedef struct effect_setup {
    quantizer *quantizer;
    const tune_callbacks *callbacks;
    const rule_list *changes;  /* that the search has made so far */
    const layer_noise *layers; /* those that the search may change, in the graph's order */
    size_t count;
} effect_setup;

/* Gives each layer the factor that turns its noise into noise at the outputs. Runs of neighbouring
 * layers are quantized alone and measured by the callback `effect`, and the run that does most harm
 * is split in two, 12 times at most. */
qrt_status measure_effects(arena *a, const effect_setup *p, double *factors, qrt_error *error);

#endif
