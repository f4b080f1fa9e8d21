#include "core/graph/graph.h"

#include "core/base/stored.h"

enum { LARGEST_COPIED_CONSTANT = 64 << 10 };
enum { FIRST_ALLOWANCE = 256 << 20, ALLOWANCE_FOR_A_BYTE = 32 };

static const char *copy_name(graph *g, const char *name)
{
    return name ? arena_text(g->arena, name, strlen(name)) : "";
}

static value *new_value(graph *g, const char *name)
{
    value *v = ARENA_NEW(g->arena, value, 1);
    v->name = name;
    v->id = g->value_ids++;
    return v;
}

graph *graph_create(arena *parent, const char *source)
{
    arena *a = arena_create(parent);
    graph *g = ARENA_NEW(a, graph, 1);
    g->arena = a;
    g->dims = dim_table_create(a);
    g->source = copy_name(g, source);
    g->allowance = FIRST_ALLOWANCE;
    return g;
}

value *graph_add_input(graph *g, const char *name, qrt_type type, int rank, const dim *const *shape)
{
    value *v = new_value(g, copy_name(g, name));
    v->type = type;
    v->rank = rank;
    for (int i = 0; i < rank; i++)
        v->shape[i] = shape[i];
    LIST_PUSH(g->arena, g->inputs, v);
    return v;
}

void graph_add_output(graph *g, const char *name, value *v)
{
    graph_output output = {copy_name(g, name), v};
    LIST_PUSH(g->arena, g->outputs, output);
    v->output_count++;
}

void graph_set_output(graph *g, size_t index, value *v)
{
    g->outputs.items[index].value->output_count--;
    g->outputs.items[index].value = v;
    v->output_count++;
}

void graph_remove_output(graph *g, size_t index)
{
    graph_output *output = &g->outputs.items[index];
    output->value->output_count--;
    memmove(output, output + 1, (--g->outputs.count - index) * sizeof *output);
}

value *graph_constant(graph *g, const char *name, const tensor *content)
{
    value *v = new_value(g, copy_name(g, name));
    v->type = content->type;
    v->rank = content->rank;
    for (int i = 0; i < v->rank; i++)
        v->shape[i] = dim_constant(g->dims, content->shape[i]);
    size_t size = tensor_bytes(content);
    g->allowance += ALLOWANCE_FOR_A_BYTE * (double)size;
    /* A stored matrix may have been reshaped into a vector, which passes read directly. */
    if (is_stored(content->data))
        v->data = can_be_stored(content) ? content->data : stored_keep(content->data, size);
    else
        v->data = size <= LARGEST_COPIED_CONSTANT ? arena_copy(g->arena, content->data, size)
                                                  : content->data;
    return v;
}

value *graph_scalar(graph *g, qrt_type type, double number)
{
    uint64_t storage = 0;
    element_set_real(&storage, type, 0, number);
    return graph_constant(g, "", &(tensor){.type = type, .data = &storage});
}

value *graph_int64s(graph *g, const int64_t *numbers, int count)
{
    size_t size = (size_t)count * sizeof *numbers;
    void *data =
        size > LARGEST_COPIED_CONSTANT ? arena_copy(g->arena, numbers, size) : (void *)numbers;
    return graph_constant(g, "", &(tensor){QRT_I64, 1, {count}, data});
}

static node *insert_node(graph *g, node *before, op_id op, int input_count, int output_count)
{
    node *n = ARENA_NEW(g->arena, node, 1);
    n->op = op;
    n->input_count = input_count;
    n->output_count = output_count;
    n->inputs = ARENA_NEW(g->arena, value *, (size_t)input_count);
    n->input_quant = ARENA_NEW(g->arena, const qrt_quant *, (size_t)input_count);
    n->slots = ARENA_NEW(g->arena, use, (size_t)input_count);
    n->outputs = ARENA_NEW(g->arena, value *, (size_t)output_count);
    n->next = before;
    n->previous = before ? before->previous : g->last;
    *(n->previous ? &n->previous->next : &g->first) = n;
    *(before ? &before->previous : &g->last) = n;
    return n;
}

