/* Which layers may be quantized, and which of them share their statistics. */
#ifndef QRT_QUANT_PLAN_H
#define QRT_QUANT_PLAN_H

#include "core/passes/layers.h"
#include "quant/calibrate/hessian.h"
#include "quant/calibrate/statistics.h"

/* A layer that is not INT8 already. */
typedef struct planned_layer {
    const node *node;
    const char *reason;   /* why it stays in float under the plan's rules, or NULL */
    bool tied;            /* its weight is the transpose of a table that the plan quantizes */
    distribution *output; /* set by calibration, for Convs and the layers of groups */
} planned_layer;

/* Layers that are joined by a shared input or a shared weight. Those with the same settings get one
 * set of activation steps, so that an input is quantized once and a weight is stored once. */
typedef struct linear_group {
    LIST(planned_layer *) layers; /* in the graph's order */
    LIST(const node *) readers;   /* the first layer to read each distinct input */
    statistics *statistics;       /* of all the inputs together; set by calibration */
    hessian *hessian;             /* likewise, unless every layer is rounded to nearest */
} linear_group;

typedef struct quantize_plan {
    LIST(planned_layer) layers;     /* in the graph's order */
    LIST(linear_group) groups;      /* of the Linears that do not stay in float */
    struct conv_statistics *images; /* set by calibration */
} quantize_plan;

/* Fills in the plan, in `a`. Fails if a pattern matches nothing or no layer is left to quantize. */
qrt_status plan_layers(arena *a, const graph *g, const rule_list *rules, quantize_plan *plan,
                       qrt_error *error);

qrt_status check_patterns(const graph *g, const rule_list *rules, qrt_error *error);

/* NULL if the layer can be quantized so. */
const char *reason_to_keep_float(const node *layer, const layer_settings *settings);

/* K and N of a Linear. */
size_t linear_depth(const node *linear);
size_t linear_width(const node *linear);

/* Of a channels-last tensor. */
size_t channels_of(const value *image);

/* The elements of a Conv's kernel, for one pair of channels. */
size_t filter_taps(const node *conv);

/* A Conv's groups, and the weights of one output channel. */
size_t filter_groups(const node *conv);
size_t filter_depth(const node *conv);

/* Equal for two Linears just when they multiply by the same matrix; below twice value_ids. */
size_t linear_weight_key(const node *linear);

bool linear_is_transposed(const node *linear);

/* Whether input `slot` of an Embedding is a table in FP32. */
bool is_float_table(const node *embedding, int slot);

/* Whether it is such a table, and worth rounding. A small one that is added to a far larger one, as
 * those of positions and token types are, would save little, and its few rows put the same errors
 * into every sample. */
bool is_table_to_round(const node *embedding, int slot);

#endif
