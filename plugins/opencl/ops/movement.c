/* The ops that only move elements. Each is a strided copy. */
#include "ops/ops.h"
#include "ops/walk.h"

enum { TO, FROM };
enum { SLICE_X, SLICE_STARTS, SLICE_ENDS, SLICE_AXES, SLICE_STEPS };

/* Returns a walk over an output's shape, with input 0 broadcast to it. */
static walk aligned_walk(const dispatch *d, const step *s, size_t output)
{
    walk w = walk_over(d, s->node->outputs[output]);
    broadcast_strides(d, s->node->inputs[0], w.rank, w.strides[FROM]);
    return w;
}

static qrt_status enqueue_expand(dispatch *d, const step *s)
{
    const walk w = aligned_walk(d, s, 0);
    return walk_copy(d, s, &w, output_at(d, s, 0), input_at(d, s, 0));
}

static qrt_status enqueue_transpose(dispatch *d, const step *s)
{
    const qrt_attribute *order = qrt_node_attribute(s->node, "perm");
    const walk aligned = aligned_walk(d, s, 0);
    walk w = aligned;
    for (size_t axis = 0; axis < w.rank; axis++) {
        const size_t source =
            order ? axis_of(s->node->inputs[0], order->ints[axis]) : w.rank - 1 - axis;
        w.strides[FROM][axis] = aligned.strides[FROM][source];
    }
    return walk_copy(d, s, &w, output_at(d, s, 0), input_at(d, s, 0));
}

/* The ends need not be constant, because the output's shape already reflects them. */
static const char *claim_slice(const qrt_node *node)
{
    for (size_t slot = SLICE_STARTS; slot < node->input_count; slot++)
        if (slot != SLICE_ENDS && node->inputs[slot] && !node->inputs[slot]->constant)
            return "a Slice's starts, axes and steps must be constants";
    return NULL;
}

/* Resolves a negative start and clamps it. The slice must not be empty. */
static size_t first_index(int64_t start, size_t extent)
{
    if (start < 0)
        start += (int64_t)extent;
    return start < 0 ? 0 : smaller(start, extent - 1);
}

static qrt_status enqueue_slice(dispatch *d, const step *s)
{
    const qrt_operand *x = s->node->inputs[SLICE_X];
    const qrt_operand *starts = s->node->inputs[SLICE_STARTS];
    const qrt_operand *axes = qrt_node_input(s->node, SLICE_AXES);
    const qrt_operand *steps = qrt_node_input(s->node, SLICE_STEPS);
    walk w = aligned_walk(d, s, 0);
    location from = input_at(d, s, SLICE_X);
    for (size_t i = 0; i < constant_count(starts); i++) {
        const size_t axis = axes ? axis_of(x, constant_integer(axes, i)) : i;
        const size_t first = first_index(constant_integer(starts, i), extent_of(d, x, axis));
        from.offset += first * w.strides[FROM][axis];
        /* A step that is never taken may be large enough to overflow. */
        if (steps && w.extents[axis] > 1)
            w.strides[FROM][axis] *= constant_integer(steps, i);
    }
    return walk_copy(d, s, &w, output_at(d, s, 0), from);
}

static const char *claim_split(const qrt_node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (!node->outputs[i])
            return "a Split must have all its outputs";
    return NULL;
}

static qrt_status enqueue_split(dispatch *d, const step *s)
{
    const qrt_operand *x = s->node->inputs[0];
    const size_t axis = axis_of(x, qrt_node_int(s->node, "axis", 0));
    location from = input_at(d, s, 0);
    for (size_t i = 0; i < s->node->output_count; i++) {
        const walk w = aligned_walk(d, s, i);
        TRY(walk_copy(d, s, &w, output_at(d, s, i), from));
        from.offset += count_from(d, s->node->outputs[i], axis);
    }
    return QRT_OK;
}

static qrt_status enqueue_concat(dispatch *d, const step *s)
{
    const qrt_operand *y = s->node->outputs[0];
    const size_t axis = axis_of(y, qrt_node_int(s->node, "axis", 0));
    location to = output_at(d, s, 0);
    for (size_t i = 0; i < s->node->input_count; i++) {
        const qrt_operand *x = s->node->inputs[i];
        walk w = walk_over(d, x);
        broadcast_strides(d, y, w.rank, w.strides[TO]);
        broadcast_strides(d, x, w.rank, w.strides[FROM]);
        TRY(walk_copy(d, s, &w, to, input_at(d, s, i)));
        to.offset += count_from(d, x, axis);
    }
    return QRT_OK;
}

const op movement_ops[] = {
    {.name = "Concat", NULL, walk_prepare, enqueue_concat},
    {.name = "Expand", NULL, walk_prepare, enqueue_expand},
    {.name = "Slice", claim_slice, walk_prepare, enqueue_slice},
    {.name = "Split", claim_split, walk_prepare, enqueue_split},
    {.name = "Transpose", NULL, walk_prepare, enqueue_transpose},
    {0},
};