node *graph_add_node(graph *g, node *before, op_id op, const char *name, value *const *inputs,
                     int input_count, int output_count)
{
    node *n = insert_node(g, before, op, input_count, output_count);
    n->name = copy_name(g, name);
    n->id = g->node_ids++;
    for (int i = 0; i < input_count; i++)
        node_set_input(n, i, inputs[i]);
    for (int i = 0; i < output_count; i++) {
        n->outputs[i] = new_value(g, n->name);
        n->outputs[i]->producer = n;
    }
    return n;
}

size_t attribute_bytes(const attribute *a)
{
    static const size_t element_bytes[] = {
        [ATTRIBUTE_INT] = sizeof(int64_t),      [ATTRIBUTE_INTS] = sizeof(int64_t),
        [ATTRIBUTE_FLOAT] = sizeof(float),      [ATTRIBUTE_FLOATS] = sizeof(float),
        [ATTRIBUTE_TEXT] = sizeof(char),        [ATTRIBUTE_TENSOR] = sizeof(tensor),
        [ATTRIBUTE_DIMS] = sizeof(const dim *), [ATTRIBUTE_GRAPHS] = sizeof(graph *),
    };
    return a->count * element_bytes[a->kind];
}

void node_set_attribute(graph *g, node *n, attribute a)
{
    a.name = copy_name(g, a.name);
    void *data = arena_text(g->arena, a.data, attribute_bytes(&a));
    for (size_t i = 0; a.kind == ATTRIBUTE_TENSOR && i < a.count; i++) {
        tensor *t = (tensor *)data + i;
        void *own = arena_alloc(g->arena, tensor_bytes(t), 1);
        stored_copy(own, t->data, tensor_bytes(t));
        t->data = own;
    }
    for (size_t i = 0; a.kind == ATTRIBUTE_DIMS && i < a.count; i++) {
        const dim **d = (const dim **)data + i;
        *d = g->dims->all.items[(*d)->id];
    }
    a.data = data;
    for (size_t i = 0; i < n->attributes.count; i++) {
        if (strcmp(n->attributes.items[i].name, a.name) == 0) {
            n->attributes.items[i] = a;
            return;
        }
    }
    LIST_PUSH(g->arena, n->attributes, a);
}

static graph_property *find_property(const graph *g, const char *key)
{
    for (size_t i = 0; i < g->properties.count; i++)
        if (strcmp(g->properties.items[i].key, key) == 0)
            return &g->properties.items[i];
    return NULL;
}

void graph_set_property(graph *g, const char *key, const char *text)
{
    graph_property property = {copy_name(g, key), copy_name(g, text)};
    graph_property *known = find_property(g, key);
    if (known)
        *known = property;
    else
        LIST_PUSH(g->arena, g->properties, property);
}

const char *graph_get_property(const graph *g, const char *key)
{
    const graph_property *known = find_property(g, key);
    return known ? known->text : NULL;
}

static value *clone_value(graph *copy, value **clones, const value *v)
{
    if (!v || clones[v->id])
        return v ? clones[v->id] : NULL;
    value *clone = clones[v->id] = ARENA_NEW(copy->arena, value, 1);
    *clone =
        (value){.name = v->name, .id = v->id, .type = v->type, .rank = v->rank, .data = v->data};
    clone->rank_varies = v->rank_varies;
    dim **dims = copy->dims->all.items;
    for (int i = 0; i < v->rank; i++)
        clone->shape[i] = dims[v->shape[i]->id];
    if (v->elements) {
        size_t count = (size_t)value_fixed_count(v);
        const dim **elements = ARENA_NEW(copy->arena, const dim *, count);
        for (size_t i = 0; i < count; i++)
            elements[i] = dims[v->elements[i]->id];
        clone->elements = elements;
    }
    return clone;
}

