/* Tokens interact only in Attention, where a masked key has no weight. Working backwards from the
 * outputs, a node's masked rows are dead if every consumer is one of: a row-wise node whose masked
 * rows are dead, Attention's keys or values, a GatherRows, or a Mul by a weight for each token, as
 * in pooling. Pack keeps the rows that a GatherRows reads, and those whose weight is not 0. Such
 * nodes are packed: rebuilt on [1, tokens, ...] tensors that hold only the kept rows.
 *
 * Pack reads the key bias that the graph computes, and each kept key keeps its bias. So left
 * padding, holes, fractional masks and wholly masked samples need no special handling.
 *
 * Packed Attention takes no [query, key] bias. An Attention with such a bias runs on unpacked
 * operands, with zeros for the dropped tokens; the products around it are still packed. */
#include "core/passes/passes.h"
#include "core/passes/rewrite.h"
#include "core/passes/specialize/rows.h"

#include <math.h>

typedef struct packing {
    builder builder;
    arena *scratch;
    token_layout layout;
    value *key_bias;
    bool outputs_unspecified;
    bool *per_token; /* by value id: its rows are the mask's tokens, not just equally many */
    bool *masked;    /* by node id: an Attention that gives the masked keys no weight */
    bool *packed;    /* by node id */
    bool *moved;     /* by node id: packed, or downstream of a packed node */
    value **rebuilt; /* by value id: the replacement for a moved node's output */
    value **compact; /* by value id: the kept rows of an unpacked tensor */
    LIST(value *) pack_inputs; /* the key bias, then the indices and weights of rows to keep */
    const node *pack;
} packing;

/* ---- What can be packed ---- */

/* Whether `bias` is gathered from a constant table whose numbers cannot outweigh the mask. */
static bool cannot_unmask(const value *bias)
{
    const node *lookup = producer_of(past_views(bias), OP_GATHER);
    const value *table = lookup ? lookup->inputs[0] : NULL;
    if (!table || !table->data)
        return false;
    const void *numbers = constant_elements(table);
    for (int64_t i = value_fixed_count(table); i-- > 0;)
        if (!(fabs(element_real(numbers, table->type, i)) < -MASKED_BIAS / 4))
            return false;
    return true;
}

static bool is_packed(const packing *p, const value *v)
{
    return v && v->producer && p->packed[v->producer->id];
}

static bool is_moved(const packing *p, const value *v)
{
    return v && v->producer && p->moved[v->producer->id];
}

/* Attention whose queries are not the tokens can still have its keys and values packed. */
static bool packs_keys(const packing *p, const node *n)
{
    return p->masked[n->id] && (p->packed[n->id] || !has_rows(p->layout, n->outputs[0]));
}

/* The weights, if `n` multiplies each row of input `slot` by one number and is not packed. */
static value *row_weights(const packing *p, const node *n, int slot)
{
    if (n->op != OP_MUL || p->packed[n->id])
        return NULL;
    const value *x = n->inputs[slot];
    value *w = n->inputs[!slot];
    const bool by_row =
        x->rank == 3 && w->rank == 3 && has_rows(p->layout, x) && has_rows(p->layout, w);
    return by_row && w->type == QRT_F32 && dim_is(w->shape[2], 1) && !dim_is(x->shape[2], 1) ? w
                                                                                             : NULL;
}

/* The indices or weights that say which rows of input `slot` the node reads, or NULL. */
static value *row_selector(const packing *p, const node *n, int slot)
{
    return n->op == OP_GATHER_ROWS && slot == 0 ? n->inputs[1] : row_weights(p, n, slot);
}

static bool ignores_masked_rows(const packing *p, const use *u)
{
    const node *n = u->node;
    if (n->op == OP_ATTENTION)
        return u->slot == ATTENTION_Q ? p->packed[n->id]
                                      : u->slot <= ATTENTION_V && packs_keys(p, n);
    if (row_selector(p, n, u->slot))
        return true;
    return p->packed[n->id] && row_role_of(p->layout, n, u->slot) == ROLE_ROWS;
}

static bool masked_rows_are_dead(const packing *p, const node *n)
{
    for (int i = 0; i < n->output_count; i++) {
        const value *v = n->outputs[i];
        if (v->output_count && !(p->outputs_unspecified && p->per_token[v->id]))
            return false;
        FOR_EACH_USE (u, v)
            if (!ignores_masked_rows(p, u))
                return false;
    }
    return true;
}

static bool works_by_row(const packing *p, const node *n)
{
    return p->masked[n->id] ? has_rows(p->layout, n->outputs[0]) : is_row_wise(p->layout, n);
}

/* Whether each output row of `n` is the same token as that row of input `slot`. */
static bool carries_rows(const packing *p, const node *n, int slot)
{
    return n->op == OP_ATTENTION ? slot == ATTENTION_Q
                                 : row_role_of(p->layout, n, slot) == ROLE_ROWS;
}

/* Marks the tensors whose rows are the mask's tokens: the keys, the tensors that the keys are
 * computed from, and whatever else is computed from those. Other queries may belong to another text
 * of equal length. Two texts may share constants and position ids, so marks do not spread there. */
