/* PyTorch exports atan2(y, x) as Atan(y / x), corrected by the signs of x and y. That gives NaN at
 * (0, 0), and -pi where y is 0 and x is negative; atan2 gives 0 and pi. Other runtimes' Fourier
 * transforms leave rounding noise where qrt's give exact zeros, so they rarely meet either case.
 * For the phase of a spectrum, this nudges those zeros to the side that gives atan2's answers. */
#include "core/passes/rewrite.h"

/* The first is far the smaller, and both vanish beside any number that is not noise. */
#define IMAGINARY_NUDGE 1e-32
#define REAL_NUDGE 1e-22

enum { MOST_STEPS = 8 };

static bool is_part_of_spectrum(const value *v)
{
    const node *n = v->producer;
    for (int steps = 0; n && steps < MOST_STEPS; steps++) {
        if (n->op == OP_STFT || n->op == OP_DFT)
            return true;
        const bool moves =
            is_layout(n) || n->op == OP_GATHER || n->op == OP_SLICE || n->op == OP_SPLIT;
        n = moves ? n->inputs[0]->producer : NULL;
    }
    return false;
}

static void nudge(builder *b, value *part, double amount)
{
    b->before = part->producer->next;
    value *nudged = BUILD(b, OP_ADD, part, graph_scalar(b->graph, part->type, amount));
    for (use *u = part->uses, *next = NULL; u && b->status == QRT_OK; u = next) {
        next = u->next;
        const op_id op = u->node->op;
        if (op == OP_DIV || op == OP_GREATER || op == OP_LESS)
            node_set_input(u->node, u->slot, nudged);
    }
}

bool settle_spectrum_phase(builder *b, node *n)
{
    const node *ratio = n->op == OP_ATAN ? producer_of(n->inputs[0], OP_DIV) : NULL;
    if (!ratio || ratio->inputs[0] == ratio->inputs[1] || !is_part_of_spectrum(ratio->inputs[0]) ||
        !is_part_of_spectrum(ratio->inputs[1]))
        return false;
    nudge(b, ratio->inputs[0], IMAGINARY_NUDGE);
    nudge(b, ratio->inputs[1], REAL_NUDGE);
    b->before = n;
    return true;
}
