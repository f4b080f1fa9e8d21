/* A loop that collects results concatenates each to all the earlier ones, which copies them again
 * in every iteration. Here the body gives only the new rows, and the executor appends them. */
#include "core/passes/passes.h"
#include "core/passes/rewrite.h"

static void append_in_loop(graph *g, node *loop)
{
    graph *body = node_bodies(loop).items[0];
    const size_t carried = (size_t)node_int(loop, "carried", 0);
    int64_t *appended = ARENA_NEW(g->arena, int64_t, carried);
    for (size_t i = 0; i < carried; i++) {
        const value *next = body->outputs.items[1 + i].value;
        const node *concat = producer_of(next, OP_CONCAT);
        appended[i] = concat && concat->input_count == 2 && node_axis(concat, 0) == 0 &&
                      concat->inputs[0] == body->inputs.items[LOOP_FIRST_CARRIED + i] &&
                      next->use_count == 0 && next->output_count == 1;
        if (appended[i])
            graph_set_output(body, 1 + i, concat->inputs[1]);
    }
    graph_sweep(body);
    node_set_attribute(g, loop, ATTR_INTS("appended", appended, carried));
}

void append_in_loops(graph *g)
{
    FOR_EACH_NODE (n, g) {
        if (n->op == OP_LOOP && !node_attribute(n, "appended", ATTRIBUTE_INTS))
            append_in_loop(g, n);
        for (size_t i = 0; i < node_bodies(n).count; i++)
            append_in_loops(node_bodies(n).items[i]);
    }
}
