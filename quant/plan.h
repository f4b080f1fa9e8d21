/* Which layers get quantized, and which of them must agree on how. */
#ifndef QRT_QUANT_PLAN_H
#define QRT_QUANT_PLAN_H

#include "quant/quantize.h"
#include "quant/statistics.h"

/* Linears that are joined by a shared input or a shared weight. They get one set of activation
 * steps, so that an input is quantized once and a weight is stored once. */
typedef struct linear_group {
    LIST(node *) layers;    /* in the graph's order */
    LIST(node *) readers;   /* the first layer to read each distinct input */
    statistics *statistics; /* of all the inputs together; set by calibration */
} linear_group;

typedef struct quantize_plan {
    LIST(linear_group) groups;
    LIST(node *) embeddings;
} quantize_plan;

/* Fills in the plan, in `a`, and the report's two lists. Fails if a pattern matches nothing or no
 * layer is left to quantize. */
qrt_status plan_layers(arena *a, graph *g, const quantize_options *options, quantize_plan *plan,
                       quantize_report *report, qrt_error *error);

/* K and N of a Linear. */
size_t linear_depth(const node *linear);
size_t linear_width(const node *linear);

/* Equal for two Linears just when they multiply by the same matrix; below twice value_ids. */
size_t linear_weight_key(const node *linear);

bool linear_is_transposed(const node *linear);

/* Whether input `slot` of an Embedding is a table in FP32. */
bool is_float_table(const node *embedding, int slot);

#endif
