/* f(Transpose(x)) is Transpose(f'(x)) for most f that lie between convolutions. One sweep in the
 * graph's order thus carries each Transpose down to the one that undoes it. */

#include "core/ops/kernel.h"
#include "core/ops/nn/window.h"
#include "core/passes/rewrite.h"

enum { MOST_USES_SEARCHED = 64 };

/* A node that is being moved. "Inner" is the order of the axes before the Transposes. */
typedef struct sinking {
    builder *builder;
    channel_order order; /* that the Transposes give */
    uint32_t first_made; /* see sink_transposes */
    const node *node;
    int rank;
    value **inputs;
} sinking;

static channel_order opposite(channel_order order)
{
    return order == CHANNELS_FIRST ? CHANNELS_LAST : CHANNELS_FIRST;
}

/* Whether a Transpose can usually be carried past `n`. */
static bool works_in_either_order(const node *n)
{
    return op_has(n->op, TRAIT_ELEMENTWISE) || n->op == OP_IDENTITY || n->op == OP_CONCAT ||
           n->op == OP_SPLIT || n->op == OP_SLICE || n->op == OP_PAD || n->op == OP_RESIZE ||
           n->op == OP_BROADCAST || n->op == OP_QUANTIZE || n->op == OP_DEQUANTIZE;
}

static bool is_read_by_window(const value *v)
{
    FOR_EACH_USE (u, v)
        if (op_has_window(u->node->op))
            return true;
    return false;
}

/* Whether a Transpose that gave `v` in `order` would be undone before a Conv or a pool. Looks at no
 * more than `*budget` uses. */
static bool leads_to_window(const value *v, channel_order order, int *budget)
{
    for (const use *u = v->uses; u && --*budget > 0; u = u->next) {
        const node *n = u->node;
        if (puts_in_order(n, opposite(order)) && is_read_by_window(n->outputs[0]))
            return true;
        for (int i = 0; works_in_either_order(n) && i < n->output_count; i++)
            if (n->outputs[i]->rank == v->rank && leads_to_window(n->outputs[i], order, budget))
                return true;
    }
    return false;
}

/* Whether `v` is what a ConvTranspose gives, perhaps after a few elementwise ops. */
static bool is_upsampled(const value *v)
{
    enum { MOST_NODES = 12 };
    const node *n = v->producer;
    bool interleaves = false;
    for (int i = 0; n && i < MOST_NODES; i++, n = n->inputs[0]->producer) {
        if (n->op == OP_CONV)
            return interleaves && n->outputs[0]->rank == v->rank;
        const bool moves = n->op == OP_TRANSPOSE && n->outputs[0]->rank == 2 * v->rank - 2;
        if (!moves && n->op != OP_RESHAPE && n->op != OP_SLICE && !op_has(n->op, TRAIT_ELEMENTWISE))
            return false;
        interleaves = interleaves || moves;
    }
    return false;
}

/* The input of the sinking Transpose that produces `v`, or NULL. At rank 3 such a Transpose looks
 * like any swap of a sequence's axes, so it must also come from a Conv or a pool, or lead to one.
 */
static value *inner_form(const sinking *s, const value *v)
{
    if (!v || v->rank != s->rank || !puts_in_order(v->producer, s->order))
        return NULL;
    value *inner = v->producer->inputs[0];
    const node *producer = inner->producer;
    const bool is_feature_map = producer && (op_has_window(producer->op) ||
                                             producer->id >= s->first_made || is_upsampled(inner));
    return s->rank > 3 || is_feature_map || leads_to_window(v, s->order, &(int){MOST_USES_SEARCHED})
               ? inner
               : NULL;
}

static int inner_axis(const sinking *s, int64_t axis)
{
    return axis_before(s->order, s->rank, axis_from_front(axis, s->rank));
}

/* ---- Operands ---- */

/* Converts an operand that broadcasts to the node's rank to the inner order. */
static value *inner_operand(const sinking *s, value *v)
{
    if (!v || inner_form(s, v))
        return inner_form(s, v);
    if (value_fixed_count(v) == 1)
        return v;
    builder *b = s->builder;
    const dim *shape[QRT_MAX_RANK];
    tensor moved = {v->type, s->rank, .data = (void *)v->data};
    int wide_axes = 0;
    for (int axis = 0, added = s->rank - v->rank; axis < s->rank; axis++) {
        shape[axis] = axis < added ? dim_constant(b->graph->dims, 1) : v->shape[axis - added];
        moved.shape[inner_axis(s, axis)] = dim_fixed(shape[axis]);
        wide_axes += !dim_is(shape[axis], 1);
    }
    if (v->data && wide_axes == 1)
        return graph_constant(b->graph, v->name, &moved);
    return build_in_order(b, opposite(s->order), build_reshape(b, v, shape, s->rank));
}

