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
    const float *bias; /* NULL if the layer's bias is unchanged */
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
    const qrt_quant *input_quant; /* NULL if only the weights are quantized */
} scheme;

/* The state that all the schemes of one graph share. Their results are allocated in `kept`. */
typedef struct scheme_context {
    arena *kept;
    const graph *graph;
    qrt_team *team;
    const int8_constant **tables; /* by twice the float table's id, plus 1 for its smoothed form */
} scheme_context;

/* Normalises settings, so that settings with the same result compare equal: keeps APPROACH_AUTO and
 * SMOOTHING_AUTO only where there is a choice to make, and clears fields that have no effect. */
layer_settings resolve_settings(layer_settings settings, bool has_data, bool tied);

/* The same for a layer of a group, where the result may be SMOOTHING_TIED. */
layer_settings resolve_in_group(layer_settings asked, const linear_group *group,
                                const planned_layer *layer);

weight_form weight_form_of(const layer_settings *settings);

/* As matrix_read, for input `slot` of `layer`. An error names the layer. */
qrt_status read_layer_matrix(const scheme_context *ctx, arena *scratch, const node *layer, int slot,
                             bool transpose, float bound, matrix *m, qrt_error *error);

/* These three cache their results, and fail on weights that are not finite. */

/* Sets `choices`. The group must have statistics. */
qrt_status scheme_analyse(const scheme_context *ctx, scheme *s, qrt_error *error);

/* Sets the remaining fields. `granted` is as for prefers_run_time_scales. */
qrt_status scheme_finish(const scheme_context *ctx, scheme *s, bool granted, qrt_error *error);

/* Quantizes input `slot` of `layer` as a table. `smoothed` is for a head with SMOOTHING_TIED. */
qrt_status quantize_table(const scheme_context *ctx, const node *layer, int slot, bool smoothed,
                          const int8_constant **table, qrt_error *error);

#endif
