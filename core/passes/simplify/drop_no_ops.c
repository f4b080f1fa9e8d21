/* Removes nodes whose output equals an input. */
#include "core/passes/rewrite.h"

static bool goes_forward(const node *slice)
{
    const value *steps = node_input(slice, 4);
    for (int64_t i = 0; steps && i < value_fixed_count(steps); i++)
        if (!steps->data || element_integer(steps->data, steps->type, i) != 1)
            return false;
    return true;
}

/* The input that passes through `n`, provided that the type and the shape stay the same. */
static value *passed_input(const node *n)
{
    const double neutral = n->op == OP_ADD ? 0 : 1;
    switch (n->op) {
    case OP_CAST:
    case OP_EXPAND:
    case OP_BROADCAST:
    case OP_TILE:
        return n->inputs[0];
    case OP_CONCAT:
        return n->input_count == 1 ? n->inputs[0] : NULL;
    case OP_SLICE:
        return goes_forward(n) ? n->inputs[0] : NULL;
    case OP_ADD:
    case OP_MUL:
        if (is_number(n->inputs[0], neutral))
            return n->inputs[1];
        return is_number(n->inputs[1], neutral) ? n->inputs[0] : NULL;
    case OP_DIV:
        return is_number(n->inputs[1], 1) ? n->inputs[0] : NULL;
    default:
        return NULL;
    }
}

bool drop_no_ops(builder *b, node *n)
{
    value *input = passed_input(n);
    value *result = n->outputs[0];
    return input && input->type == result->type && same_shape(input, result) &&
           replace_value(b, result, input);
}