static void mark_per_token(const packing *p)
{
    for (const node *n = p->builder.graph->last; n; n = n->previous) {
        if (p->masked[n->id])
            p->per_token[n->inputs[ATTENTION_K]->id] = true;
        bool passes_back = p->per_token[n->outputs[0]->id] && works_by_row(p, n);
        for (int slot = 0; passes_back && slot < n->input_count; slot++)
            if (carries_rows(p, n, slot) && n->inputs[slot]->rank > 2 && !n->inputs[slot]->data)
                p->per_token[n->inputs[slot]->id] = true;
    }
    FOR_EACH_NODE (n, p->builder.graph) {
        bool by_row = works_by_row(p, n);
        bool from_tokens = false;
        for (int slot = 0; by_row && slot < n->input_count; slot++)
            from_tokens |= carries_rows(p, n, slot) && p->per_token[n->inputs[slot]->id];
        for (int i = 0; from_tokens && i < n->output_count; i++)
            p->per_token[n->outputs[i]->id] = true;
    }
}

/* Marks the nodes to pack and to move. Returns whether packing is possible and saves a product. */
static bool mark(packing *p)
{
    const graph *g = p->builder.graph;
    FOR_EACH_NODE (n, g)
        p->masked[n->id] = n->op == OP_ATTENTION && n->inputs[ATTENTION_KEY_BIAS] == p->key_bias &&
                           (!n->inputs[ATTENTION_BIAS] || cannot_unmask(n->inputs[ATTENTION_BIAS]));
    mark_per_token(p);
    bool gains = false;
    for (const node *n = g->last; n; n = n->previous) {
        p->packed[n->id] = works_by_row(p, n) && masked_rows_are_dead(p, n);
        gains = gains || (p->packed[n->id] && op_is_product(n->op));
    }
    LIST_PUSH(p->scratch, p->pack_inputs, p->key_bias);
    FOR_EACH_NODE (n, g) {
        p->moved[n->id] = p->packed[n->id] || packs_keys(p, n);
        for (int slot = 0; slot < n->input_count; slot++) {
            p->moved[n->id] = p->moved[n->id] || is_moved(p, n->inputs[slot]);
            value *selector = is_packed(p, n->inputs[slot]) ? row_selector(p, n, slot) : NULL;
            if (selector && selector != p->pack_inputs.items[p->pack_inputs.count - 1])
                LIST_PUSH(p->scratch, p->pack_inputs, selector);
        }
    }
    for (size_t i = 0; i < p->pack_inputs.count; i++)
        gains = gains && !is_moved(p, p->pack_inputs.items[i]);
    return gains;
}

/* ---- Building ---- */

static value *rebuilt_or_original(const packing *p, value *v)
{
    return is_moved(p, v) ? p->rebuilt[v->id] : v;
}

static value *kept_rows(packing *p, value *v)
{
    if (is_packed(p, v))
        return p->rebuilt[v->id];
    if (!p->compact[v->id])
        p->compact[v->id] = BUILD(&p->builder, OP_GATHER_ROWS, rebuilt_or_original(p, v),
                                  p->pack->outputs[PACK_ROWS]);
    return p->compact[v->id];
}

static void pack_attention(packing *p, const node *n, value **inputs)
{
    for (int slot = p->packed[n->id] ? ATTENTION_Q : ATTENTION_K; slot <= ATTENTION_KEY_BIAS;
         slot++)
        inputs[slot] = kept_rows(p, n->inputs[slot]);
    inputs[ATTENTION_KV_OFFSETS] = p->pack->outputs[PACK_OFFSETS];
    inputs[ATTENTION_Q_OFFSETS] = p->packed[n->id] ? p->pack->outputs[PACK_OFFSETS] : NULL;
    node_set_attribute(p->builder.graph, (node *)n, ATTR_DIMS("max_keys", &p->layout.sequence, 1));
}

static void attend_on_padded_rows(packing *p, const node *n, value **inputs)
{
    builder *b = &p->builder;
    for (int slot = ATTENTION_Q; slot <= ATTENTION_V; slot++)
        if (is_packed(p, n->inputs[slot]))
            inputs[slot] = BUILD(b, OP_GATHER_ROWS, inputs[slot], p->pack->outputs[PACK_SLOTS]);
    const node *built = build_like(b, n, inputs);
    value *result = built ? built->outputs[0] : NULL;
    p->rebuilt[n->outputs[0]->id] =
        p->packed[n->id] ? BUILD(b, OP_GATHER_ROWS, result, p->pack->outputs[PACK_ROWS]) : result;
}

static void pack_row_wise(packing *p, const node *n, value **inputs)
{
    builder *b = &p->builder;
    for (int slot = 0; slot < n->input_count; slot++) {
        row_role role = row_role_of(p->layout, n, slot);
        if (role == ROLE_ROWS)
            inputs[slot] = kept_rows(p, n->inputs[slot]);
        else if (role == ROLE_POSITIONS)
            inputs[slot] = BUILD(b, OP_GATHER_ROWS, with_row_axes(b, n, slot, inputs[slot]),
                                 p->pack->outputs[PACK_POSITIONS]);
    }
    build_on_rows(b, n, inputs, p->rebuilt);
}

