/* Rewrites f(Expand(x)) as Expand(f(x)) for an elementwise f or a product, and drops the Expand if
 * another operand supplies the shape. This shrinks a mask that was expanded to [batch, heads,
 * queries, keys] back to the axes along which it varies, however it was exported. */
#include "core/passes/rewrite.h"

enum { MAX_OPERANDS = 3 };

static bool only_repeats_ones(const node *tile)
{
    const value *x = tile->inputs[0];
    for (int axis = 0; axis < x->rank; axis++)
        if (!dim_is(x->shape[axis], 1) && x->shape[axis] != tile->outputs[0]->shape[axis])
            return false;
    return true;
}

/* The tensor that `v` broadcasts, or NULL. */
static value *expanded_source(graph *g, const value *v)
{
    const node *filled = producer_of(v, OP_CONSTANT_OF_SHAPE);
    if (filled) {
        const attribute *given = node_attribute(filled, "value", ATTRIBUTE_TENSOR);
        const tensor *fill = given ? given->data : NULL;
        return fill ? graph_constant(g, "", &(tensor){.type = fill->type, .data = fill->data})
                    : graph_scalar(g, QRT_F32, 0);
    }
    const node *n = v ? v->producer : NULL;
    return n && (n->op == OP_EXPAND || (n->op == OP_TILE && only_repeats_ones(n))) ? n->inputs[0]
                                                                                   : NULL;
}

/* The same, also through a view that only adds and removes axes of 1. */
static value *unexpanded(builder *b, const value *v)
{
    const value *wide = v ? past_views(v) : NULL;
    value *x = expanded_source(b->graph, wide);
    if (!x || wide == v)
        return x;
    const dim *shape[QRT_MAX_RANK];
    for (int axis = v->rank - 1, at = wide->rank; axis >= 0; axis--) {
        shape[axis] = v->shape[axis];
        if (dim_is(shape[axis], 1))
            continue;
        do
            at--;
        while (at >= 0 && dim_is(wide->shape[at], 1));
        if (at < 0 || wide->shape[at] != shape[axis])
            return NULL;
        const int own = at - (wide->rank - x->rank);
        shape[axis] = own < 0 ? dim_constant(b->graph->dims, 1) : x->shape[own];
    }
    const bool fits = dim_product(b->graph->dims, shape, v->rank) == value_count(b->graph, x);
    return fits ? build_reshape(b, x, shape, v->rank) : NULL;
}

/* PyTorch's gather and scatter want an index for each element, so models expand a list of rows to
 * the shape of the data. GatherND and ScatterND take the list itself, and move whole rows. */
bool index_whole_slices(builder *b, node *n)
{
    if (n->op != OP_GATHER_ELEMENTS && n->op != OP_SCATTER_ELEMENTS)
        return false;
    value *x = n->inputs[0], *wide = n->inputs[1], *narrow = unexpanded(b, wide);
    const int axis = node_axis(n, 0);
    if (!narrow || axis + 1 == x->rank || (n->op == OP_SCATTER_ELEMENTS && axis > 0))
        return false;
    const dim *shape[QRT_MAX_RANK];
    for (int i = 0; i < x->rank; i++) {
        const int own = i - (x->rank - narrow->rank);
        shape[i] = own < 0 ? dim_constant(b->graph->dims, 1) : narrow->shape[own];
        if ((i != axis && wide->shape[i] != x->shape[i]) ||
            !(i > axis ? dim_is(shape[i], 1) : shape[i] == wide->shape[i]))
            return false;
    }
    value *rows = build_cast(b, build_reshape(b, narrow, shape, axis + 2), QRT_I64);
    if (n->op == OP_GATHER_ELEMENTS)
        return replace_value(
            b, n->outputs[0],
            BUILD_WITH(b, OP_GATHER_ND, ATTRS(ATTR_INT("batch_dims", axis)), x, rows));
    const char *reduction = node_text(n, "reduction", "none");
    return replace_value(b, n->outputs[0],
                         BUILD_WITH(b, OP_SCATTER_ND, ATTRS(ATTR_TEXT("reduction", reduction)), x,
                                    rows, n->inputs[2]));
}

/* A product with a matrix treats each row alike, so it need not see repeated rows. A decoder's
 * learnt queries, repeated for each sample, then fold with their projections into constants. */
static bool sink_past_product(builder *b, node *n)
{
    dim_table *table = b->graph->dims;
    value *result = n->outputs[0];
    const value *rows = n->inputs[0], *wide = past_views(rows), *addend = node_input(n, 2);
    if (n->inputs[1]->rank != 2 || rows->rank < 2 || wide->rank < 2 || node_int(n, "transA", 0) ||
        (addend && addend->rank > 1) || wide->shape[wide->rank - 1] != rows->shape[rows->rank - 1])
        return false;
    value *x = expanded_source(b->graph, wide);
    if (!x)
        return false;
    const int last = wide->rank - 1, missing = wide->rank - x->rank;
    const dim *narrow[QRT_MAX_RANK], *repeated[QRT_MAX_RANK];
    for (int axis = 0; axis < last; axis++) {
        narrow[axis] = axis < missing ? dim_constant(table, 1) : x->shape[axis - missing];
        repeated[axis] = wide->shape[axis];
    }
    if (memcmp(narrow, repeated, (size_t)last * sizeof *narrow) == 0)
        return false;
    narrow[last] = wide->shape[last];
    x = BUILD(b, OP_EXPAND, x, build_dims(b, narrow, wide->rank));
    x = build_reshape(b, x, (const dim *[]){dim_product(table, narrow, last), narrow[last]}, 2);
    const node *product = build_with_input(b, n, 0, x);
    if (!product)
        return false;
    narrow[last] = repeated[last] = result->shape[result->rank - 1];
    value *y = BUILD(b, OP_EXPAND, build_reshape(b, product->outputs[0], narrow, wide->rank),
                     build_dims(b, repeated, wide->rank));
    return replace_value(b, result, build_reshape(b, y, result->shape, result->rank));
}

bool sink_expand(builder *b, node *n)
{
    if (n->op == OP_MATMUL || n->op == OP_GEMM)
        return sink_past_product(b, n);
    if (!op_has(n->op, TRAIT_ELEMENTWISE) || n->input_count > MAX_OPERANDS)
        return false;
    value *inputs[MAX_OPERANDS] = {0};
    bool any = false;
    for (int i = 0; i < n->input_count; i++) {
        value *source = unexpanded(b, n->inputs[i]);
        inputs[i] = source ? source : n->inputs[i];
        any = any || source;
    }
    const node *narrow = any ? build_like(b, n, inputs) : NULL;
    if (!narrow)
        return false;
    value *wide = n->outputs[0];
    value *result = narrow->outputs[0];
    if (!same_shape(result, wide))
        result = BUILD(b, OP_EXPAND, result, build_dims(b, wide->shape, wide->rank));
    return replace_value(b, wide, result);
}
