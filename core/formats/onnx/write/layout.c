#include "core/formats/onnx/write/layout.h"
#include "core/base/stored.h"

#include "core/ops/builder.h"
#include "core/ops/nn/recurrent.h"

/* Constants up to this size are compared by content; larger constants by address. */
enum { LARGEST_COMPARED = 64 << 10 };

typedef struct namer {
    arena *arena;
    file_layout *main, *layout;                /* of the main graph, and of the graph at hand */
    map node_names, value_names, extent_names; /* name -> the last number put after it */
    map constants;                             /* initializer_key -> name */
} namer;

static bool is_taken(const map *names, const char *name)
{
    return map_get(names, name, strlen(name)) != NULL;
}

static const char *unique_name(arena *a, map *names, const char *wanted)
{
    size_t *suffix = map_get(names, wanted, strlen(wanted));
    const char *name = wanted;
    while (suffix && is_taken(names, name))
        name = arena_printf(a, "%s_%zu", wanted, ++*suffix);
    map_put(a, names, name, strlen(name), ARENA_NEW(a, size_t, 1));
    return name;
}

static const char *name_or(const char *name, const char *otherwise)
{
    return name && *name ? name : otherwise;
}

static bool is_transposed_constant(const value *v)
{
    const node *n = v->producer;
    if (!n || n->op != OP_TRANSPOSE || !n->inputs[0]->data || v->rank != 2 || v->output_count > 0)
        return false;
    /* An embedding table that is tied to the output head is stored only once. */
    FOR_EACH_USE (u, n->inputs[0])
        if (u->node->op == OP_GATHER)
            return false;
    return transpose_source(n, 0) == 1;
}

static bool is_input_named(const graph *g, const value *v, const char *name)
{
    return !g->body_id && !v->producer && !v->data && strcmp(v->name, name) == 0;
}

/* In ONNX an output is identified by its value's name, so each output needs a distinct value. */
static qrt_status separate_outputs(graph *g, qrt_error *error)
{
    builder b = {.graph = g, .error = error};
    for (size_t i = 0; i < g->outputs.count; i++) {
        graph_output *output = &g->outputs.items[i];
        value *v = output->value;
        if ((v->producer && v->output_count == 1) || is_input_named(g, v, output->name))
            continue;
        b.name = output->name;
        graph_set_output(g, i, BUILD(&b, OP_IDENTITY, v));
        output->value->rank_varies = v->rank_varies;
    }
    return b.status;
}

static qrt_status name_interface(namer *p, qrt_error *error)
{
    const graph *g = p->layout->graph;
    const char **names = p->layout->value_names;
    for (size_t i = 0; i < g->inputs.count; i++) {
        const value *input = g->inputs.items[i];
        names[input->id] = unique_name(p->arena, &p->value_names, input->name);
    }
    for (size_t i = 0; i < g->outputs.count; i++) {
        const graph_output *output = &g->outputs.items[i];
        if (is_input_named(g, output->value, output->name))
            continue;
        if (is_taken(&p->value_names, output->name))
            return FAIL(error, QRT_INVALID, "the name of the output \"%s\" is already in use",
                        output->name);
        names[output->value->id] = unique_name(p->arena, &p->value_names, output->name);
    }
    return QRT_OK;
}

static void name_extents_of(namer *p, const value *v)
{
    const char **names = p->layout->extent_names;
    for (int axis = 0; axis < v->rank; axis++) {
        const dim *d = v->shape[axis];
        if (d->kind == DIM_SYMBOL && !names[d->id])
            names[d->id] = unique_name(p->arena, &p->extent_names, d->name);
    }
}

const void *initializer_key(arena *a, const initializer *constant, const char *owner,
                            size_t *key_bytes)
{
    const tensor *t = &constant->content;
    const char *form = arena_printf(a, "%d %s %d %s", t->type, shape_text(t->shape, t->rank).text,
                                    constant->transposed, owner);
    bool small = tensor_bytes(t) <= LARGEST_COMPARED;
    size_t form_bytes = strlen(form) + 1;
    size_t rest_bytes = small ? tensor_bytes(t) : sizeof t->data;
    uint8_t *key = ARENA_NEW(a, uint8_t, form_bytes + rest_bytes);
    memcpy(key, form, form_bytes);
    stored_copy(key + form_bytes, small ? t->data : (const void *)&t->data, rest_bytes);
    *key_bytes = form_bytes + rest_bytes;
    return key;
}

