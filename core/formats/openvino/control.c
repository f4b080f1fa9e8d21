/* If, Loop and TensorIterator. A port map joins each Parameter of a body to an input of the layer,
 * and Results to its outputs. A loop may take an input slice by slice, and join an output from
 * slices. Its back edges say which Result becomes which Parameter in the next iteration. */
#include "core/formats/openvino/control.h"

#include "core/formats/openvino/layers.h"
#include "core/ops/kernel.h"

#include <stdlib.h>

/* An entry of a port map. */
typedef struct port_link {
    const char *layer; /* the id of the Parameter or the Result */
    int64_t port;      /* negative for a Loop's iteration number and condition */
    bool is_sliced;
    int64_t axis, start, end, stride, part_size;
    const char *fed_by; /* the id of the Result at the other end of a back edge, or NULL */
    size_t output;      /* of the Loop node: the one that holds this Result */
} port_link;

typedef struct mapped_body {
    const ir_network *net;
    LIST(port_link) inputs, outputs; /* the outputs are in the order of the layer's */
    const char *condition;           /* the id of a Loop's Result for it, or NULL */
    size_t carried;                  /* the number of inputs that have a back edge */
} mapped_body;

/* ---- Port maps ---- */

/* The layers here have no attributes of their own, so the source node can hold the entry's. */
static port_link read_link(source_node *src, attribute_list given)
{
    src->attributes = copy_attributes(src->scratch, given);
    port_link link = {.layer = source_text(src, "internal_layer_id", ""),
                      .port = layer_int(src, "external_port_id", -1)};
    link.is_sliced = source_peek(src, "axis") != NULL;
    link.axis = layer_int(src, "axis", 0);
    link.start = layer_int(src, "start", 0);
    link.end = layer_int(src, "end", -1);
    link.stride = layer_int(src, "stride", 1);
    link.part_size = layer_int(src, "part_size", 1);
    if (link.is_sliced && (link.part_size < 1 || llabs(link.stride) != link.part_size))
        source_fail(src, QRT_UNSUPPORTED, "each stride must be its part_size, or minus that");
    return link;
}

static int by_port(const void *left, const void *right)
{
    const port_link *a = left, *b = right;
    return (a->port > b->port) - (a->port < b->port);
}

static mapped_body read_port_map(source_node *src, const ir_body *source)
{
    mapped_body m = {.net = &source->net};
    map feeders = {0};
    for (size_t i = 0; i < source->back_edges.count; i++) {
        const ir_edge *e = &source->back_edges.items[i];
        map_put(src->scratch, &feeders, e->to_layer, strlen(e->to_layer), (void *)e->from_layer);
    }
    for (size_t i = 0; i < source->inputs.count; i++) {
        port_link link = read_link(src, source->inputs.items[i]);
        if (link.port >= (int64_t)src->inputs.count)
            source_fail(src, QRT_INVALID, "its port map names input %lld", (long long)link.port);
        if (link.port >= 0 && !link.is_sliced)
            link.fed_by = map_get(&feeders, link.layer, strlen(link.layer));
        m.carried += link.fed_by != NULL;
        LIST_PUSH(src->scratch, m.inputs, link);
    }
    for (size_t i = 0; i < source->outputs.count; i++) {
        const port_link link = read_link(src, source->outputs.items[i]);
        if (link.port < 0)
            m.condition = link.layer;
        else
            LIST_PUSH(src->scratch, m.outputs, link);
    }
    if (m.outputs.count != src->output_count || m.outputs.count == 0)
        source_fail(src, QRT_INVALID, "its port map has %zu outputs, not %zu", m.outputs.count,
                    src->output_count);
    else
        qsort(m.outputs.items, m.outputs.count, sizeof(port_link), by_port);
    return m;
}

static void bind_link(source_node *src, map *boundary, const port_link *link, value *v)
{
    map_put(src->scratch, boundary, link->layer, strlen(link->layer), v);
}

/* The value of a body's Result, or a placeholder after a failure. */
static value *result_of(source_node *src, const map *boundary, const char *id)
{
    value *v = map_get(boundary, id, strlen(id));
    return v ? v : source_fail(src, QRT_INVALID, "its body has no Result with the id \"%s\"", id);
}

