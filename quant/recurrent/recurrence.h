/* Quantizes the weights that a Recurrence multiplies its state by. The state needs no range, since
 * a device scales it anew at each step. The weights of the input belong to a Linear. */
#ifndef QRT_QUANT_RECURRENT_RECURRENCE_H
#define QRT_QUANT_RECURRENT_RECURRENCE_H

#include "core/base/map.h"
#include "quant/linear/scheme.h"

/* `known` starts empty and keeps the results, so that layers which share weights go on doing so.
 * Such weights are rounded for the states of the first of those layers. */
qrt_status quantize_recurrence(const scheme_context *ctx, map *known, const planned_layer *layer,
                               const layer_settings *settings, const int8_constant **weight,
                               qrt_error *error);

#endif
