#include "core/runtime/execute/frozen.h"

#include "core/ops/op.h"
#include "core/runtime/execute/constants.h"
#include "core/runtime/execute/late.h"

enum { MAX_ID_DETOURS = 16 };

const dim *pack_tokens(const node *pack)
{
    return pack->outputs[PACK_ROWS]->shape[1];
}

static int64_t smallest_table(const value *ids, int detours)
{
    int64_t smallest = 0;
    FOR_EACH_USE (u, ids) {
        const node *n = u->node;
        int64_t rows = 0;
        bool passes_on = op_has(n->op, TRAIT_VIEW) || n->op == OP_GATHER_ROWS ||
                         (n->op == OP_CAST && !type_is_float(n->outputs[0]->type) &&
                          type_bytes(n->outputs[0]->type) >= sizeof(int32_t));
        if (n->op == OP_EMBEDDING && u->slot % 2 == 1)
            rows = dim_fixed(n->inputs[u->slot - 1]->shape[0]);
        else if (passes_on && u->slot == 0 && detours < MAX_ID_DETOURS)
            rows = smallest_table(n->outputs[0], detours + 1);
        if (rows > 0 && (!smallest || rows < smallest))
            smallest = rows;
    }
    return smallest;
}

int64_t input_id_limit(const graph *g, size_t index)
{
    const value *input = g->inputs.items[index];
    return type_is_float(input->type) ? 0 : smallest_table(input, 0);
}

/* Whether `n` only prepares masks or indices: it gives at most a number or a pair of indices for
 * each token, from nothing but integer inputs and scalar constants. */
static bool is_preparation(const frozen_graph *f, const node *n)
{
    for (int i = 0; i < n->input_count; i++) {
        const value *v = n->inputs[i];
        if (v && v->producer && !f->prepares[v->producer->id])
            return false;
        if (v && !v->producer && type_is_float(v->type) && !(v->data && value_fixed_count(v) == 1))
            return false;
    }
    const value *result = n->outputs[0];
    int wide_axes = 0;
    for (int axis = 0; axis < result->rank; axis++) {
        int64_t extent = dim_fixed(result->shape[axis]);
        bool is_coordinate = result->type == QRT_I64 && axis == result->rank - 1 && extent == 2;
        wide_axes += extent != 1 && !is_coordinate;
        if (result->shape[axis]->computed)
            return false;
    }
    return wide_axes <= 2 && !op_is_product(n->op) && n->op != OP_EMBEDDING && n->op != OP_RANDOM;
}

static void add_size(graph *g, frozen_graph *f, map *seen, const dim *d)
{
    if (map_get(seen, &d->id, sizeof d->id))
        return;
    map_put(g->arena, seen, &d->id, sizeof d->id, f);
    LIST_PUSH(g->arena, f->sizes, d->id);
}

static void add_value(graph *g, frozen_graph *f, map *seen, const value *v)
{
    if (!v || f->values[v->id].storage)
        return;
    const dim *count = value_count(g, v);
    bool view = v->producer && op_has(v->producer->op, TRAIT_VIEW);
    f->values[v->id] = (value_facts){.storage = view ? storage_of(f, v->producer->inputs[0]) : v,
                                     .count = count->id};
    add_size(g, f, seen, count);
    for (int axis = 0; axis < v->rank; axis++)
        add_size(g, f, seen, v->shape[axis]);

    int64_t summary[] = {(int64_t)f->fingerprint, v->producer ? (int64_t)v->producer->op : -1,
                         v->type, v->rank ? dim_fixed(v->shape[v->rank - 1]) : 0};
    f->fingerprint = hash_bytes(summary, sizeof summary);
}

static void add_node(graph *g, frozen_graph *f, map *seen, node *n, bool verbatim)
{
    for (int i = 0; i < n->input_count; i++)
        add_value(g, f, seen, n->inputs[i]);
    for (int i = 0; i < n->output_count; i++)
        add_value(g, f, seen, n->outputs[i]);
    f->prepares[n->id] = n->op == OP_DIMS || n->op == OP_PACK || n->op == OP_MEASURE ||
                         (!verbatim && !op_sizes_outputs(n->op) && is_preparation(f, n));
    const body_list bodies = node_bodies(n);
    const frozen_graph **frozen = f->nodes[n->id].bodies =
        ARENA_NEW(g->arena, const frozen_graph *, bodies.count);
    for (size_t i = 0; i < bodies.count; i++) {
        frozen[i] = graph_freeze(bodies.items[i], verbatim);
        f->node_count += frozen[i]->node_count;
        f->fingerprint ^= frozen[i]->fingerprint;
    }
    f->reads_tokens |= n->op == OP_ATTENTION || n->op == OP_CACHED_ATTENTION;
    if (n->op == OP_PACK)
        LIST_PUSH(g->arena, f->packs, n);
    const attribute *max_keys = node_attribute(n, "max_keys", ATTRIBUTE_DIMS);
    if (max_keys && max_keys->count)
        add_size(g, f, seen, *(const dim *const *)max_keys->data);
}