static bool add_layers_of(const ir_reader *r, source_node *src, const mapped_body *m, graph *g,
                          map *boundary)
{
    if (source_ok(src))
        src->builder.status = read_layer_body(r, m->net, g, boundary);
    return source_ok(src);
}

static void add_body_output(source_node *src, graph *g, value *v)
{
    if (source_ok(src))
        graph_add_output(g, arena_printf(src->scratch, "%s.%zu", src->name, g->outputs.count), v);
}

/* ---- If ---- */

/* Reads a branch into `in` or, if that is NULL, into the outer graph. */
static void read_branch(ir_reader *r, source_node *src, const ir_body *source, body *in,
                        value **results)
{
    const mapped_body m = read_port_map(src, source);
    map boundary = {0};
    for (size_t i = 0; i < m.inputs.count && source_ok(src); i++) {
        value *v = source_input(src, (size_t)m.inputs.items[i].port);
        bind_link(src, &boundary, &m.inputs.items[i], v && in ? body_capture(in, v) : v);
    }
    if (!add_layers_of(r, src, &m, in ? in->graph : src->builder.graph, &boundary))
        return;
    for (size_t i = 0; i < m.outputs.count; i++)
        results[i] = result_of(src, &boundary, m.outputs.items[i].layer);
}

/* A scalar counts as a vector if the other branch gives one. */
static void add_branch_outputs(source_node *src, graph *g, value *const *results,
                               value *const *others)
{
    builder b = {.graph = g, .name = src->name, .error = src->builder.error};
    for (size_t i = 0; i < src->output_count && source_ok(src); i++) {
        const bool widens = results[i]->rank == 0 && others[i]->rank == 1;
        value *v = widens ? with_axis(&b, results[i], 0) : results[i];
        src->builder.status = b.status;
        add_body_output(src, g, v);
    }
}

static void add_if(ir_reader *r, const ir_layer *layer, source_node *src)
{
    value *condition = source_input(src, 0);
    const dim *known =
        value_fixed_count(condition) == 1 ? value_element(src->builder.graph, condition, 0) : NULL;
    if (known && known->kind == DIM_CONSTANT) {
        read_branch(r, src, layer->bodies[known->value == 0], NULL, src->outputs);
        return;
    }
    body *branches[2];
    value **results[2];
    for (int side = 0; side < 2; side++) {
        branches[side] = open_layer_body(r, src);
        results[side] = ARENA_NEW(src->scratch, value *, src->output_count);
        read_branch(r, src, layer->bodies[side], branches[side], results[side]);
    }
    for (int side = 0; side < 2; side++)
        add_branch_outputs(src, branches[side]->graph, results[side], results[!side]);
    const node *n = build_if(&src->builder, condition, branches[0], branches[1]);
    for (size_t i = 0; n && i < src->output_count; i++)
        src->outputs[i] = n->outputs[i];
}

/* ---- Loops ---- */

typedef struct loop {
    mapped_body map;
    value *trips, *condition;
    value **inputs; /* for each link. A sliced one has its slices along a new first axis. */
} loop;

/* A bound that is negative counts from the end, where -1 is just past the last element. */
static const dim *slice_bound(const dim *extent, int64_t bound)
{
    return bound < 0 ? dim_add(extent, dim_constant(extent->table, bound + 1))
                     : dim_constant(extent->table, bound);
}

static value *split_into_slices(source_node *src, value *x, const port_link *link)
{
    builder *b = &src->builder;
    const int axis = source_checked_axis(src, link->axis, x->rank);
    if (!source_rank(src, x, 1, QRT_MAX_RANK - 1))
        return x;
    const bool backwards = link->stride < 0;
    const dim *part = dim_constant(b->graph->dims, link->part_size), *shape[QRT_MAX_RANK];
    x = build_slice(b, x, axis, slice_bound(x->shape[axis], backwards ? link->end : link->start),
                    slice_bound(x->shape[axis], backwards ? link->start : link->end));
    if (!source_ok(src))
        return x;
    for (int i = 0; i < x->rank; i++)
        shape[i + (i >= axis)] = i == axis ? part : x->shape[i];
    shape[axis] = dim_div(x->shape[axis], part);
    x = build_reshape(b, x, shape, x->rank + 1);
    x = source_ok(src) ? build_move_axis(b, x, axis, 0) : x;
    return backwards ? build_reversed(b, x) : x;
}

