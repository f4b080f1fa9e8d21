/* Moves into a body the outer values that folding has turned into constants, such as transposed or
 * widened weights, so that the body's own fusions can use them. */
#include "core/passes/rewrite.h"

static void remove_input(node *n, int slot, graph *body, size_t index)
{
    for (; slot + 1 < n->input_count; slot++)
        node_set_input(n, slot, n->inputs[slot + 1]);
    node_set_input(n, slot, NULL);
    n->input_count--;
    value **input = &body->inputs.items[index];
    memmove(input, input + 1, (--body->inputs.count - index) * sizeof *input);
}

/* Returns false, and changes nothing, if the constant's shape is not the input's. */
static bool bind_constant(graph *body, value *input, const value *constant)
{
    const tensor content = value_layout(constant), wanted = value_layout(input);
    if (memcmp(content.shape, wanted.shape, sizeof content.shape) != 0)
        return false;
    graph_replace(body, input, graph_constant(body, constant->name, &content));
    return true;
}

qrt_status bind_constants(node *n, qrt_error *error)
{
    const body_list bodies = node_bodies(n);
    const size_t first = n->op == OP_LOOP ? LOOP_FIRST_CARRIED + node_int(n, "carried", 0) : 0;
    int slot = n->op == OP_LOOP ? (int)first : 1;
    for (size_t k = 0; k < bodies.count; k++) {
        graph *body = bodies.items[k];
        for (size_t i = first; i < body->inputs.count;) {
            if (n->inputs[slot]->data &&
                bind_constant(body, body->inputs.items[i], n->inputs[slot])) {
                remove_input(n, slot, body, i);
            } else {
                i++;
                slot++;
            }
        }
        TRY(graph_infer(body, error));
    }
    return QRT_OK;
}
