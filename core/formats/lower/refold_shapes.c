/* A shape rule can fail merely because earlier shapes hold stale symbols, or because the file
 * computes an extent in floats. Inferring shapes again and folding small constants cures both. */
#include "core/formats/lower/source_node.h"

enum { MOST_NEARBY_NODES = 128 };

static bool is_small(const value *v)
{
    int64_t count = value_fixed_count(v);
    return count >= 0 && count <= MAX_SYMBOLIC_ELEMENTS;
}

static bool load_known(arena *a, const value *v, tensor *t)
{
    if (!is_small(v) || (!v->data && !v->elements))
        return false;
    *t = constant_tensor(a, v);
    if (v->data)
        return true;
    t->data = arena_alloc(a, tensor_bytes(t), 1);
    for (int64_t i = 0; i < tensor_count(t); i++) {
        if (v->elements[i]->kind != DIM_CONSTANT)
            return false;
        element_set_integer(t->data, t->type, i, v->elements[i]->value);
    }
    return true;
}

/* Turns the node's output into a constant in place, since the reader holds a pointer to it.
 * Dequantized constants are left for the fusion passes. */
static void fold_if_small(arena *scratch, graph *g, node *n)
{
    value *result = n->outputs[0];
    if (n->output_count != 1 || !is_small(result) || op_has(n->op, TRAIT_OWN) ||
        n->op == OP_DEQUANTIZE)
        return;
    tensor *inputs = ARENA_NEW(scratch, tensor, (size_t)n->input_count);
    for (int i = 0; i < n->input_count; i++)
        if (n->inputs[i] && !load_known(scratch, n->inputs[i], &inputs[i]))
            return;
    tensor output = value_layout(result);
    output.data = arena_alloc(g->arena, tensor_bytes(&output), 1);
    if (op_row_of(n->op)->run(&(kernel_call){n, inputs, &output, NULL, NULL, NULL}) != QRT_OK)
        return;
    result->data = output.data;
    result->elements = NULL;
    result->producer = NULL;
    graph_remove_node(g, n);
}

static void refold_from(arena *scratch, graph *g, const value *v, int *visits_left)
{
    node *n = v ? v->producer : NULL;
    if (!n || !is_small(v) || (*visits_left)-- <= 0)
        return;
    for (int i = 0; i < n->input_count; i++)
        refold_from(scratch, g, n->inputs[i], visits_left);
    if (node_infer(g, n, NULL) == QRT_OK)
        fold_if_small(scratch, g, n);
}

void refold_inputs(const source_node *src)
{
    graph *g = src->builder.graph;
    arena *scratch = arena_create(g->arena);
    for (size_t i = 0; i < src->inputs.count; i++) {
        int visits_left = MOST_NEARBY_NODES;
        refold_from(scratch, g, src->inputs.items[i], &visits_left);
    }
    arena_destroy(scratch);
}

qrt_status refold_shapes(graph *g, qrt_error *error)
{
    TRY(graph_infer(g, error));
    arena *scratch = arena_create(g->arena);
    qrt_status status = QRT_OK;
    for (node *n = g->first; n && status == QRT_OK; n = node_following(n)) {
        status = node_infer(g, n, error);
        if (status == QRT_OK)
            fold_if_small(scratch, g, n);
    }
    arena_destroy(scratch);
    return status;
}