/* The inverse of split_into_slices, for a stacked output. */
static value *join_slices(source_node *src, value *stack, const port_link *link)
{
    builder *b = &src->builder;
    const int axis = source_checked_axis(src, link->axis, stack->rank - 1);
    if (!source_ok(src))
        return stack;
    const dim *shape[QRT_MAX_RANK];
    for (int i = 0; i < stack->rank - 1; i++)
        shape[i] = i == axis ? dim_mul(stack->shape[0], stack->shape[1 + i]) : stack->shape[1 + i];
    value *y = link->stride < 0 ? build_reversed(b, stack) : stack;
    return source_ok(src) ? build_reshape(b, build_move_axis(b, y, 0, axis), shape, stack->rank - 1)
                          : y;
}

/* A negative trip count sets no limit. */
static value *trip_count(builder *b, value *given)
{
    value *count = build_cast(b, given, QRT_I64);
    const dim *known = value_fixed_count(count) == 1 ? value_element(b->graph, count, 0) : NULL;
    if (known && (known->low >= 0 || known->high < 0))
        return known->low >= 0 ? count : NULL;
    value *endless = build_dim(b, dim_constant(b->graph->dims, INT64_MAX), QRT_I64);
    return BUILD(b, OP_WHERE, BUILD(b, OP_LESS, count, number_like(b, count, 0)), endless, count);
}

static void open_loop(source_node *src, bool has_trips, loop *l)
{
    builder *b = &src->builder;
    l->inputs = ARENA_NEW(src->scratch, value *, l->map.inputs.count);
    const dim *slices = NULL;
    for (size_t i = 0; i < l->map.inputs.count && source_ok(src); i++) {
        const port_link *link = &l->map.inputs.items[i];
        value *x = l->inputs[i] = source_input(src, (size_t)link->port);
        if (!x || !link->is_sliced)
            continue;
        x = l->inputs[i] = split_into_slices(src, x, link);
        if (source_ok(src) && !has_trips && slices &&
            !dim_require_equal(slices, x->shape[0], src->name))
            source_fail(src, QRT_INVALID, "its inputs differ in length");
        slices = x->shape[0];
    }
    if (!has_trips && !slices)
        source_fail(src, QRT_UNSUPPORTED, "needs a sliced input, to count its iterations");
    if (!source_ok(src))
        return;
    l->trips = has_trips ? trip_count(b, source_input(src, LOOP_TRIPS))
                         : build_dim(b, dim_resolve(slices), QRT_I64);
    l->condition = has_trips ? source_input(src, LOOP_CONDITION) : NULL;
}

/* The iteration's number, in the type and rank that its Parameter declares. */
static value *iteration_as_declared(source_node *src, builder *b, const ir_network *net,
                                    const char *id)
{
    value *number = b->graph->inputs.items[LOOP_TRIPS];
    for (size_t i = 0; i < net->layers.count; i++) {
        const attribute_list data = net->layers.items[i].data;
        if (strcmp(net->layers.items[i].id, id) != 0)
            continue;
        src->attributes = copy_attributes(src->scratch, data);
        number = build_cast(b, number, layer_type(src, "element_type", QRT_I64));
        return layer_ints(src, "shape").count ? with_axis(b, number, 0) : number;
    }
    return number;
}

