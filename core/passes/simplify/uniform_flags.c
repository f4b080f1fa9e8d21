/* Rewrites a tensor of equal flags as an Expand of one flag, which sink_expand can then remove.
 * Otherwise a mask would seem to vary by query: transformers exports "every query may attend" as
 * arange(queries) >= 0 or its folded value, and Google's BERT multiplies its mask by ones. */
#include "core/passes/rewrite.h"

static value *expanded_flag(builder *b, value *flag, const value *like)
{
    return BUILD(b, OP_EXPAND, flag, build_dims(b, like->shape, like->rank));
}

/* Whether `n` compares a rising Range with a number that its first element already reaches. */
static bool always_holds(const node *n)
{
    const node *range =
        n->op == OP_GREATER_OR_EQUAL ? producer_of(past_views(n->inputs[0]), OP_RANGE) : NULL;
    double first = 0;
    double step = 0;
    double bound = 0;
    return range && is_scalar(range->inputs[0], &first) && is_scalar(range->inputs[2], &step) &&
           is_scalar(n->inputs[1], &bound) && step > 0 && first >= bound;
}

static bool is_uniform(const value *v)
{
    const int64_t count = value_fixed_count(v);
    const size_t size = type_bytes(v->type);
    const char *elements = v->data && count > 1 ? constant_elements(v) : NULL;
    return elements && memcmp(elements, elements + size, (size_t)(count - 1) * size) == 0;
}

/* Excludes a vector along the last axis, which may be the scale of an untrained norm. */
static bool adds_rows(const node *product, int slot)
{
    const value *v = product->inputs[slot];
    return dim_is(v->shape[v->rank - 1], 1) &&
           !same_shape(product->inputs[!slot], product->outputs[0]);
}

bool shrink_uniform_flags(builder *b, node *n)
{
    if (always_holds(n))
        return replace_value(b, n->outputs[0],
                             expanded_flag(b, graph_scalar(b->graph, QRT_BOOL, 1), n->outputs[0]));
    for (int i = 0; i < 2 && (n->op == OP_AND || n->op == OP_OR || n->op == OP_MUL); i++) {
        const value *flags = n->inputs[i];
        if (flags->rank > 0 && (n->op != OP_MUL || adds_rows(n, i)) && is_uniform(flags)) {
            const tensor first = {.type = flags->type, .data = (void *)constant_elements(flags)};
            node_set_input(n, i, expanded_flag(b, graph_constant(b->graph, "", &first), flags));
            return sink_expand(b, n);
        }
    }
    return false;
}
