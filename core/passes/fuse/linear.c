/* Fuses a product with a constant matrix as a Linear, which absorbs the bias, the activation and
 * the residual that follow it, in that order. */
#include "core/passes/qdq/annotations.h"
#include "core/passes/rewrite.h"

/* Undoes an exporter's flattening of [batch, sequence], which would hide rows from later passes. */
static value *unflattened(value *x)
{
    value *source = x->producer && op_has(x->producer->op, TRAIT_VIEW) ? x->producer->inputs[0] : x;
    bool same_rows = x->rank == 2 && source->rank > 2 &&
                     source->shape[source->rank - 1] == x->shape[x->rank - 1];
    /* Not after a pool: it has one row for each sample, and a reshape would block the epilogue. */
    bool pooled = source->producer && op_has_window(source->producer->op);
    return same_rows && !pooled ? source : x;
}

bool fuse_linear(builder *b, node *n)
{
    bool gemm = n->op == OP_GEMM && !node_int(n, "transA", 0) && node_float(n, "alpha", 1) == 1 &&
                (node_float(n, "beta", 1) == 1 || !node_input(n, 2));
    value *result = n->outputs[0];
    if ((!gemm && n->op != OP_MATMUL) || result->type != QRT_F32)
        return false;
    value *x = n->inputs[0];
    value *weight = n->inputs[1];
    if (weight->rank != 2 || value_fixed_count(weight) <= 0)
        return false;
    bool transposed = (gemm && node_int(n, "transB", 0)) != past_transpose(&weight);
    const qrt_quant *quant[LINEAR_INPUTS] = {0};
    quant[LINEAR_WEIGHT] = take_weight_annotation(b->graph, &weight, &transposed);
    if (!weight->data)
        return false;
    if (quant[LINEAR_WEIGHT])
        quant[LINEAR_X] = take_activation_annotation(b->graph, &x);

    const node *linear = build_node(b, OP_LINEAR, ATTRS(ATTR_INT("transposed", transposed)),
                                    VALUES(unflattened(x), weight, NULL, NULL), quant, 1);
    if (!linear)
        return false;
    value *y = linear->outputs[0];
    value *addend = gemm ? node_input(n, 2) : NULL;
    bool is_bias = addend && is_channel_vector(addend, y);
    y = build_reshape(b, is_bias ? BUILD(b, OP_ADD, y, addend) : y, result->shape, result->rank);
    return replace_value(b, result, addend && !is_bias ? BUILD(b, OP_ADD, y, addend) : y);
}

/* ---- The epilogue ---- */

static bool has_activation(const node *linear)
{
    return strcmp(node_text(linear, "activation", "none"), "none") != 0;
}

/* Replaces `n` with a copy of `linear` that has `added` in `slot`. */
static bool absorb(builder *b, node *n, const node *linear, int slot, value *added)
{
    const node *fused = build_with_input(b, linear, slot, added);
    return fused && replace_value(b, n->outputs[0], fused->outputs[0]);
}

static bool absorb_addend(builder *b, node *add, int slot)
{
    const node *linear = sole_producer(add->inputs[slot], OP_LINEAR);
    value *addend = add->inputs[!slot];
    if (!linear || linear->inputs[LINEAR_RESIDUAL] ||
        !same_shape(add->inputs[slot], add->outputs[0]))
        return false;
    if (is_channel_vector(addend, add->outputs[0]) && !linear->inputs[LINEAR_BIAS] &&
        !has_activation(linear))
        return absorb(b, add, linear, LINEAR_BIAS, as_vector(b->graph, addend));
    return !addend->data && same_shape(addend, add->outputs[0]) &&
           absorb(b, add, linear, LINEAR_RESIDUAL, addend);
}

const char *activation_name(const node *n)
{
    if (n->op == OP_GELU)
        return strcmp(node_text(n, "approximate", "none"), "none") == 0 ? "gelu" : "gelu_tanh";
    if (n->op == OP_RELU)
        return "relu";
    return n->op == OP_TANH ? "tanh" : NULL;
}

static bool absorb_activation(builder *b, node *n, const node *linear, const char *activation)
{
    if (!linear || has_activation(linear) || linear->inputs[LINEAR_RESIDUAL])
        return false;
    b->name = linear->name;
    node *fused = build_like(b, linear, linear->inputs);
    if (fused)
        node_set_attribute(b->graph, fused, ATTR_TEXT("activation", activation));
    return fused && replace_value(b, n->outputs[0], fused->outputs[0]);
}

static bool absorb_silu(builder *b, node *product, int slot)
{
    const value *y = product->inputs[slot];
    const node *gate = sole_producer(product->inputs[!slot], OP_SIGMOID);
    return gate && gate->inputs[0] == y && y->use_count == 2 && !y->output_count &&
           absorb_activation(b, product, producer_of(y, OP_LINEAR), "silu");
}

/* Moves an Add or an activation before a view that only merges axes of a Linear's rows, as when
 * an image's windows are flattened into the batch. The Linear can then absorb it. */
static bool move_before_view(builder *b, node *n, int slot)
{
    const value *y = n->inputs[slot];
    if (!y->producer || !op_has(y->producer->op, TRAIT_VIEW) || y->use_count != 1 ||
        y->output_count)
        return false;
    value *source = y->producer->inputs[0], *result = n->outputs[0];
    const node *linear = sole_producer(source, OP_LINEAR);
    if (!linear || linear->inputs[LINEAR_RESIDUAL] || !same_shape(y, result) || y->rank < 3 ||
        y->rank >= source->rank || y->shape[y->rank - 1] != source->shape[source->rank - 1])
        return false;
    value *inputs[] = {source, n->op == OP_ADD ? n->inputs[!slot] : NULL};
    if (inputs[1] && is_channel_vector(inputs[1], y))
        inputs[1] = as_vector(b->graph, inputs[1]);
    else if (inputs[1] && same_shape(inputs[1], y))
        inputs[1] = build_reshape(b, inputs[1], source->shape, source->rank);
    else if (inputs[1])
        return false;
    const node *moved = build_like(b, n, inputs);
    return moved && replace_value(b, result,
                                  build_reshape(b, moved->outputs[0], result->shape, result->rank));
}

bool fuse_epilogue(builder *b, node *n)
{
    if (n->op == OP_ADD && (move_before_view(b, n, 0) || move_before_view(b, n, 1)))
        return true;
    if (activation_name(n) && move_before_view(b, n, 0))
        return true;
    if (n->op == OP_ADD)
        return absorb_addend(b, n, 0) || absorb_addend(b, n, 1);
    if (n->op == OP_MUL)
        return absorb_silu(b, n, 0) || absorb_silu(b, n, 1);
    const char *activation = activation_name(n);
    return activation &&
           absorb_activation(b, n, sole_producer(n->inputs[0], OP_LINEAR), activation);
}