/* Converts a constant list of axes to the inner order. */
static bool move_axes(const sinking *s, int slot)
{
    const value *axes = node_input(s->node, slot);
    if (!axes || !axes->data || value_fixed_count(axes) == 0)
        return false;
    int64_t mapped[QRT_MAX_RANK];
    const int count = (int)value_fixed_count(axes);
    for (int i = 0; i < count; i++)
        mapped[i] = inner_axis(s, element_integer(axes->data, axes->type, i));
    s->inputs[slot] =
        build_cast(s->builder, graph_int64s(s->builder->graph, mapped, count), axes->type);
    return true;
}

/* Reorders a vector that holds one number for each axis, or two such lists in a row. */
static bool move_numbers(const sinking *s, int slot)
{
    value *v = node_input(s->node, slot);
    const int64_t count = v ? value_fixed_count(v) : 0;
    if (count == 0)
        return true;
    if (count != s->rank && count != 2 * s->rank)
        return false;
    graph *g = s->builder->graph;
    int64_t sources[2 * QRT_MAX_RANK];
    for (int i = 0; i < count; i++)
        sources[i - i % s->rank + inner_axis(s, i % s->rank)] = i;
    if (!v->data) {
        if (!v->elements)
            return false;
        s->inputs[slot] = BUILD(s->builder, OP_GATHER, v, graph_int64s(g, sources, (int)count));
        return true;
    }
    const tensor from = constant_tensor(g->arena, v);
    tensor to = from;
    to.data = arena_alloc(g->arena, (size_t)count, type_bytes(v->type));
    for (int i = 0; i < count; i++)
        copy_elements(&to, i, &from, sources[i], 1);
    s->inputs[slot] = graph_constant(g, v->name, &to);
    return true;
}

/* ---- Nodes ---- */

static bool is_reduction(op_id op)
{
    return op == OP_REDUCE_MEAN || op == OP_REDUCE_SUM || op == OP_REDUCE_MAX ||
           op == OP_REDUCE_MIN || op == OP_REDUCE_L2;
}

static bool reduces_all_spatial_axes(const sinking *s)
{
    const value *axes = node_input(s->node, 1);
    if (!axes || !axes->data || value_fixed_count(axes) != s->rank - 2)
        return false;
    for (int i = 0; i < s->rank - 2; i++)
        if (axis_from_front(element_integer(axes->data, axes->type, i), s->rank) < 2)
            return false;
    return true;
}

/* A reduction over the pixels is a pool, which can take its input in INT8. */
static bool make_global_pool(const sinking *s)
{
    const node *n = s->node;
    value *x = inner_form(s, n->inputs[0]), *result = n->outputs[0];
    if ((n->op != OP_REDUCE_MEAN && n->op != OP_REDUCE_MAX) || s->order != CHANNELS_FIRST || !x ||
        x->type != QRT_F32 || s->rank > 2 + MAX_SPATIAL_AXES || !reduces_all_spatial_axes(s))
        return false;
    builder *b = s->builder;
    value *y = BUILD(b, n->op == OP_REDUCE_MEAN ? OP_AVERAGE_POOL : OP_MAX_POOL, x);
    return replace_value(b, result,
                         result->rank == s->rank
                             ? build_in_order(b, s->order, y)
                             : build_reshape(b, y, result->shape, result->rank));
}

/* Whether `v` only becomes an output or an ArgMax, perhaps through activations. */
static bool ends_network(const value *v)
{
    while (v->use_count == 1 &&
           (op_has(v->uses->node->op, TRAIT_ELEMENTWISE) || v->uses->node->op == OP_SOFTMAX) &&
           v->uses->node->input_count == 1)
        v = v->uses->node->outputs[0];
    return v->use_count == 0 || sole_consumer(v, OP_ARG_MAX);
}

/* Fills in the inputs of the moved node. False if the node cannot move. */
static bool move_inputs(const sinking *s)
{
    const node *n = s->node;
    if (op_has(n->op, TRAIT_ELEMENTWISE) || n->op == OP_IDENTITY || n->op == OP_CONCAT) {
        bool any = false;
        for (int i = 0; i < n->input_count; i++)
            any = any || inner_form(s, n->inputs[i]);
        for (int i = 0; any && i < n->input_count; i++)
            s->inputs[i] = inner_operand(s, n->inputs[i]);
        return any;
    }
    s->inputs[0] = inner_form(s, n->inputs[0]);
    if (!s->inputs[0])
        return false;
    if (is_reduction(n->op))
        return move_axes(s, 1);
    switch (n->op) {
    case OP_QUANTIZE:
    case OP_DEQUANTIZE:
        return n->inputs[1]->rank <= 1;
    case OP_SPLIT:
    case OP_DYNAMIC_QUANTIZE:
        return true;
    case OP_SOFTMAX:
    case OP_LOG_SOFTMAX:
        return node_axis(n, -1) == (s->order == CHANNELS_FIRST ? 1 : s->rank - 1);
    case OP_GROUP_NORM:
        return node_axis(n, 1) == (s->order == CHANNELS_FIRST ? 1 : s->rank - 1);
    case OP_SLICE:
        return move_axes(s, SLICE_AXES);
    case OP_BROADCAST:
        return move_numbers(s, 1);
    case OP_PAD:
        return move_numbers(s, PAD_AMOUNTS);
    case OP_RESIZE:
        /* A segmentation's last Resize enlarges, so it is cheaper to transpose first. */
        return !(s->order == CHANNELS_FIRST && ends_network(n->outputs[0])) &&
               move_numbers(s, RESIZE_ROI) && move_numbers(s, RESIZE_SCALES) &&
               move_numbers(s, RESIZE_SIZES);
    default:
        return false;
    }
}

