/* Finds the layers of a fixed front end, such as a spectrogram and its mel filters.
 *
 * Their outputs go into a logarithm, which makes the smallest values matter as much as the largest.
 * A quantization scale that suits the large values erases the small ones. */
#include "quant/plan.h"

#include "core/passes/rewrite.h"

/* Whether a small input can give a small output. False for Exp and Softmax, and for a layer with an
 * activation, a clip or a residual, which was trained to handle small numbers. */
static bool passes_small_numbers(const node *n)
{
    static const op_id ops[] = {
        OP_ADD,   OP_SUB,    OP_MUL,  OP_DIV,        OP_POW,       OP_SQRT,        OP_ABS,
        OP_MAX,   OP_MIN,    OP_CLIP, OP_CAST,       OP_MATMUL,    OP_CONCAT,      OP_SPLIT,
        OP_SLICE, OP_GATHER, OP_PAD,  OP_REDUCE_SUM, OP_REDUCE_L2, OP_REDUCE_MEAN, OP_AVERAGE_POOL};
    if (n->op == OP_LINEAR || n->op == OP_CONV)
        return strcmp(node_text(n, "activation", "none"), "none") == 0 &&
               !node_attribute(n, "min", ATTRIBUTE_FLOAT) && !n->inputs[LINEAR_RESIDUAL];
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        if (n->op == ops[i])
            return true;
    return is_layout(n);
}

const bool *nodes_before_logarithms(arena *a, const graph *g)
{
    bool *before = ARENA_NEW(a, bool, g->node_ids);
    for (const node *n = g->last; n; n = n->previous) {
        for (int slot = 0; (n->op == OP_LOG || before[n->id]) && slot < n->input_count; slot++) {
            const value *v = n->inputs[slot];
            if (v && v->producer && type_is_float(v->type) && passes_small_numbers(v->producer))
                before[v->producer->id] = true;
        }
    }
    return before;
}
