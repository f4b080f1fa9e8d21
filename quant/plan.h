/* The plan: which layers may be quantized, and which of them share calibration statistics. */
#ifndef QRT_QUANT_PLAN_H
#define QRT_QUANT_PLAN_H

#include "core/graph/graph.h"
#include "core/passes/layers.h"
#include "quant/calibrate/hessian.h"
#include "quant/calibrate/statistics.h"

/* A layer that is not INT8 already. */
typedef struct planned_layer {
    const node *node;
    const char *reason;   /* why it stays in float under the plan's rules, or NULL */
    bool tied;            /* its weight is the transpose of a table that the plan quantizes */
    distribution *output; /* set by calibration, for Convs and the layers of groups */
    hessian *states;      /* set by calibration, for a Recurrence that is not rounded to nearest */
} planned_layer;

/* Linears connected by a shared input or weight. Those with the same settings share their
 * activation parameters, so that an input is quantized once and a weight is stored once. */
typedef struct linear_group {
    LIST(planned_layer *) layers; /* in the graph's order */
    LIST(const node *) readers;   /* the first layer to read each distinct input */
    statistics *statistics;       /* of all the inputs together; set by calibration */
    hessian *hessian;             /* likewise, unless every layer is rounded to nearest */
} linear_group;

typedef struct quantize_plan {
    LIST(planned_layer) layers;         /* in the graph's order */
    LIST(linear_group) groups;          /* of the Linears that do not stay in float */
    struct conv_statistics *conv_stats; /* set by calibration */
} quantize_plan;

/* Fills in the plan for `g` without its bodies, in `a`. Returns whether it quantizes any layer. */
bool plan_layers(arena *a, const graph *g, const rule_list *rules, quantize_plan *plan);

/* Fails if a pattern matches no layer of `g` or of its bodies. */
qrt_status check_patterns(const graph *g, const rule_list *rules, qrt_error *error);

/* Why the layer must stay in float under `settings`, or NULL if it can be quantized. */
const char *reason_to_keep_float(const node *layer, const layer_settings *settings);

/* A Linear's input channels (K) and output channels (N). */
size_t linear_depth(const node *linear);
size_t linear_width(const node *linear);

/* The channel count of a channels-last tensor. */
size_t channels_of(const value *v);

/* The number of positions in a Conv's kernel: 9 for 3 x 3. */
size_t filter_taps(const node *conv);

/* A Conv's number of groups, and the number of weights of one output channel. */
size_t filter_groups(const node *conv);
size_t filter_depth(const node *conv);

/* An id below 2 * value_ids, equal for two Linears exactly when they use the same matrix. */
size_t linear_weight_key(const node *linear);

bool linear_is_transposed(const node *linear);

/* Whether input `slot` of an Embedding is a table in FP32. */
bool is_float_table(const node *embedding, int slot);

/* Whether input `slot` is an FP32 table worth quantizing. A small table that is added to a far
 * larger one, such as those of positions and token types, is not: it would save little, and its few
 * rows would put the same errors into every sample. */
bool is_table_to_quantize(const node *embedding, int slot);

/* front_end.c: lists in `a`, by node id, whether the node's result reaches a Log through
 * arithmetic, changes of layout and layers that have no activation, clip or residual. */
const bool *nodes_before_logarithms(arena *a, const graph *g);

/* signals.c: lists in `a`, by node id, why a layer of a model that makes a signal should stay in
 * float, or NULL. */
const char *const *reasons_from_signals(arena *a, const graph *g);

#endif
