/* Removes a Split that undoes an earlier Concat, even from a distance. A detector's head, for
 * example, joins boxes and classes at each scale, joins the scales, and splits the two again. The
 * nodes between the Concats and the Split are repeated for each part. */
#include "core/passes/rewrite.h"

enum { DEEPEST_SOURCE = 16 };

/* The axis of the node's data inputs that becomes `axis` of its output, or NO_AXIS. */
static int source_axis(const node *n, int axis)
{
    const value *x = n->inputs[0], *y = n->outputs[0];
    if (n->op == OP_TRANSPOSE)
        return transpose_source(n, axis);
    if (n->op == OP_QUANTIZE || n->op == OP_DEQUANTIZE)
        return value_fixed_count(n->inputs[1]) == 1 ? axis : NO_AXIS;
    for (int i = 0; is_layout(n) && i <= axis; i++)
        if (i == x->rank || x->shape[i] != y->shape[i])
            return NO_AXIS;
    return is_layout(n) || n->op == OP_CONCAT ? axis : NO_AXIS;
}

static int data_inputs(const node *n)
{
    return n->op == OP_CONCAT ? n->input_count : 1;
}

static bool joins_along(const node *n, int axis)
{
    return n->op == OP_CONCAT && node_axis(n, 0) == axis;
}

/* Whether `v` is made of the Split's parts along `axis`, and exists only for the Split. */
static bool has_parts(const node *split, const value *v, int axis, int depth)
{
    const node *n = v->producer;
    if (!n || n->input_count == 0 || v->use_count != 1 || v->output_count || depth > DEEPEST_SOURCE)
        return false;
    if (joins_along(n, axis)) {
        bool same = n->input_count == split->output_count;
        for (int i = 0; same && i < n->input_count; i++)
            same = n->inputs[i]->shape[axis] == split->outputs[i]->shape[node_axis(split, 0)];
        return same;
    }
    const int source = source_axis(n, axis);
    for (int i = 0; source != NO_AXIS && i < data_inputs(n); i++)
        if (!has_parts(split, n->inputs[i], source, depth + 1))
            return false;
    return source != NO_AXIS;
}

static value *part_of(builder *b, const value *v, int axis, int index)
{
    node *n = v->producer;
    if (joins_along(n, axis))
        return n->inputs[index];
    value **inputs = arena_copy(b->graph->arena, n->inputs, n->input_count * sizeof *inputs);
    for (int i = 0; i < data_inputs(n); i++)
        inputs[i] = part_of(b, inputs[i], source_axis(n, axis), index);
    b->before = n;
    b->name = n->name;
    if (b->status == QRT_OK && op_has(n->op, TRAIT_VIEW)) {
        const dim *shape[QRT_MAX_RANK];
        for (int i = 0; i < v->rank; i++)
            shape[i] = i == axis ? inputs[0]->shape[axis] : v->shape[i];
        return build_reshape(b, inputs[0], shape, v->rank);
    }
    const node *copy = build_like(b, n, inputs);
    return copy ? copy->outputs[0] : inputs[0];
}

bool split_at_source(builder *b, node *n)
{
    if (n->op != OP_SPLIT || !has_parts(n, n->inputs[0], node_axis(n, 0), 0))
        return false;
    /* All are built first, since replacing the last output that is read removes `n`. */
    value **parts = ARENA_NEW(b->graph->arena, value *, n->output_count);
    for (int i = 0; i < n->output_count; i++)
        parts[i] = part_of(b, n->inputs[0], node_axis(n, 0), i);
    for (int i = 0; i < n->output_count; i++)
        replace_value(b, n->outputs[i], parts[i]);
    return true;
}
