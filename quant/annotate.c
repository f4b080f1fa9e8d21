#include "quant/annotate.h"

#include "quant/bias.h"
#include "quant/importance.h"

typedef struct int8_constant {
    value *value;
    const qrt_quant *quant;
} int8_constant;

/* One weight of a group, with what all the layers that multiply by it need. */
typedef struct shared_weight {
    const char *name;
    int8_constant rounded;
    const double *mean_error;
} shared_weight;

annotator annotator_create(arena *a, graph *g, qrt_team *team, bool per_tensor_weights)
{
    return (annotator){.graph = g,
                       .team = team,
                       .per_tensor_weights = per_tensor_weights,
                       .input_quants = ARENA_NEW(a, const qrt_quant *, g->value_ids),
                       .tables = ARENA_NEW(a, int8_constant, g->value_ids),
                       .weights = ARENA_NEW(a, shared_weight *, 2 * (size_t)g->value_ids)};
}

/* ---- Operands ---- */

static const qrt_quant *keep_quant(graph *g, qrt_quant quant)
{
    quant.size = sizeof quant;
    return arena_copy(g->arena, &quant, sizeof quant);
}

static const qrt_quant *activation_quant(graph *g, const activation_grid *grid)
{
    qrt_quant quant = {.type = QRT_U8,
                       .granularity = QRT_PER_TENSOR,
                       .scales = arena_copy(g->arena, &grid->scale, sizeof grid->scale),
                       .zero_points =
                           arena_copy(g->arena, &grid->zero_point, sizeof grid->zero_point),
                       .pre_scale = grid->pre_scale};
    return keep_quant(g, quant);
}

static int8_constant add_int8_constant(graph *g, const char *float_name, const int8_matrix *m,
                                       qrt_granularity granularity, int32_t axis)
{
    tensor content = {QRT_I8, 2, {(int64_t)m->rows, (int64_t)m->columns}, m->data};
    qrt_quant quant = {
        .type = QRT_I8, .granularity = granularity, .axis = axis, .scales = m->scales};
    const char *name = arena_printf(g->arena, "%s_int8", float_name);
    return (int8_constant){graph_constant(g, name, &content), keep_quant(g, quant)};
}

static value *corrected_bias(graph *g, const node *linear, const double *mean_error)
{
    const value *bias = linear->inputs[LINEAR_BIAS];
    size_t width = linear_width(linear);
    float *corrected = ARENA_NEW(g->arena, float, width);
    for (size_t n = 0; n < width; n++) {
        double original = bias ? element_real(bias->data, bias->type, (int64_t)n) : 0;
        corrected[n] = (float)(original + mean_error[n]);
    }
    tensor content = {QRT_F32, 1, {(int64_t)width}, corrected};
    const char *name = bias ? bias->name : arena_printf(g->arena, "%s_bias", linear->name);
    return graph_constant(g, name, &content);
}

static void set_int8_input(node *layer, int slot, int8_constant constant)
{
    node_set_input(layer, slot, constant.value);
    layer->input_quant[slot] = constant.quant;
}

static qrt_status read_layer_matrix(const annotator *an, arena *scratch, const node *layer,
                                    int slot, matrix *m, qrt_error *error)
{
    bool transpose = layer->op == OP_LINEAR && linear_is_transposed(layer);
    qrt_status status = matrix_read(scratch, an->team, layer->inputs[slot], transpose, m, error);
    if (status != QRT_OK)
        return FAIL_AT(error, status, "%s: layer \"%s\"", an->graph->source, layer->name);
    return QRT_OK;
}

/* ---- Linear ---- */

/* The distinct weights of a group, each in both arrays. */
typedef struct group_weights {
    size_t count;
    layer_weight *floats;
    shared_weight *shared;
} group_weights;

static qrt_status read_weights(const annotator *an, arena *scratch, const linear_group *group,
                               group_weights *weights, qrt_error *error)
{
    weights->floats = ARENA_NEW(scratch, layer_weight, group->layers.count);
    weights->shared = ARENA_NEW(scratch, shared_weight, group->layers.count);
    for (size_t i = 0; i < group->layers.count; i++) {
        const node *linear = group->layers.items[i];
        shared_weight **known = &an->weights[linear_weight_key(linear)];
        if (*known)
            continue;
        size_t index = weights->count++;
        layer_weight *source = &weights->floats[index];
        TRY(read_layer_matrix(an, scratch, linear, LINEAR_WEIGHT, &source->matrix, error));
        source->importance = output_importance(scratch, linear);
        weights->shared[index].name = linear->inputs[LINEAR_WEIGHT]->name;
        *known = &weights->shared[index];
    }
    return QRT_OK;
}

static void round_weights(const annotator *an, arena *scratch, const group_weights *weights,
                          const statistics *s, const activation_grid *grid)
{
    graph *g = an->graph;
    bool per_tensor = an->per_tensor_weights;
    input_means means = input_means_of(scratch, s, grid);
    for (size_t i = 0; i < weights->count; i++) {
        const matrix *source = &weights->floats[i].matrix;
        shared_weight *shared = &weights->shared[i];
        int8_matrix rounded = round_weight(g->arena, an->team, source, grid->pre_scale, per_tensor);
        shared->mean_error = mean_output_error(scratch, &means, source, &rounded);
        shared->rounded = per_tensor
                              ? add_int8_constant(g, shared->name, &rounded, QRT_PER_TENSOR, 0)
                              : add_int8_constant(g, shared->name, &rounded, QRT_PER_CHANNEL, 1);
    }
}

static void rewrite_linear(const annotator *an, node *linear, const activation_grid *grid)
{
    graph *g = an->graph;
    const shared_weight *weight = an->weights[linear_weight_key(linear)];
    const qrt_quant **input_quant = &an->input_quants[linear->inputs[LINEAR_X]->id];
    if (!*input_quant)
        *input_quant = activation_quant(g, grid);
    node_set_input(linear, LINEAR_BIAS, corrected_bias(g, linear, weight->mean_error));
    node_set_attribute(g, linear, ATTR_INT("transposed", 0));
    set_int8_input(linear, LINEAR_WEIGHT, weight->rounded);
    linear->input_quant[LINEAR_X] = *input_quant;
}

qrt_status annotate_group(const annotator *an, arena *scratch, const linear_group *group,
                          qrt_error *error)
{
    group_weights weights = {0};
    TRY(read_weights(an, scratch, group, &weights, error));
    noise_model noise = noise_model_create(scratch, group->statistics, weights.floats,
                                           weights.count, an->per_tensor_weights);
    activation_grid grid = choose_grid(an->graph->arena, group->statistics, &noise);
    round_weights(an, scratch, &weights, group->statistics, &grid);
    for (size_t i = 0; i < group->layers.count; i++)
        rewrite_linear(an, group->layers.items[i], &grid);
    return QRT_OK;
}

/* ---- Embedding ---- */

qrt_status annotate_embedding(const annotator *an, arena *scratch, node *embedding,
                              qrt_error *error)
{
    graph *g = an->graph;
    for (int slot = 0; slot < embedding->input_count; slot++) {
        if (!is_float_table(embedding, slot))
            continue;
        const value *table = embedding->inputs[slot];
        int8_constant *known = &an->tables[table->id];
        if (!known->value) {
            matrix source;
            TRY(read_layer_matrix(an, scratch, embedding, slot, &source, error));
            int8_matrix rounded = round_table(g->arena, an->team, &source);
            *known = add_int8_constant(g, table->name, &rounded, QRT_PER_CHANNEL, 0);
        }
        set_int8_input(embedding, slot, *known);
    }
    return QRT_OK;
}