graph *graph_clone(arena *parent, const graph *g)
{
    graph *copy = graph_create(parent, g->source);
    copy->dims = dim_table_clone(copy->arena, g->dims);
    copy->value_ids = g->value_ids;
    copy->node_ids = g->node_ids;
    copy->allowance = g->allowance;
    copy->body_id = g->body_id;
    value **clones = ARENA_NEW(copy->arena, value *, g->value_ids);
    for (size_t i = 0; i < g->inputs.count; i++)
        LIST_PUSH(copy->arena, copy->inputs, clone_value(copy, clones, g->inputs.items[i]));
    FOR_EACH_NODE (n, g) {
        node *clone = insert_node(copy, NULL, n->op, n->input_count, n->output_count);
        clone->name = n->name;
        clone->id = n->id;
        for (int i = 0; i < n->input_count; i++) {
            node_set_input(clone, i, clone_value(copy, clones, n->inputs[i]));
            clone->input_quant[i] = n->input_quant[i];
        }
        for (int i = 0; i < n->output_count; i++) {
            clone->outputs[i] = clone_value(copy, clones, n->outputs[i]);
            clone->outputs[i]->producer = clone;
        }
        for (size_t i = 0; i < n->attributes.count; i++)
            node_set_attribute(copy, clone, n->attributes.items[i]);
        const body_list bodies = node_bodies(clone);
        for (size_t i = 0; i < bodies.count; i++)
            ((graph **)bodies.items)[i] = graph_clone(copy->arena, bodies.items[i]);
    }
    for (size_t i = 0; i < g->outputs.count; i++) {
        const graph_output *output = &g->outputs.items[i];
        graph_add_output(copy, output->name, clone_value(copy, clones, output->value));
    }
    for (size_t i = 0; i < g->rankless.count; i++)
        LIST_PUSH(copy->arena, copy->rankless, g->rankless.items[i]);
    for (size_t i = 0; i < g->defaults.count; i++)
        LIST_PUSH(copy->arena, copy->defaults, g->defaults.items[i]);
    for (size_t i = 0; i < g->properties.count; i++)
        LIST_PUSH(copy->arena, copy->properties, g->properties.items[i]);
    return copy;
}

void node_set_input(node *n, int slot, value *v)
{
    use *u = &n->slots[slot];
    value *old = n->inputs[slot];
    if (old) {
        *(u->previous ? &u->previous->next : &old->uses) = u->next;
        if (u->next)
            u->next->previous = u->previous;
        old->use_count--;
    }
    n->inputs[slot] = v;
    if (!v)
        return;
    *u = (use){.node = n, .slot = slot, .next = v->uses};
    if (u->next)
        u->next->previous = u;
    v->uses = u;
    v->use_count++;
}

/* A pass meets the outputs roughly in their order, so each search starts where the last one ended.
 * Any start gives the same result. */
static void replace_outputs(graph *g, value *old, value *replacement)
{
    static _Thread_local size_t at;
    const size_t count = g->outputs.count, start = at;
    for (size_t i = start; old->output_count && i < start + count; i++) {
        at = i % count;
        if (g->outputs.items[at].value == old)
            graph_set_output(g, at, replacement);
    }
}

void graph_replace(graph *g, value *old, value *replacement)
{
    if (old == replacement)
        return;
    for (use *u = old->uses, *next = NULL; u; u = next) {
        next = u->next;
        if (u->node != replacement->producer)
            node_set_input(u->node, u->slot, replacement);
    }
    replace_outputs(g, old, replacement);
}

/* A removed node keeps `next`, so that a FOR_EACH_NODE which is at that node can continue. */
static void unlink_node(graph *g, const node *n)
{
    *(n->previous ? &n->previous->next : &g->first) = n->next;
    *(n->next ? &n->next->previous : &g->last) = n->previous;
}