static void move_node(packing *p, const node *n)
{
    builder *b = &p->builder;
    b->name = n->name;
    value **inputs = ARENA_NEW(p->scratch, value *, (size_t)n->input_count);
    for (int slot = 0; slot < n->input_count; slot++)
        inputs[slot] = rebuilt_or_original(p, n->inputs[slot]);
    if (packs_keys(p, n) && n->inputs[ATTENTION_BIAS]) {
        attend_on_padded_rows(p, n, inputs);
        return;
    }
    if (packs_keys(p, n)) {
        pack_attention(p, n, inputs);
    } else if (p->packed[n->id]) {
        pack_row_wise(p, n, inputs);
        return;
    } else if (n->op == OP_GATHER_ROWS && is_packed(p, n->inputs[0])) {
        inputs[1] = BUILD(b, OP_GATHER_ROWS, p->pack->outputs[PACK_SLOTS], inputs[1]);
    }
    for (int slot = 0; slot < n->input_count; slot++)
        if (is_packed(p, n->inputs[slot]) && row_weights(p, n, slot))
            inputs[slot] = BUILD(b, OP_GATHER_ROWS, inputs[slot], p->pack->outputs[PACK_SLOTS]);
    const node *built = build_like(b, n, inputs);
    for (int i = 0; built && i < n->output_count; i++)
        p->rebuilt[n->outputs[i]->id] = built->outputs[i];
}

/* Rebuilds the moved nodes at the end of the graph, after Pack and everything that Pack reads. */
static void rewrite(packing *p)
{
    builder *b = &p->builder;
    graph *g = b->graph;
    uint32_t old_nodes = g->node_ids;
    const dim *tokens = dim_symbol(g->dims, "tokens");
    b->name = "real tokens";
    p->pack = build_node(b, OP_PACK, ATTRS(ATTR_DIMS("tokens", &tokens, 1)), p->pack_inputs.items,
                         (int)p->pack_inputs.count, NULL, PACK_OUTPUTS);
    for (const node *n = g->first; b->status == QRT_OK && n != p->pack; n = n->next)
        if (p->moved[n->id])
            move_node(p, n);
    for (size_t i = 0; b->status == QRT_OK && i < g->outputs.count; i++) {
        value *v = g->outputs.items[i].value;
        if (!v->producer || v->producer->id >= old_nodes || !is_moved(p, v))
            continue;
        b->name = g->outputs.items[i].name;
        value *result = p->rebuilt[v->id];
        if (is_packed(p, v))
            result = BUILD(b, OP_GATHER_ROWS, result, p->pack->outputs[PACK_SLOTS]);
        graph_replace(g, v, result);
    }
    graph_sweep(g);
    merge_duplicates(g);
}

qrt_status skip_padding(graph *g, bool padded_outputs_unspecified, qrt_error *error)
{
    TRY(gather_picked_rows(g, error));
    const node *first = g->first;
    while (first && !(first->op == OP_ATTENTION && first->inputs[ATTENTION_KEY_BIAS]))
        first = first->next;
    /* Packing reorders nodes, which could put one that computes an extent after its uses. */
    if (!first || first->inputs[ATTENTION_KV_OFFSETS] || g->dims->has_computed)
        return QRT_OK;
    value *key_bias = first->inputs[ATTENTION_KEY_BIAS];
    packing p = {.builder = {.graph = g, .error = error},
                 .scratch = arena_create(g->arena),
                 .layout = {key_bias->shape[0], key_bias->shape[1]},
                 .key_bias = key_bias,
                 .outputs_unspecified = padded_outputs_unspecified};
    p.per_token = ARENA_NEW(p.scratch, bool, g->value_ids);
    p.masked = ARENA_NEW(p.scratch, bool, g->node_ids);
    p.packed = ARENA_NEW(p.scratch, bool, g->node_ids);
    p.moved = ARENA_NEW(p.scratch, bool, g->node_ids);
    p.rebuilt = ARENA_NEW(p.scratch, value *, g->value_ids);
    p.compact = ARENA_NEW(p.scratch, value *, g->value_ids);
    if (!dim_is(p.layout.sequence, 1) && mark(&p))
        rewrite(&p);
    arena_destroy(p.scratch);
    return p.builder.status;
}

void leave_outputs_packed(graph *g, size_t count, bool *packed)
{
    const node *pack = g->first;
    while (pack && pack->op != OP_PACK)
        pack = pack->next;
    if (!pack)
        return;
    for (size_t i = 0; i < count; i++) {
        const node *copy = producer_of(g->outputs.items[i].value, OP_GATHER_ROWS);
        packed[i] = copy && copy->inputs[1] == pack->outputs[PACK_SLOTS];
        if (packed[i])
            graph_set_output(g, i, copy->inputs[0]);
    }
    graph_add_output(g, "slots of the real tokens", pack->outputs[PACK_SLOTS]);
    graph_sweep(g);
}