/* Returns the name of the initializer for a constant, or for the Transpose of one. Equal
 * constants share it if they have the same `owner`. */
static const char *store_constant(namer *p, const value *v, const char *owner)
{
    const value *stored = v->data ? v : v->producer->inputs[0];
    initializer constant = {.content = value_layout(stored), .transposed = stored != v};
    size_t key_bytes = 0;
    const void *key = initializer_key(p->arena, &constant, owner, &key_bytes);
    const char *known = map_get(&p->constants, key, key_bytes);
    if (known)
        return known;
    constant.name = unique_name(p->arena, &p->value_names, name_or(stored->name, "constant"));
    map_put(p->arena, &p->constants, key, key_bytes, (void *)constant.name);
    LIST_PUSH(p->arena, p->main->initializers, constant);
    return constant.name;
}

/* ONNX Runtime may rewrite an int8 weight and its zero points as uint8, and then fails to load a
 * file in which another weight shares those zero points. So each weight gets a separate copy. */
static const char *owner_of(const namer *p, const node *n, int slot)
{
    if (n->op != OP_DEQUANTIZE || slot != QUANTIZE_ZERO_POINT)
        return "";
    const value *x = n->inputs[QUANTIZE_X];
    const node *source = x ? x->producer : NULL;
    const bool transposed = source && source->op == OP_TRANSPOSE && source->inputs[0]->data;
    return x && (x->data || transposed) ? p->layout->value_names[x->id] : "";
}

static void name_values(namer *p, const node *n)
{
    const char **names = p->layout->value_names;
    for (int i = 0; i < n->input_count; i++)
        if (n->inputs[i] && !names[n->inputs[i]->id])
            names[n->inputs[i]->id] = store_constant(p, n->inputs[i], owner_of(p, n, i));
    for (int i = 0; i < n->output_count; i++) {
        const value *v = n->outputs[i];
        if (!names[v->id])
            names[v->id] = unique_name(p->arena, &p->value_names, name_or(v->name, "value"));
    }
}

static void name_nodes(namer *p, bool products)
{
    for (size_t i = 0; i < p->layout->nodes.count; i++) {
        const node *n = p->layout->nodes.items[i];
        const bool is_product = n->op == OP_MATMUL || n->op == OP_CONV ||
                                n->op == OP_MATMUL_INTEGER || n->op == OP_GATHER ||
                                op_is_recurrent(n->op);
        if (is_product == products)
            p->layout->node_names[n->id] =
                unique_name(p->arena, &p->node_names, name_or(n->name, op_row_of(n->op)->name));
    }
}

int listed_inputs(const node *n)
{
    if (n->op == OP_IF || n->op == OP_LOOP)
        return n->op == OP_IF ? 1 : LOOP_FIRST_CARRIED + (int)node_int(n, "carried", 0);
    int count = n->input_count;
    while (count > 0 && !n->inputs[count - 1])
        count--;
    return count;
}

static qrt_status open_layout(graph *g, file_layout *layout, qrt_error *error)
{
    TRY(separate_outputs(g, error));
    *layout = (file_layout){.graph = g,
                            .bodies = ARENA_NEW(g->arena, file_layout *, g->node_ids),
                            .node_names = ARENA_NEW(g->arena, const char *, g->node_ids),
                            .value_names = ARENA_NEW(g->arena, const char *, g->value_ids),
                            .extent_names = ARENA_NEW(g->arena, const char *, g->dims->all.count)};
    return QRT_OK;
}

static qrt_status lay_out_nodes(namer *p, qrt_error *error);

/* Names are unique across all subgraphs. A body's input has the name of the outer value behind it,
 * unless the Loop supplies it. */
