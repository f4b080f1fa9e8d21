#include "core/passes/rewrite.h"

node *producer_of(const value *v, op_id op)
{
    return v && v->producer && v->producer->op == op && v->producer->outputs[0] == v ? v->producer
                                                                                     : NULL;
}

node *sole_producer(const value *v, op_id op)
{
    return v && v->use_count == 1 && !v->output_count ? producer_of(v, op) : NULL;
}

node *sole_consumer(const value *v, op_id op)
{
    return v->use_count == 1 && !v->output_count && v->uses->node->op == op ? v->uses->node : NULL;
}

bool is_layout(const node *n)
{
    return n && (n->op == OP_TRANSPOSE || op_has(n->op, TRAIT_VIEW));
}

const value *past_views(const value *v)
{
    while (v->producer && op_has(v->producer->op, TRAIT_VIEW))
        v = v->producer->inputs[0];
    return v;
}

bool past_transpose(value **matrix)
{
    const node *n = (*matrix)->rank == 2 ? producer_of(*matrix, OP_TRANSPOSE) : NULL;
    if (!n || transpose_source(n, 0) != 1)
        return false;
    *matrix = n->inputs[0];
    return true;
}

value *other_input(const node *n, const value *v)
{
    return n->inputs[n->inputs[0] == v];
}

bool is_scalar(const value *v, double *number)
{
    if (!v || !v->data || value_fixed_count(v) != 1)
        return false;
    *number = element_real(v->data, v->type, 0);
    return true;
}

bool is_number(const value *v, double number)
{
    double found = 0;
    return is_scalar(v, &found) && found == number;
}

const value *operand_with(const value *v, op_id op, float number)
{
    const node *n = producer_of(v, op);
    const int orders = op == OP_ADD || op == OP_MUL ? 2 : 1;
    double found = 0;
    for (int slot = 0; n && n->input_count == 2 && slot < orders; slot++)
        if (is_scalar(n->inputs[!slot], &found) && (float)found == number)
            return n->inputs[slot];
    return NULL;
}

bool is_channel_vector(const value *v, const value *like)
{
    return v->data && v->type == QRT_F32 && v->rank >= 1 && v->rank <= like->rank &&
           v->shape[v->rank - 1] == like->shape[like->rank - 1] &&
           value_fixed_count(v) == dim_fixed(v->shape[v->rank - 1]);
}

value *as_vector(graph *g, value *v)
{
    if (v->rank == 1)
        return v;
    return graph_constant(g, v->name,
                          &(tensor){v->type, 1, {value_fixed_count(v)}, (void *)v->data});
}

int node_axis(const node *n, int64_t absent)
{
    int64_t axis = node_int(n, "axis", absent);
    return (int)(axis < 0 ? axis + n->inputs[0]->rank : axis);
}

bool is_only_axis(const value *v, int rank, int axis)
{
    return is_number(v, axis) || is_number(v, axis - rank);
}

const value *reduced_operand(const value *v, op_id op)
{
    const node *n = producer_of(v, op);
    const value *x = n && node_int(n, "keepdims", 1) ? n->inputs[0] : NULL;
    return x && is_only_axis(node_input(n, 1), x->rank, x->rank - 1) ? x : NULL;
}

node *build_like(builder *b, const node *n, value *const *inputs)
{
    attribute *attributes = ARENA_NEW(b->graph->arena, attribute, n->attributes.count + 1);
    for (size_t i = 0; i < n->attributes.count; i++)
        attributes[i] = n->attributes.items[i];
    return build_node(b, n->op, attributes, inputs, n->input_count, n->input_quant,
                      n->output_count);
}

node *build_with_input(builder *b, const node *n, int slot, value *v)
{
    value **inputs = arena_copy(b->graph->arena, n->inputs, n->input_count * sizeof *inputs);
    inputs[slot] = v;
    b->name = n->name;
    return build_like(b, n, inputs);
}

bool replace_value(builder *b, value *old, value *replacement)
{
    if (b->status != QRT_OK)
        return true;
    graph *g = b->graph;
    graph_replace(g, old, replacement);
    LIST(node *) suspects = {0};
    LIST_PUSH(g->arena, suspects, old->producer);
    while (suspects.count) {
        node *n = suspects.items[--suspects.count];
        if (!n || n->removed || !node_is_unused(n))
            continue;
        for (int i = 0; i < n->input_count; i++)
            if (n->inputs[i] && n->inputs[i]->producer)
                LIST_PUSH(g->arena, suspects, n->inputs[i]->producer);
        graph_remove_node(g, n);
    }
    return true;
}