frozen_graph *graph_freeze(graph *g, bool verbatim)
{
    arena *a = g->arena;
    frozen_graph *f = ARENA_NEW(a, frozen_graph, 1);
    f->graph = g;
    f->values = ARENA_NEW(a, value_facts, g->value_ids);
    f->nodes = ARENA_NEW(a, node_facts, g->node_ids);
    f->node_count = g->node_ids;
    f->prepares = ARENA_NEW(a, bool, g->node_ids);
    f->id_limits = ARENA_NEW(a, int64_t, g->inputs.count);
    map seen = {0};
    for (size_t i = 0; i < g->inputs.count; i++) {
        add_value(g, f, &seen, g->inputs.items[i]);
        f->id_limits[i] = verbatim ? 0 : input_id_limit(g, i);
    }
    FOR_EACH_NODE (n, g)
        add_node(g, f, &seen, n, verbatim);
    for (size_t i = 0; i < g->outputs.count; i++) {
        add_value(g, f, &seen, g->outputs.items[i].value);
        value *storage = (value *)storage_of(f, g->outputs.items[i].value);
        if (storage->data)
            storage->data = constant_elements(storage);
    }
    for (size_t i = 0; i < g->dims->checks.count; i++) {
        dim_check check = g->dims->checks.items[i];
        check.left = dim_resolve(check.left);
        check.right = dim_resolve(check.right);
        if (check.left != check.right)
            LIST_PUSH(a, f->checks, check);
    }
    f->dim_count = g->dims->all.count;
    find_late_extents(a, f);
    if (!verbatim)
        find_shape_only_nodes(a, f);
    return f;
}

static const qrt_operand *operand_for_plugin(arena *a, const frozen_graph *f, const value *v,
                                             const void *constant, const qrt_quant *quant,
                                             const int32_t *buffers)
{
    if (!v)
        return NULL;
    const value *storage = storage_of(f, v);
    qrt_operand *operand = ARENA_NEW(a, qrt_operand, 1);
    *operand = (qrt_operand){.size = sizeof *operand,
                             .type = v->type,
                             .rank = (size_t)v->rank,
                             .count = f->values[v->id].count,
                             .constant = constant,
                             .buffer = buffers && !storage->data ? buffers[storage->id] : -1,
                             .quant = quant};
    for (int axis = 0; axis < v->rank; axis++) {
        operand->shape[axis] = dim_fixed(v->shape[axis]);
        operand->dims[axis] = v->shape[axis]->id;
    }
    return operand;
}

static qrt_attribute attribute_for_plugin(arena *a, const attribute *source)
{
    qrt_attribute result = {.name = source->name, .count = source->count};
    if (source->kind == ATTRIBUTE_INT || source->kind == ATTRIBUTE_INTS) {
        result.ints = source->data;
    } else if (source->kind == ATTRIBUTE_FLOAT || source->kind == ATTRIBUTE_FLOATS) {
        result.kind = QRT_ATTRIBUTE_FLOATS;
        result.floats = source->data;
    } else if (source->kind == ATTRIBUTE_TEXT) {
        result.kind = QRT_ATTRIBUTE_TEXT;
        result.text = source->data;
    } else if (source->kind == ATTRIBUTE_DIMS) {
        int64_t *ids = ARENA_NEW(a, int64_t, source->count);
        for (size_t i = 0; i < source->count; i++)
            ids[i] = ((const dim *const *)source->data)[i]->id;
        result.kind = QRT_ATTRIBUTE_DIMS;
        result.ints = ids;
    } else {
        /* ConstantOfShape's one-element tensor arrives as the number that it holds. */
        const tensor *t = source->data;
        bool real = type_is_float(t->type);
        float *number = ARENA_NEW(a, float, 1);
        int64_t *integer = ARENA_NEW(a, int64_t, 1);
        *number = (float)element_real(t->data, t->type, 0);
        *integer = element_integer(t->data, t->type, 0);
        result.kind = real ? QRT_ATTRIBUTE_FLOATS : QRT_ATTRIBUTE_INTS;
        result.floats = real ? number : NULL;
        result.ints = real ? NULL : integer;
    }
    return result;
}

const qrt_node *node_for_plugin(arena *a, const frozen_graph *f, const qrt_plugin *plugin,
                                const node *n, const int32_t *buffers)
{
    const qrt_operand **inputs = ARENA_NEW(a, const qrt_operand *, (size_t)n->input_count);
    for (int i = 0; i < n->input_count; i++)
        inputs[i] = operand_for_plugin(a, f, n->inputs[i], constant_for_plugin(f, plugin, n, i),
                                       n->input_quant[i], buffers);
    const qrt_operand **outputs = ARENA_NEW(a, const qrt_operand *, (size_t)n->output_count);
    for (int i = 0; i < n->output_count; i++)
        outputs[i] = operand_for_plugin(a, f, n->outputs[i], NULL, NULL, buffers);
    qrt_attribute *attributes = ARENA_NEW(a, qrt_attribute, n->attributes.count);
    for (size_t i = 0; i < n->attributes.count; i++)
        attributes[i] = attribute_for_plugin(a, &n->attributes.items[i]);

    qrt_node *view = ARENA_NEW(a, qrt_node, 1);
    *view = (qrt_node){.size = sizeof *view,
                       .name = n->name,
                       .op = op_row_of(n->op)->name,
                       .version = node_version(n),
                       .input_count = (size_t)n->input_count,
                       .output_count = (size_t)n->output_count,
                       .attribute_count = n->attributes.count,
                       .inputs = inputs,
                       .outputs = outputs,
                       .attributes = attributes};
    return view;
}
