#include "quant/conv/pointwise.h"

#include "core/ops/math/activation.h"
#include "core/passes/rewrite.h"
#include "quant/calibrate/conv_statistics.h"
#include "quant/weights.h"

/* Run-time scales are used if the error of fixed scales is at least NOTABLE_ERROR of the output's
 * power, and they leave at most the fraction WORTHWHILE of that error. */
#define NOTABLE_ERROR 1e-3
#define WORTHWHILE 0.5

static bool is_all(const node *n, const char *name, int64_t number)
{
    const attribute *list = node_attribute(n, name, ATTRIBUTE_INTS);
    for (size_t i = 0; list && i < list->count; i++)
        if (((const int64_t *)list->data)[i] != number)
            return false;
    return true;
}

/* A Linear adds its residual after its activation, and a Conv before. */
bool can_be_linear(const node *conv)
{
    const char *name = node_text(conv, "activation", "none");
    return filter_taps(conv) == 1 && filter_groups(conv) == 1 && is_all(conv, "strides", 1) &&
           is_all(conv, "pads", 0) && find_activation(name) &&
           (!conv->inputs[CONV_RESIDUAL] || strcmp(name, "none") == 0) &&
           !conv->input_quant[CONV_RESIDUAL] && !node_attribute(conv, "min", ATTRIBUTE_FLOAT) &&
           !node_attribute(conv, "sum_scale", ATTRIBUTE_FLOAT);
}

bool reads_whole_pixels(const node *conv)
{
    const node *producer = conv->inputs[CONV_X]->producer;
    return producer && (op_has(producer->op, TRAIT_ELEMENTWISE) || producer->op == OP_LAYER_NORM ||
                        producer->op == OP_GROUP_NORM);
}

qrt_status choose_pixel_scales(const scheme_context *ctx, const node *conv,
                               const filter_input *input, const statistics *output,
                               const layer_settings *settings, const activation_params **result,
                               qrt_error *error)
{
    arena *scratch = arena_create(ctx->kept);
    layer_weight weight = {.error_left = compensation_leaves(input->patches)};
    TRY(read_layer_matrix(ctx, scratch, conv, CONV_WEIGHT, true, GREATEST_FACTOR, &weight.matrix,
                          error));
    weight.importance = channel_importance(scratch, output);
    layer_settings dynamic = *settings;
    dynamic.approach = APPROACH_DYNAMIC;
    const params_choice per_row =
        choose_params(ctx->kept, input->statistics, &weight, 1, &dynamic, NULL).per_row;
    *result = arena_copy(ctx->kept, &per_row.params, sizeof per_row.params);
    if (input->params) {
        const noise_model noise = noise_model_create(scratch, input->statistics, &weight, 1,
                                                     settings->per_tensor_weights);
        const double fixed_error =
            measured_noise(&noise, input->statistics, input->params) / noise.signal;
        if (fixed_error < NOTABLE_ERROR || per_row.error > WORTHWHILE * fixed_error)
            *result = NULL;
    }
    arena_destroy(scratch);
    return QRT_OK;
}

void replace_by_linear(annotator *an, node *conv, const filter *f, const qrt_quant *input_quant)
{
    tensor content = f->weight.content;
    content.rank = 2;
    value *weight = graph_constant(an->graph, f->weight.name, &content);
    const qrt_quant *const quants[LINEAR_INPUTS] = {input_quant, f->weight.quant};
    const char *name = node_text(conv, "activation", "none");
    builder b = {.graph = an->graph, .before = conv, .name = conv->name};
    node *linear = build_node(
        &b, OP_LINEAR, ATTRS(ATTR_INT("transposed", 1), ATTR_TEXT("activation", name)),
        VALUES(conv->inputs[CONV_X], weight, NULL, conv->inputs[CONV_RESIDUAL]), quants, 1);
    annotate_bias(an, linear, f->bias);
    graph_replace(an->graph, conv->outputs[0], linear->outputs[0]);
    graph_remove_node(an->graph, conv);
}