/* The node's attributes, with `axis` converted to the inner order. */
static const attribute *moved_attributes(const sinking *s)
{
    const node *n = s->node;
    const bool scaled = n->op == OP_QUANTIZE || n->op == OP_DEQUANTIZE;
    const bool softmax = n->op == OP_SOFTMAX || n->op == OP_LOG_SOFTMAX;
    const bool norm = n->op == OP_GROUP_NORM;
    const bool has_axis = scaled ? value_fixed_count(n->inputs[1]) != 1
                                 : softmax || norm || n->op == OP_CONCAT || n->op == OP_SPLIT;
    arena *a = s->builder->graph->arena;
    attribute *attributes = ARENA_NEW(a, attribute, n->attributes.count + 2);
    for (size_t i = 0; i < n->attributes.count; i++)
        attributes[i] = n->attributes.items[i];
    if (has_axis) {
        int64_t *axis = ARENA_NEW(a, int64_t, 1);
        *axis = inner_axis(s, node_int(n, "axis", softmax ? -1 : scaled || norm));
        attributes[n->attributes.count] = (attribute){"axis", ATTRIBUTE_INT, 1, axis};
    }
    return attributes;
}

/* ---- Reshape, Transpose, Reshape ---- */

/* The Transpose of which `v` is a view, if nothing else reads what lies between; or NULL. */
static node *transpose_behind(const value *v)
{
    while (is_layout(v->producer) && v->use_count == 1 && !v->output_count) {
        if (v->producer->op == OP_TRANSPOSE)
            return v->producer;
        v = v->producer->inputs[0];
    }
    return NULL;
}

/* A channel shuffle or a pixel shuffle between two layers ends in the reshape `n`. Its Transpose,
 * the sinking one before it and the inverse after it merge into one, in the inner order. */
static bool cross_shuffle(builder *b, channel_order order, node *n)
{
    value *result = n->outputs[0];
    const node *shuffle = op_has(n->op, TRAIT_VIEW) ? transpose_behind(n->inputs[0]) : NULL;
    const node *start = shuffle ? transpose_behind(shuffle->inputs[0]) : NULL;
    if (!start || !puts_in_order(start, order) || start->outputs[0]->rank != result->rank ||
        !leads_to_window(result, order, &(int){MOST_USES_SEARCHED}))
        return false;
    const node *copy = build_like(b, n, n->inputs);
    value *inner = build_in_order(b, opposite(order), copy ? copy->outputs[0] : result);
    value *outer = build_in_order(b, order, inner);
    if (b->status != QRT_OK)
        return true;
    replace_value(b, result, outer);
    for (int i = 0; i < 2 && (b->before = transpose_behind(outer->producer->inputs[0])); i++)
        merge_transposes(b, b->before);
    return true;
}

static void sink_below(builder *b, channel_order order, uint32_t first_made, node *n)
{
    if (n->input_count == 0 || !n->inputs[0])
        return;
    sinking s = {b, order, first_made, n, n->inputs[0]->rank, NULL};
    if (puts_in_order(n, opposite(order)) && inner_form(&s, n->inputs[0])) {
        replace_value(b, n->outputs[0], inner_form(&s, n->inputs[0]));
        return;
    }
    if (make_global_pool(&s) || cross_shuffle(b, order, n))
        return;
    s.rank = n->outputs[0]->rank;
    s.inputs = arena_copy(b->graph->arena, n->inputs, (size_t)n->input_count * sizeof *n->inputs);
    if (!move_inputs(&s))
        return;
    const node *moved =
        build_node(b, n->op, moved_attributes(&s), s.inputs, n->input_count, NULL, n->output_count);
    /* All are built first, since replacing the last output that is read removes `n`. */
    value **results = ARENA_NEW(b->graph->arena, value *, n->output_count);
    for (int i = 0; moved && i < n->output_count; i++)
        results[i] = moved->outputs[i]->rank ? build_in_order(b, order, moved->outputs[i])
                                             : moved->outputs[i];
    for (int i = 0; moved && i < n->output_count; i++)
        replace_value(b, n->outputs[i], results[i]);
}

bool has_windows(const graph *g)
{
    FOR_EACH_NODE (n, g)
        if (op_has_window(n->op))
            return true;
    return false;
}

qrt_status sink_transposes(graph *g, channel_order order, uint32_t first_made, qrt_error *error)
{
    FOR_EACH_NODE (n, g) {
        builder b = {.graph = g, .before = n, .name = n->name, .error = error};
        sink_below(&b, order, first_made, n);
        TRY(b.status);
    }
    graph_sweep(g);
    return QRT_OK;
}
