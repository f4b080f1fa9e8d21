/* Slice and Split of FP32 by constants, which may take a range of channels. See also strided.c. */
#include "steps/pixels/pixel_map.h"
#include "steps/steps.h"
#include "steps/tensor/channels.h"

enum input { X, STARTS, ENDS, AXES, STEPS };

typedef struct slicing {
    const qrt_operand *x, *y;
    int64_t starts[QRT_MAX_RANK], steps[QRT_MAX_RANK];
    /* For a Split: the outputs that come before this one along `axis`. */
    const qrt_operand *const *earlier;
    size_t earlier_count, axis;
} slicing;

/* Whether the slice takes only a contiguous range of the last axis. If so, fills in `run`. */
static bool takes_channels(const slicing *op, channel_run *run)
{
    const size_t last = op->x->rank - 1, width = fixed_width(op->x);
    if (!width || !fixed_width(op->y) || op->steps[last] != 1)
        return false;
    for (size_t axis = 0; axis < last; axis++)
        if (op->x->dims[axis] != op->y->dims[axis])
            return false;
    *run = (channel_run){op->x, start_within(op->starts[last], width), fixed_width(op->y), 0};
    for (size_t i = 0; op->axis == last && i < op->earlier_count; i++) {
        if (op->earlier[i]->shape[last] < 0)
            return false;
        run->first += fixed_width(op->earlier[i]);
    }
    return run->first + run->count <= width;
}

static slicing slicing_of(const qrt_node *node, size_t output)
{
    slicing op = {.x = node->inputs[X], .y = node->outputs[output]};
    for (size_t axis = 0; axis < QRT_MAX_RANK; axis++)
        op.steps[axis] = 1;
    if (is_op(node, "Split")) {
        op.earlier = node->outputs;
        op.earlier_count = output;
        op.axis = axis_of(op.x, qrt_node_int(node, "axis", 0));
        return op;
    }
    for (size_t i = 0; i < fixed_width(node->inputs[STARTS]); i++) {
        const size_t axis = axis_of(op.x, integer_at(qrt_node_input(node, AXES), i, (int64_t)i));
        op.starts[axis] = integer_at(node->inputs[STARTS], i, 0);
        op.steps[axis] = integer_at(qrt_node_input(node, STEPS), i, 1);
    }
    return op;
}

bool slices_channels(const qrt_node *node, size_t output, channel_run *run)
{
    if (is_op(node, "Split") ? claim_split(node) : claim_slice(node))
        return false;
    const slicing op = slicing_of(node, output);
    return takes_channels(&op, run);
}

bool slices_pixels(const qrt_node *node)
{
    if (!is_op(node, "Slice") || claim_slice(node))
        return false;
    const slicing op = slicing_of(node, 0);
    return fixed_width(op.x) == fixed_width(op.y) && op.steps[op.x->rank - 1] == 1;
}

static size_t source_pixel(const void *data, const worker *w, size_t axis, size_t index)
{
    const slicing *op = data;
    return start_within(op->starts[axis], extent(w, op->x->dims[axis])) +
           index * (size_t)op->steps[axis];
}

static bool lower_slicing(lowering *l, slicing planned, bool ends_node)
{
    channel_run run;
    if (takes_channels(&planned, &run))
        return lower_channels(l, &run, 1, planned.y, ends_node, "slice");
    return lower_sliced_output(l, l->program->partition->nodes[l->node], planned.earlier_count);
}

const char *claim_slice(const qrt_node *node)
{
    const qrt_operand *starts = node->inputs[STARTS], *axes = qrt_node_input(node, AXES);
    const qrt_operand *steps = qrt_node_input(node, STEPS);
    if (!node->inputs[X]->rank || !is_integer_list(starts) || (axes && !is_integer_list(axes)) ||
        (steps && !is_integer_list(steps)))
        return "the starts, the axes and the steps must be constants";
    for (size_t i = 0; i < fixed_width(starts); i++)
        if (integer_at(steps, i, 1) < 1)
            return "no kernel for a negative step";
    return NULL;
}

bool lower_slice(lowering *l, const qrt_node *node)
{
    const slicing op = slicing_of(node, 0);
    if (prefers_pixel_map(l, node))
        return lower_pixel_map(l, node, source_pixel, &op, sizeof op);
    return lower_slicing(l, op, true);
}

const char *claim_split(const qrt_node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (!node->outputs[i])
            return "every output must be present";
    return NULL;
}

bool lower_split(lowering *l, const qrt_node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (!lower_slicing(l, slicing_of(node, i), i + 1 == node->output_count))
            return false;
    return true;
}
