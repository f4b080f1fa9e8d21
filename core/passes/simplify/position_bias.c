/* Simplifies the forms in which exporters compute a [query, key] position bias. */
#include "core/passes/rewrite.h"

enum { LARGEST_BIAS_TABLE = 1 << 16 };

/* Rewrites Transpose(Gather(table, ids)), which moves the heads first, as a Gather of columns from
 * the transposed table. The small table then does not become an Embedding, and is never
 * quantized. */
bool look_up_by_head(builder *b, node *n)
{
    const node *lookup = n->op == OP_TRANSPOSE ? sole_producer(n->inputs[0], OP_GATHER) : NULL;
    if (!lookup || n->outputs[0]->rank != 3 || transpose_source(n, 0) != 2 ||
        transpose_source(n, 1) != 0)
        return false;
    value *table = lookup->inputs[0];
    if (!table->data || table->rank != 2 || node_axis(lookup, 0) != 0 ||
        value_fixed_count(table) > LARGEST_BIAS_TABLE)
        return false;
    b->name = lookup->name;
    value *by_head = build_transpose(b, table, (int64_t[]){1, 0});
    return replace_value(
        b, n->outputs[0],
        BUILD_WITH(b, OP_GATHER, ATTRS(ATTR_INT("axis", 1)), by_head, lookup->inputs[1]));
}

/* Whether each element of `v`, broadcast to the shape of `like`, is its own index along `axis`. */
static bool counts_along(const value *v, const value *like, int axis)
{
    const node *expand = producer_of(v, OP_EXPAND);
    if (expand)
        v = expand->inputs[0];
    if (dim_is(like->shape[axis], 1))
        return is_number(v, 0);
    const int own = axis - (like->rank - v->rank);
    const node *range = producer_of(past_views(v), OP_RANGE);
    return range && is_number(range->inputs[0], 0) && is_number(range->inputs[2], 1) && own >= 0 &&
           v->shape[own] == like->shape[axis] && range->outputs[0]->shape[0] == like->shape[axis];
}

/* PyTorch exports x[:, :n] = y as a ScatterND that lists each position. If that is all of x, the
 * result is y. */
bool drop_whole_scatter(builder *b, node *n)
{
    enum { DATA, INDICES, UPDATES };
    const value *result = n->outputs[0];
    const node *list = n->op == OP_SCATTER_ND ? producer_of(n->inputs[INDICES], OP_CONCAT) : NULL;
    if (!list || strcmp(node_text(n, "reduction", "none"), "none") != 0 ||
        !same_shape(n->inputs[UPDATES], result) || list->input_count != result->rank ||
        list->outputs[0]->rank != result->rank + 1 || node_axis(list, 0) != result->rank)
        return false;
    for (int axis = 0; axis < result->rank; axis++) {
        const value *coordinates = past_views(list->inputs[axis]);
        if (!same_shape(coordinates, result) || !counts_along(coordinates, result, axis))
            return false;
    }
    return replace_value(b, n->outputs[0], n->inputs[UPDATES]);
}