static qrt_status lay_out_bodies(namer *p, const node *n, qrt_error *error)
{
    file_layout *outer = p->layout;
    const body_list bodies = node_bodies(n);
    outer->bodies[n->id] = ARENA_NEW(p->arena, file_layout, bodies.count);
    int slot = n->op == OP_IF;
    for (size_t k = 0; k < bodies.count; k++) {
        graph *g = bodies.items[k];
        p->layout = &outer->bodies[n->id][k];
        TRY(open_layout(g, p->layout, error));
        for (size_t i = 0; i < g->inputs.count; i++, slot++)
            p->layout->value_names[g->inputs.items[i]->id] =
                slot < listed_inputs(n) ? unique_name(p->arena, &p->value_names,
                                                      name_or(g->inputs.items[i]->name, "state"))
                                        : outer->value_names[n->inputs[slot]->id];
        TRY(lay_out_nodes(p, error));
    }
    p->layout = outer;
    return QRT_OK;
}

static qrt_status lay_out_nodes(namer *p, qrt_error *error)
{
    FOR_EACH_NODE (n, p->layout->graph) {
        if (is_transposed_constant(n->outputs[0]))
            continue;
        LIST_PUSH(p->arena, p->layout->nodes, n);
        name_values(p, n);
    }
    /* Users know layers by their MatMul, Conv or Gather, so those nodes are named first. */
    name_nodes(p, true);
    FOR_EACH_NODE (n, p->layout->graph)
        if (node_bodies(n).count)
            TRY(lay_out_bodies(p, n, error));
    name_nodes(p, false);
    return QRT_OK;
}

qrt_status lay_out(graph *g, file_layout *layout, qrt_error *error)
{
    TRY(open_layout(g, layout, error));
    namer p = {.arena = g->arena, .main = layout, .layout = layout};
    TRY(name_interface(&p, error));
    for (size_t i = 0; i < g->inputs.count; i++)
        name_extents_of(&p, g->inputs.items[i]);
    for (size_t i = 0; i < g->defaults.count; i++)
        LIST_PUSH(p.arena, layout->initializers,
                  (initializer){g->defaults.items[i].name, .content = g->defaults.items[i].tensor});
    return lay_out_nodes(&p, error);
}

static void mix(uint64_t *hash, const void *data, size_t size)
{
    const uint64_t pair[] = {*hash, hash_bytes(data, size)};
    *hash = hash_bytes(pair, sizeof pair);
}

static void mix_text(uint64_t *hash, const char *text)
{
    mix(hash, text, strlen(text));
}

static void mix_tensor(arena *a, uint64_t *hash, const tensor *t)
{
    const size_t size = tensor_bytes(t);
    mix(hash, t->shape, (size_t)t->rank * sizeof *t->shape);
    if (size <= LARGEST_COMPARED)
        mix(hash, stored_borrow(a, t->data, size), size);
}

static void mix_node(const file_layout *layout, uint64_t *hash, const node *n)
{
    mix(hash, &n->op, sizeof n->op);
    for (int i = 0; i < n->input_count; i++)
        mix_text(hash, n->inputs[i] ? layout->value_names[n->inputs[i]->id] : "");
    for (int i = 0; i < n->output_count; i++)
        mix_text(hash, layout->value_names[n->outputs[i]->id]);
    for (size_t i = 0; i < n->attributes.count; i++) {
        const attribute *given = &n->attributes.items[i];
        mix_text(hash, given->name);
        if (given->kind == ATTRIBUTE_TENSOR)
            mix_tensor(layout->graph->arena, hash, given->data);
        else
            mix(hash, given->data, attribute_bytes(given));
    }
}

uint64_t layout_fingerprint(const file_layout *layout)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < layout->nodes.count; i++)
        mix_node(layout, &hash, layout->nodes.items[i]);
    for (size_t i = 0; i < layout->initializers.count; i++)
        mix_tensor(layout->graph->arena, &hash, &layout->initializers.items[i].content);
    return hash;
}
