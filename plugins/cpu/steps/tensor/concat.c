/* Concat. Along the last axis, an input that is only needed quantized is written in place by its
 * producer. Any other Concat is in join.c. */
#include "demands.h"
#include "steps/pixels/shuffle.h"
#include "steps/steps.h"
#include "steps/tensor/channels.h"

const char *claim_concat(const qrt_node *node)
{
    return fixed_width(node->outputs[0]) ? NULL : "the last axis must have a fixed extent";
}

bool joins_channels(const qrt_node *node)
{
    if (strcmp(node->op, "Concat") != 0 || claim_floats(node))
        return false;
    for (size_t i = 0; i < node->input_count; i++)
        if (!fixed_width(node->inputs[i]))
            return false;
    const qrt_operand *y = node->outputs[0];
    return axis_of(y, qrt_node_int(node, "axis", 0)) + 1 == y->rank;
}

static bool lower_joined_channels(lowering *l, const qrt_node *node)
{
    channel_run *runs = lower_alloc(l, node->input_count * sizeof *runs);
    size_t count = 0;
    for (size_t i = 0, column = 0; runs && i < node->input_count; i++) {
        const qrt_operand *part = node->inputs[i];
        if (!carried_form(l, node, i, column))
            runs[count++] = (channel_run){part, 0, fixed_width(part), column};
        column += fixed_width(part);
    }
    return runs && lower_channels(l, runs, count, node->outputs[0], true, "concat");
}

bool lower_concat(lowering *l, const qrt_node *node)
{
    if (starts_shuffle(l))
        return lower_shuffle(l);
    if (joins_channels(node))
        return lower_joined_channels(l, node);
    return lower_any_concat(l, node);
}
