/* A scheme is the quantization of some layers of one group under one set of settings. It is made
 * from the float graph alone, in two steps, and can then be written into any clone of it. */
#ifndef QRT_QUANT_LINEAR_SCHEME_H
#define QRT_QUANT_LINEAR_SCHEME_H

#include "quant/linear/choice.h"
#include "quant/plan.h"

/* A constant's content and annotation, which belong to no graph. */
typedef struct int8_constant {
    const char *name;
    tensor content;
    const qrt_quant *quant;
    const float *pre_scale; /* of a table that is smoothed as in tied.h; else NULL */
} int8_constant;

typedef struct scheme_layer {
    const planned_layer *layer;
    const int8_constant *weight; /* layers with the same float weight share it */
    bool transposed;
    const float *bias; /* NULL if the layer's own stays */
} scheme_layer;

typedef struct scheme {
    const linear_group *group;
    layer_settings settings; /* as resolve_settings gives them */
    LIST(scheme_layer) layers;

    bool analysed;
    params_choices choices;

    bool finished;
    approach approach;            /* never APPROACH_AUTO */
    double error;                 /* as in layer_report */
    const qrt_quant *input_quant; /* NULL for weights alone */
} scheme;

/* What the schemes of one graph share. Results go in `kept`. */
typedef struct scheme_context {
    arena *kept;
    const graph *graph;
    qrt_team *team;
    const int8_constant **tables; /* by twice the float table's id, plus 1 for its smoothed form */
} scheme_context;

/* Leaves APPROACH_AUTO and SMOOTHING_AUTO only where there is a choice to make, and clears what has
 * no effect, so that settings with one result are equal. */
layer_settings resolve_settings(layer_settings settings, bool has_data, bool tied);

/* The same for a layer of a group, where SMOOTHING_TIED may come of it. */
layer_settings resolve_in_group(layer_settings asked, const linear_group *group,
                                const planned_layer *layer);

weight_form weight_form_of(const layer_settings *settings);

/* These three do nothing a second time, and fail on weights that are not finite. */

/* Sets `choices`. The group has statistics. */
qrt_status scheme_analyse(const scheme_context *w, scheme *s, qrt_error *error);

/* Sets the rest. `granted` is as for prefers_run_time_scales. */
qrt_status scheme_finish(const scheme_context *w, scheme *s, bool granted, qrt_error *error);

/* Gives input `slot` of `layer` as a table. If `smoothed`, the layer is a head with SMOOTHING_TIED.
 */
qrt_status quantize_table(const scheme_context *w, const node *layer, int slot, bool smoothed,
                          const int8_constant **table, qrt_error *error);

#endif
