/* Google's BERT keeps its tokens as one matrix, [batch * sequence, width]. An op that works on each
 * row of such a view is moved before it, so that epilogues fuse and later passes see the tokens. */
#include "core/passes/rewrite.h"

enum { MAX_OPERANDS = LINEAR_INPUTS };

/* The [batch, sequence, width] tensor that the matrix `v` is a view of, or NULL. */
static value *tokens_of(const value *v)
{
    const node *n = v->producer;
    value *x = n && op_has(n->op, TRAIT_VIEW) ? n->inputs[0] : NULL;
    return x && x->rank == 3 && x->shape[2] == v->shape[1] && !dim_is(x->shape[1], 1) ? x : NULL;
}

static bool works_on_each_row(const node *n)
{
    if (n->op == OP_LAYER_NORM || n->op == OP_RMS_NORM)
        return node_int(n, "axis", -1) == -1;
    if (n->op == OP_QUANTIZE || n->op == OP_DEQUANTIZE)
        return value_fixed_count(n->inputs[1]) == 1;
    return n->op == OP_LINEAR || op_has(n->op, TRAIT_ELEMENTWISE);
}

static bool is_weight(const node *n, int slot)
{
    return n->op == OP_LINEAR && slot == LINEAR_WEIGHT;
}

bool unflatten_rows(builder *b, node *n)
{
    value *result = n->outputs[0];
    if (result->rank != 2 || n->output_count != 1 || n->input_count > MAX_OPERANDS ||
        !works_on_each_row(n))
        return false;
    const value *tokens = NULL;
    for (int i = 0; i < n->input_count && !tokens; i++)
        if (n->inputs[i] && n->inputs[i]->rank == 2 && !is_weight(n, i) &&
            n->inputs[i]->shape[0] == result->shape[0])
            tokens = tokens_of(n->inputs[i]);
    if (!tokens)
        return false;
    value *inputs[MAX_OPERANDS];
    for (int i = 0; i < n->input_count; i++) {
        value *v = inputs[i] = n->inputs[i];
        if (v && v->rank == 2 && !dim_is(v->shape[0], 1) && !is_weight(n, i))
            inputs[i] = build_reshape(
                b, v, (const dim *[]){tokens->shape[0], tokens->shape[1], v->shape[1]}, 3);
    }
    const node *moved = build_like(b, n, inputs);
    return moved && replace_value(b, result, build_reshape(b, moved->outputs[0], result->shape, 2));
}
