/* Concat. Along the last axis, an input that is only needed quantized is written in place by its
 * producer. Any other Concat is in join.c. */
#include "steps/steps.h"
#include "steps/tensor/channels.h"

const char *claim_concat(const qrt_node *node)
{
    return fixed_width(node->outputs[0]) ? NULL : "the last axis must have a fixed extent";
}

bool joins_channels(const qrt_node *node)
{
    if (strcmp(node->op, "Concat") != 0)
        return false;
    for (size_t i = 0; i < node->input_count; i++)
        if (!fixed_width(node->inputs[i]))
            return false;
    const qrt_operand *y = node->outputs[0];
    return axis_of(y, qrt_node_int(node, "axis", 0)) + 1 == y->rank;
}

/* Whether an input's producer has already written it into the quantized output, at `column`. */
static bool is_in_place(const lowering *l, const qrt_operand *part, const quantized_form *whole,
                        size_t column)
{
    const quantized_form *own = part->buffer < 0 ? NULL : &l->demands[part->buffer].first;
    return own && own->slot && own->within == (whole->within ? whole->within : whole) &&
           own->column == whole->column + column;
}

static bool lower_joined_channels(lowering *l, const qrt_node *node)
{
    channel_run *runs = lower_alloc(l, node->input_count * sizeof *runs);
    const quantized_form *whole = &l->demands[node->outputs[0]->buffer].first;
    size_t count = 0;
    for (size_t i = 0, column = 0; runs && i < node->input_count; i++) {
        const qrt_operand *part = node->inputs[i];
        if (!is_in_place(l, part, whole, column))
            runs[count++] = (channel_run){part, 0, fixed_width(part), column};
        column += fixed_width(part);
    }
    return runs && lower_channels(l, runs, count, node->outputs[0], true, "concat");
}

bool lower_concat(lowering *l, const qrt_node *node)
{
    if (joins_channels(node))
        return lower_joined_channels(l, node);
    return lower_any_concat(l, node);
}
