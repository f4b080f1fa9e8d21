/* How exporters spell a bias by query and key, brought to fewer and cheaper nodes. */
#include "core/passes/rewrite.h"

enum { LARGEST_BIAS_TABLE = 1 << 16 };

/* Rows of a small table that are looked up by query and key, and then moved to the front as heads,
 * are columns of its transpose. So the table is no Embedding, and is never quantized. */
bool look_up_by_head(builder *b, node *n)
{
    static const int64_t heads_first[] = {2, 0, 1};
    const attribute *permutation = node_attribute(n, "perm", ATTRIBUTE_INTS);
    const node *lookup = n->op == OP_TRANSPOSE ? sole_producer(n->inputs[0], OP_GATHER) : NULL;
    if (!lookup || !permutation || permutation->count != COUNT_OF(heads_first) ||
        memcmp(permutation->data, heads_first, sizeof heads_first) != 0)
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
