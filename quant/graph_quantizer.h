/* The quantizer for the layers of one graph: a model's main graph, or the body of an If or a Loop.
 * quantize.h has the contracts, for a whole model. */
#ifndef QRT_QUANT_GRAPH_QUANTIZER_H
#define QRT_QUANT_GRAPH_QUANTIZER_H

#include "quant/plan.h"
#include "quant/quantize.h"

typedef struct graph_quantizer graph_quantizer;

/* `plan` is plan_layers's for `g`, and has a layer to quantize. */
graph_quantizer *graph_quantizer_create(arena *a, const graph *g, const quantize_plan *plan,
                                        const quantize_options *options, qrt_team *team);

qrt_status graph_quantizer_calibrate(graph_quantizer *q, const quantize_callbacks *callbacks,
                                     size_t *samples, qrt_error *error);

/* Quantizes `clone`, a fresh clone of the graph, and appends its layers to `report`, in `a`. */
qrt_status graph_quantizer_apply(graph_quantizer *q, const rule_list *more, watcher w, graph *clone,
                                 arena *a, quantize_report *report, qrt_error *error);

#endif
