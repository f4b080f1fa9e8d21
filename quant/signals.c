/* Finds the layers of a voice, or of another model that makes a signal, that must stay accurate.
 *
 * Durations and pitch are added up along the signal, so a small error shifts all that follows it.
 * The phase of a faint frequency changes wholly at the least noise. And the last layer's rounding
 * noise goes into the sound unfiltered, where it is heard as hiss. */
#include "quant/plan.h"

#include "core/ops/op.h"
#include "core/passes/rewrite.h"

/* What a value goes into, on the way back from the outputs. */
enum {
    INTO_EXTENT = 1,
    INTO_SUMMED_EXTENT = 2,
    INTO_SINE = 4,
    INTO_ANGLE = 8,
    INTO_TIMING = 16, /* by way of any ops */
    INTO_OUTPUT = 32  /* with no layer between */
};

static bool keeps_quantities(const node *n)
{
    static const op_id ops[] = {OP_CONCAT, OP_SPLIT,  OP_SLICE,  OP_GATHER,
                                OP_PAD,    OP_RESIZE, OP_EXPAND, OP_REDUCE_MAX};
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        if (n->op == ops[i])
            return true;
    return is_layout(n) || op_has(n->op, TRAIT_ELEMENTWISE);
}

static bool rounds(const node *n)
{
    return n->op == OP_CEIL || n->op == OP_FLOOR || n->op == OP_ROUND ||
           (n->op == OP_CAST && type_is_float(n->inputs[0]->type) &&
            !type_is_float(n->outputs[0]->type));
}

/* What the node's inputs go into, given what its outputs go into. */
static unsigned marks_of_inputs(const node *n, unsigned marks)
{
    unsigned result = marks & (is_layer(n) ? INTO_TIMING : INTO_TIMING | INTO_OUTPUT);
    if (keeps_quantities(n))
        result = marks;
    if (n->op == OP_MEASURE)
        result |= INTO_EXTENT;
    if (n->op == OP_SIN || n->op == OP_COS)
        result |= INTO_SINE;
    if (n->op == OP_ATAN)
        result |= INTO_ANGLE;
    if ((n->op == OP_STFT || n->op == OP_DFT) && marks & INTO_ANGLE)
        result |= INTO_TIMING;
    if ((n->op == OP_REDUCE_SUM || n->op == OP_CUM_SUM) && marks & INTO_EXTENT)
        result |= INTO_SUMMED_EXTENT;
    if ((rounds(n) && marks & INTO_SUMMED_EXTENT) || (n->op == OP_CUM_SUM && marks & INTO_SINE))
        result |= INTO_TIMING;
    return result;
}

/* A shape carries no layer's error, and a comparison or a choice does not pass a small one on. */
static bool carries_error(const value *v)
{
    const node *n = v ? v->producer : NULL;
    return n && v->type != QRT_BOOL && (!v->elements || n->op == OP_MEASURE) &&
           n->op != OP_ARG_MAX && n->op != OP_NON_MAX_SUPPRESSION;
}

/* Convolutions are channels-last. */
static bool filters_chosen_length(const node *n)
{
    return n->op == OP_CONV && n->outputs[0]->rank == 3 &&
           dim_resolve(n->outputs[0]->shape[1])->computed;
}

const char *const *reasons_from_signals(arena *a, const graph *g)
{
    const char **reasons = ARENA_NEW(a, const char *, g->node_ids);
    unsigned *marks = ARENA_NEW(a, unsigned, g->node_ids);
    for (const node *n = g->last; n; n = n->previous) {
        for (int i = 0; i < n->output_count; i++)
            marks[n->id] |= n->outputs[i]->output_count > 0 ? INTO_OUTPUT : 0;
        if (marks[n->id] & INTO_TIMING)
            reasons[n->id] = "it decides a duration or a phase";
        else if (marks[n->id] & INTO_OUTPUT && filters_chosen_length(n))
            reasons[n->id] = "it is the last layer of a signal";
        const unsigned passed = marks_of_inputs(n, marks[n->id]);
        for (int slot = 0; slot < n->input_count; slot++)
            if (carries_error(n->inputs[slot]))
                marks[n->inputs[slot]->producer->id] |= passed;
    }
    return reasons;
}