static void bind_loop_inputs(source_node *src, const loop *l, body *in, const unsigned *varying,
                             map *boundary)
{
    const port_link *links = l->map.inputs.items;
    body_start_loop(in, l->trips, l->condition, 0, 0);
    for (size_t i = 0; i < l->map.inputs.count; i++)
        if (links[i].fed_by)
            bind_link(src, boundary, &links[i],
                      body_carry(in, l->inputs[i]->name, l->inputs[i], *varying++));
    builder b = {.graph = in->graph, .name = src->name, .error = src->builder.error};
    for (size_t i = 0; i < l->map.inputs.count; i++) {
        if (links[i].fed_by)
            continue;
        value *v = l->inputs[i] ? body_capture(in, l->inputs[i])
                                : iteration_as_declared(src, &b, l->map.net, links[i].layer);
        if (l->inputs[i] && links[i].is_sliced)
            v = BUILD(&b, OP_GATHER, v, in->graph->inputs.items[LOOP_TRIPS]);
        bind_link(src, boundary, &links[i], v);
    }
    src->builder.status = source_ok(src) ? b.status : src->builder.status;
}

/* An output that is neither sliced nor carried is stacked too, and its last row is taken. */
static void add_loop_outputs(source_node *src, const mapped_body *m, graph *g, const map *boundary)
{
    add_body_output(src, g,
                    m->condition ? result_of(src, boundary, m->condition)
                                 : graph_scalar(g, QRT_BOOL, 1));
    for (size_t i = 0; i < m->inputs.count; i++)
        if (m->inputs.items[i].fed_by)
            add_body_output(src, g, result_of(src, boundary, m->inputs.items[i].fed_by));
    for (size_t i = 0; i < m->outputs.count && source_ok(src); i++) {
        port_link *link = &m->outputs.items[i];
        value *v = result_of(src, boundary, link->layer);
        link->output = 0;
        while (link->output < m->carried && g->outputs.items[1 + link->output].value != v)
            link->output++;
        if (link->output < m->carried && !link->is_sliced)
            continue;
        link->output = g->outputs.count - 1;
        add_body_output(src, g, v);
    }
}

static void add_loop_layer(ir_reader *r, const ir_layer *layer, source_node *src, bool has_trips)
{
    builder *b = &src->builder;
    loop l = {.map = read_port_map(src, layer->bodies[0])};
    open_loop(src, has_trips, &l);
    unsigned *varying = ARENA_NEW(src->scratch, unsigned, l.map.carried);
    body *in = NULL;
    while (source_ok(src) && (!in || body_note_changes(in, varying, l.map.carried))) {
        map boundary = {0};
        in = open_layer_body(r, src);
        bind_loop_inputs(src, &l, in, varying, &boundary);
        if (add_layers_of(r, src, &l.map, in->graph, &boundary))
            add_loop_outputs(src, &l.map, in->graph, &boundary);
    }
    const node *n = source_ok(src) ? build_loop(b, in, l.map.carried) : NULL;
    for (size_t i = 0; n && i < l.map.outputs.count; i++) {
        const port_link *link = &l.map.outputs.items[i];
        value *y = n->outputs[link->output];
        if (link->is_sliced)
            y = join_slices(src, y, link);
        else if (link->output >= l.map.carried)
            y = BUILD(b, OP_GATHER, y, graph_scalar(b->graph, QRT_I64, -1));
        src->outputs[i] = y;
    }
}

/* ---- Entries ---- */

static value *lack_body(source_node *src)
{
    return source_fail(src, QRT_INVALID, "lacks a body or an input");
}

qrt_status add_control_layer(ir_reader *r, const ir_layer *layer, source_node *src)
{
    const bool is_if = strcmp(src->op, "If") == 0;
    if (src->row->lower != lack_body)
        source_fail(src, QRT_INVALID, "cannot have a body");
    else if (src->inputs.count < (size_t)src->row->min_inputs || (is_if && !layer->bodies[1]))
        lack_body(src);
    else if (is_if)
        add_if(r, layer, src);
    else
        add_loop_layer(r, layer, src, strcmp(src->op, "Loop") == 0);
    return src->builder.status;
}

/* The reader lowers one of these only if it has no body. */
const lowered_op control_layers[] = {
    {"If", 1, INT_MAX, INT_MAX, lack_body,
     "branches that differ in rank only at the model's outputs"},
    {"Loop", LOOP_FIRST_CARRIED, INT_MAX, INT_MAX, lack_body, NULL},
    {"TensorIterator", 1, INT_MAX, INT_MAX, lack_body, NULL},
    {0},
};