void graph_move_node(graph *g, node *n, node *before)
{
    unlink_node(g, n);
    n->previous = before->previous;
    n->next = before;
    *(n->previous ? &n->previous->next : &g->first) = before->previous = n;
}

void graph_remove_node(graph *g, node *n)
{
    for (int i = 0; i < n->input_count; i++)
        node_set_input(n, i, NULL);
    unlink_node(g, n);
    n->removed = true;
}

body_list node_bodies(const node *n)
{
    const bool has_any = n->op == OP_IF || n->op == OP_LOOP;
    const attribute *bodies = has_any ? node_attribute(n, "bodies", ATTRIBUTE_GRAPHS) : NULL;
    return bodies ? (body_list){bodies->data, bodies->count} : (body_list){0};
}

graph_list graph_with_bodies(arena *a, const graph *g)
{
    graph_list all = {0};
    LIST_PUSH(a, all, (graph *)g);
    for (size_t at = 0; at < all.count; at++) {
        FOR_EACH_NODE (n, all.items[at]) {
            const body_list bodies = node_bodies(n);
            for (size_t i = 0; i < bodies.count; i++)
                LIST_PUSH(a, all, bodies.items[i]);
        }
    }
    return all;
}

node *node_following(const node *n)
{
    node *next = n->next;
    while (next && next->removed)
        next = next->next;
    return next;
}

const attribute *node_attribute(const node *n, const char *name, attribute_kind kind)
{
    for (size_t i = 0; i < n->attributes.count; i++) {
        const attribute *a = &n->attributes.items[i];
        if (a->kind == kind && strcmp(a->name, name) == 0)
            return a;
    }
    return NULL;
}

int64_t node_int(const node *n, const char *name, int64_t absent)
{
    const attribute *a = node_attribute(n, name, ATTRIBUTE_INT);
    return a ? *(const int64_t *)a->data : absent;
}

float node_float(const node *n, const char *name, float absent)
{
    const attribute *a = node_attribute(n, name, ATTRIBUTE_FLOAT);
    return a ? *(const float *)a->data : absent;
}

const char *node_text(const node *n, const char *name, const char *absent)
{
    const attribute *a = node_attribute(n, name, ATTRIBUTE_TEXT);
    return a ? a->data : absent;
}

const dim *value_count(const graph *g, const value *v)
{
    return dim_product(g->dims, v->shape, v->rank);
}

tensor value_layout(const value *v)
{
    tensor t = {.type = v->type, .rank = v->rank, .data = (void *)v->data};
    for (int i = 0; i < v->rank; i++)
        t.shape[i] = dim_fixed(v->shape[i]);
    return t;
}

int64_t value_fixed_count(const value *v)
{
    tensor t = value_layout(v);
    return tensor_count(&t);
}

bool same_shape(const value *a, const value *b)
{
    return a->rank == b->rank &&
           memcmp(a->shape, b->shape, (size_t)a->rank * sizeof a->shape[0]) == 0;
}

tensor constant_tensor(arena *a, const value *v)
{
    tensor t = value_layout(v);
    t.data = (void *)stored_borrow(a, v->data, tensor_bytes(&t));
    if ((uintptr_t)t.data % type_bytes(t.type) != 0)
        t.data = arena_copy(a, v->data, tensor_bytes(&t));
    return t;
}

const void *constant_elements(const value *v)
{
    const tensor t = value_layout(v);
    return stored_keep(v->data, tensor_bytes(&t));
}

const dim *value_element(const graph *g, const value *v, int64_t index)
{
    if (type_is_float(v->type) || index < 0 || index >= value_fixed_count(v))
        return NULL;
    if (v->data)
        return dim_constant(g->dims, element_integer(constant_elements(v), v->type, index));
    return v->elements ? v->elements[index] : NULL;
}
