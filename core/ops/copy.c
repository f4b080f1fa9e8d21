#include "core/ops/copy.h"

copier copier_open(arena *scratch, graph *to, const graph *from, qrt_error *error)
{
    return (copier){.builder = {.graph = to, .name = "", .error = error},
                    .scratch = scratch,
                    .values = ARENA_NEW(scratch, value *, from->value_ids),
                    .dims = ARENA_NEW(scratch, const dim *, from->dims->all.count)};
}

static void lacks(copier *c, const char *kind, const char *name)
{
    builder *b = &c->builder;
    if (b->status == QRT_OK)
        b->status = FAIL(b->error, QRT_UNSUPPORTED,
                         "%s: \"%s\" depends on the %s \"%s\", which is not known at that point",
                         b->graph->source, b->name, kind, name);
}

/* Uses an explicit stack, as copy_value does: a file could nest deeply enough to overflow C's. */
static const dim *copy_dim(copier *c, const dim *wanted)
{
    const dim **copies = c->dims;
    LIST(const dim *) stack = {0};
    for (const dim *d = wanted; !copies[wanted->id];) {
        if (d->left && (!copies[d->left->id] || !copies[d->right->id])) {
            LIST_PUSH(c->scratch, stack, d);
            d = copies[d->left->id] ? d->right : d->left;
            continue;
        }
        if (d->kind == DIM_SYMBOL)
            lacks(c, "extent", d->name);
        copies[d->id] = d->left ? dim_combine(d->kind, copies[d->left->id], copies[d->right->id])
                                : dim_constant(c->builder.graph->dims, d->value);
        d = stack.count ? stack.items[--stack.count] : wanted;
    }
    return copies[wanted->id];
}

value *copy_input(copier *c, const value *input)
{
    graph *g = c->builder.graph;
    const dim *shape[QRT_MAX_RANK] = {0};
    for (int axis = 0; axis < input->rank; axis++) {
        const dim *d = input->shape[axis];
        if (d->kind == DIM_SYMBOL && !c->dims[d->id]) {
            c->dims[d->id] = dim_symbol(g->dims, d->name);
            if (d->limited_by)
                dim_require_at_most(c->dims[d->id], dim_constant(g->dims, d->limit), d->limited_by);
        }
        shape[axis] = copy_dim(c, d);
    }
    return c->values[input->id] = graph_add_input(g, input->name, input->type, input->rank, shape);
}

static attribute copy_attribute(copier *c, attribute a)
{
    if (a.kind != ATTRIBUTE_DIMS)
        return a;
    const dim **dims = ARENA_NEW(c->scratch, const dim *, a.count);
    for (size_t i = 0; i < a.count; i++)
        dims[i] = copy_dim(c, ((const dim *const *)a.data)[i]);
    a.data = dims;
    return a;
}

static void add_computed_symbols(copier *c, const node *n)
{
    const attribute *extents = node_attribute(n, "extents", ATTRIBUTE_DIMS);
    for (size_t i = 0; extents && i < extents->count; i++) {
        const dim *d = ((const dim *const *)extents->data)[i];
        if (d->kind == DIM_SYMBOL && d->computed && !c->dims[d->id])
            c->dims[d->id] = (n->op == OP_MEASURE ? dim_computed_integer : dim_computed_extent)(
                c->builder.graph->dims, d->name);
    }
}

static void copy_node(copier *c, const node *n)
{
    builder *b = &c->builder;
    b->name = n->name;
    add_computed_symbols(c, n);
    value **inputs = ARENA_NEW(c->scratch, value *, (size_t)n->input_count);
    for (int slot = 0; slot < n->input_count; slot++)
        inputs[slot] = n->inputs[slot] ? c->values[n->inputs[slot]->id] : NULL;
    attribute *attributes = ARENA_NEW(c->scratch, attribute, n->attributes.count + 1);
    for (size_t i = 0; i < n->attributes.count; i++)
        attributes[i] = copy_attribute(c, n->attributes.items[i]);
    const node *copy =
        build_node(b, n->op, attributes, inputs, n->input_count, n->input_quant, n->output_count);
    for (int i = 0; copy && i < n->output_count; i++)
        if (!c->values[n->outputs[i]->id])
            c->values[n->outputs[i]->id] = copy->outputs[i];
}

static const value *missing_input(const copier *c, const node *n)
{
    for (int slot = 0; n && slot < n->input_count; slot++)
        if (n->inputs[slot] && !c->values[n->inputs[slot]->id])
            return n->inputs[slot];
    return NULL;
}

value *copy_value(copier *c, const value *v)
{
    if (!v)
        return NULL;
    builder *b = &c->builder;
    LIST(const value *) stack = {0};
    for (const value *at = v; !c->values[v->id] && b->status == QRT_OK;) {
        const value *first = missing_input(c, at->producer);
        if (first) {
            LIST_PUSH(c->scratch, stack, at);
            b->name = at->producer->name;
            at = first;
            continue;
        }
        tensor content = value_layout(at);
        if (at->data)
            c->values[at->id] = graph_constant(b->graph, at->name, &content);
        else if (at->producer)
            copy_node(c, at->producer);
        else
            lacks(c, "input", at->name);
        at = stack.count ? stack.items[--stack.count] : v;
    }
    return b->status == QRT_OK ? c->values[v->id] : graph_scalar(b->graph, QRT_F32, 0);
}

void copy_properties(graph *to, const graph *from)
{
    for (size_t i = 0; i < from->properties.count; i++)
        graph_set_property(to, from->properties.items[i].key, from->properties.items[i].text);
}
