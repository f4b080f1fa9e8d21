/* A model in FP16 or BF16 is computed in FP32, where the kernels and the fusions are. Its inputs
 * and outputs keep their types. */
#include "core/passes/rewrite.h"

static bool is_half(int64_t type)
{
    return type == QRT_F16 || type == QRT_BF16;
}

typedef struct widening {
    builder builder;
    arena *scratch;
    value **widened; /* by the id of a constant or an input */
    bool changed;
} widening;

static value *cast_to(builder *b, value *v, qrt_type type)
{
    return BUILD_WITH(b, OP_CAST, ATTRS(ATTR_INT("to", type)), v);
}

static value *widened_source(widening *w, value *v)
{
    if (!w->widened[v->id] && v->data) {
        tensor wide = value_layout(v);
        tensor_to_f32(w->builder.graph->arena, &wide);
        w->widened[v->id] = graph_constant(w->builder.graph, v->name, &wide);
    } else if (!w->widened[v->id]) {
        w->builder.name = v->name;
        w->widened[v->id] = cast_to(&w->builder, v, QRT_F32);
    }
    w->changed = true;
    return w->widened[v->id];
}

/* A body keeps the types of its inputs and outputs too, and is widened by itself. */
static void cast_around_bodies(widening *w, node *n)
{
    builder *b = &w->builder;
    b->name = n->name;
    b->before = n;
    for (int i = 0; i < n->input_count; i++)
        if (n->inputs[i] && n->inputs[i]->producer && is_half(n->inputs[i]->type))
            node_set_input(n, i, cast_to(b, n->inputs[i], n->inputs[i]->type));
    b->before = n->next;
    for (int i = 0; i < n->output_count; i++) {
        value *result = n->outputs[i];
        if (!is_half(result->type) || !result->uses)
            continue;
        value *wide = cast_to(b, result, QRT_F32);
        wide->type = result->type; /* as its readers and the graph's outputs have known it */
        graph_replace(b->graph, result, wide);
        w->changed = true;
    }
}

static void widen_node(widening *w, node *n)
{
    static const char *const type_attributes[] = {"to", "output_dtype", "stash_type"};
    graph *g = w->builder.graph;
    w->builder.before = n;
    for (int i = 0; i < n->input_count; i++)
        if (n->inputs[i] && !n->inputs[i]->producer && is_half(n->inputs[i]->type))
            node_set_input(n, i, widened_source(w, n->inputs[i]));
    w->changed |= is_half(n->outputs[0]->type);
    for (size_t i = 0; i < COUNT_OF(type_attributes); i++)
        if (is_half(node_int(n, type_attributes[i], 0)))
            node_set_attribute(g, n, ATTR_INT(type_attributes[i], QRT_F32));
    const attribute *filling = node_attribute(n, "value", ATTRIBUTE_TENSOR);
    if (filling && is_half(((const tensor *)filling->data)->type)) {
        tensor wide = *(const tensor *)filling->data;
        tensor_to_f32(g->arena, &wide);
        node_set_attribute(g, n, (attribute){"value", ATTRIBUTE_TENSOR, 1, &wide});
    }
}

qrt_status widen_halves(graph *g, qrt_error *error)
{
    widening w = {.builder = {.graph = g, .error = error}, .scratch = arena_create(g->arena)};
    w.widened = ARENA_NEW(w.scratch, value *, g->value_ids);
    const uint32_t old_nodes = g->node_ids;
    FOR_EACH_NODE (n, g)
        if (n->id < old_nodes)
            (node_bodies(n).count ? cast_around_bodies : widen_node)(&w, n);
    arena_destroy(w.scratch);
    builder *b = &w.builder;
    b->before = NULL;
    /* Until the graph is inferred again, the outputs still show their old types. */
    for (size_t i = 0; i < g->outputs.count; i++) {
        value *v = g->outputs.items[i].value;
        b->name = g->outputs.items[i].name;
        if (is_half(v->type) && v->producer && !node_bodies(v->producer).count)
            graph_set_output(g, i, cast_to(b, v, v->type));
    }
    TRY(b->status);
    return w.changed ? graph_infer(g, error) : QRT_OK;
}
