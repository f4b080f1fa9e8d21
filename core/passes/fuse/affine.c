/* Folds a constant per-channel scale and shift, which is what BatchNormalization becomes, into the
 * weights and the bias of the layer before them. */
#include "core/base/stored.h"
#include "core/passes/fuse/interleaved.h"

#include <math.h>

static bool follows_channels(const value *constant, const value *y)
{
    return is_channel_vector(constant, y) ||
           (constant->data && constant->type == QRT_F32 && value_fixed_count(constant) == 1 &&
            constant->rank <= y->rank);
}

static double at_channel(const value *constant, int64_t channel)
{
    return element_real(constant->data, QRT_F32, value_fixed_count(constant) == 1 ? 0 : channel);
}

/* The operands of a binary node: a tensor, and a constant for each of its channels. */
typedef struct affine {
    value *operand;
    const value *constant;
} affine;

static bool match_affine(const node *n, op_id commuting, op_id other, affine *found)
{
    const int orders = n->op == commuting ? 2 : n->op == other;
    for (int slot = 0; slot < orders; slot++) {
        *found = (affine){n->inputs[slot], n->inputs[!slot]};
        if (follows_channels(found->constant, found->operand))
            return true;
    }
    return false;
}

static int64_t output_channels(const node *layer)
{
    const value *y = layer->outputs[0];
    return dim_fixed(y->shape[y->rank - 1]);
}

static bool has_constant_bias(const node *layer)
{
    return !layer->inputs[CONV_BIAS] || layer->inputs[CONV_BIAS]->data;
}

static void change_bias(graph *g, node *layer, const node *n, const value *constant)
{
    const value *bias = layer->inputs[CONV_BIAS];
    const int64_t count = output_channels(layer);
    float *changed = ARENA_NEW(g->arena, float, count);
    for (int64_t i = 0; i < count; i++)
        changed[i] = (float)binary_real(n, bias ? at_channel(bias, i) : 0, at_channel(constant, i));
    const char *name = bias ? bias->name : arena_printf(g->arena, "%s_bias", layer->name);
    node_set_input(layer, CONV_BIAS,
                   graph_constant(g, name, &(tensor){QRT_F32, 1, {count}, changed}));
}

/* False if the layer's constants are not plain floats, or a factor would make them infinite. */
static bool scale_layer(graph *g, node *layer, const node *n, const value *factors)
{
    const value *weight = layer->inputs[CONV_WEIGHT];
    const int64_t channels = output_channels(layer), count = value_fixed_count(weight);
    if (!weight->data || weight->type != QRT_F32 || count == 0 || !has_constant_bias(layer))
        return false;
    for (int64_t i = 0; i < channels; i++)
        if (!isfinite(binary_real(n, 1, at_channel(factors, i))))
            return false;
    const bool by_column = layer->op == OP_LINEAR && !node_int(layer, "transposed", 0);
    const int64_t run = by_column ? 1 : count / channels;
    tensor scaled = value_layout(weight);
    float *elements = scaled.data = arena_alloc(g->arena, tensor_bytes(&scaled), 1);
    stored_copy(elements, weight->data, tensor_bytes(&scaled));
    for (int64_t first = 0; first < count; first += run) {
        const double factor = binary_real(n, 1, at_channel(factors, first / run % channels));
        for (int64_t i = first; i < first + run; i++)
            elements[i] = (float)(elements[i] * factor);
    }
    node_set_input(layer, CONV_WEIGHT, graph_constant(g, weight->name, &scaled));
    if (layer->inputs[CONV_BIAS])
        change_bias(g, layer, n, factors);
    return true;
}

bool fold_shift_into_conv(builder *b, node *n)
{
    affine shift;
    if (!match_affine(n, OP_ADD, OP_SUB, &shift))
        return false;
    node *conv = conv_behind(b->graph, shift.operand, 1, CONV_QUANTIZED);
    if (!conv || !has_constant_bias(conv))
        return false;
    change_bias(b->graph, conv, n, for_conv_channels(b->graph, shift.operand, shift.constant));
    return replace_value(b, n->outputs[0], shift.operand);
}

/* Whether `v` is only quantized, so that a Mul that produces it is the next layer's pre-scale. */
static bool is_only_quantized(const value *v)
{
    FOR_EACH_USE (u, v)
        if (u->node->op != OP_QUANTIZE &&
            !(u->node->op == OP_CONV && u->slot == CONV_X && u->node->input_quant[CONV_X]))
            return false;
    return v->output_count == 0;
}

bool fold_norm_into_conv(builder *b, node *n)
{
    affine scale;
    if (!match_affine(n, OP_MUL, OP_DIV, &scale) || is_only_quantized(n->outputs[0]))
        return false;
    node *conv = conv_behind(b->graph, scale.operand, 1, CONV_QUANTIZED);
    return conv &&
           scale_layer(b->graph, conv, n,
                       for_conv_channels(b->graph, scale.operand, scale.constant)) &&
           replace_value(b, n->outputs[0], scale.operand);
}

/* Folds a Mul only if an Add follows it: of a shift, or of a residual as after a layer scale. The
 * Linear can then absorb both. A lone Mul may be the next layer's pre-scale or attention's scale,
 * and folding it would copy weights that can stay in the file. */
bool fold_norm_into_linear(builder *b, node *n)
{
    affine scale, shift;
    if (!match_affine(n, OP_MUL, OP_DIV, &scale))
        return false;
    const value *scaled = n->outputs[0];
    node *sum = sole_consumer(scaled, OP_ADD) ? sole_consumer(scaled, OP_ADD)
                                              : sole_consumer(scaled, OP_SUB);
    node *linear = sole_producer(scale.operand, OP_LINEAR);
    if (!sum || !linear || linear->inputs[LINEAR_RESIDUAL] ||
        strcmp(node_text(linear, "activation", "none"), "none") != 0)
        return false;
    const value *addend = other_input(sum, scaled);
    const bool shifts = match_affine(sum, OP_ADD, OP_SUB, &shift) && shift.operand == scaled &&
                        value_fixed_count(scale.constant) != 1;
    const bool has_residual = sum->op == OP_ADD && !addend->data && same_shape(addend, scaled);
    if ((!shifts && !has_residual) || !scale_layer(b->graph, linear, n, scale.constant))
        return false;
    if (shifts)
        change_bias(b->graph, linear, sum, shift.constant);
    return replace_value(b, (shifts ? sum : n)->outputs[0], linear->outputs[0]);
}
