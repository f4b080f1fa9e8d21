/* How much of each layer's own error reaches the model's outputs. A layer's error may be small
 * where it arises and huge after a Log, or large and of no consequence. */
#ifndef QRT_QUANT_TUNE_EFFECTS_H
#define QRT_QUANT_TUNE_EFFECTS_H

#include "quant/tune.h"

/* Gives each of the quantized `layers`, which are in the graph's order, the factor that turns its
 * own noise into noise at the outputs. Runs of neighbouring layers are quantized alone and measured
 * by `callbacks->effect`, and the run that does most harm is split in two, 12 times at most. */
qrt_status measure_effects(arena *a, quantizer *q, const tune_callbacks *callbacks,
                           const layer_noise *layers, size_t count, double *factors,
                           qrt_error *error);

#endif
