#include "core/ops/dynamic/body.h"

#include "core/ops/copy.h"
#include "core/ops/elements.h"
#include "core/ops/rule.h"

/* Each body takes this share of what is left of the outer graph's budget for folding. */
#define ALLOWANCE_SHARE 0.125

typedef LIST(const dim *) dim_list;

/* ---- Inputs ---- */

body *body_open(arena *scratch, graph *outer, uint32_t id)
{
    body *in = ARENA_NEW(scratch, body, 1);
    *in = (body){scratch, outer, .graph = graph_create(outer->arena, outer->source)};
    in->graph->body_id = id;
    in->graph->allowance = outer->allowance * ALLOWANCE_SHARE;
    outer->allowance -= in->graph->allowance;
    return in;
}

/* Equal outer extents share a symbol. Sets `*is_new`, unless that is NULL, if it makes one. */
static const dim *inner_extent(body *in, const dim *outer, bool *is_new)
{
    outer = dim_resolve(outer);
    dim_table *table = in->graph->dims;
    if (outer->kind == DIM_CONSTANT)
        return dim_constant(table, outer->value);
    const dim *inner = map_get(&in->extents, &outer->id, sizeof outer->id);
    if (inner)
        return dim_resolve(inner);
    const bool may_be_negative = is_new && outer->low < 0;
    inner = (may_be_negative ? dim_computed_integer : dim_computed_extent)(table,
                                                                           extent_text(outer).text);
    map_put(in->scratch, &in->extents, &outer->id, sizeof outer->id, (void *)inner);
    if (is_new)
        *is_new = true;
    return inner;
}

static value *add_input(body *in, const char *name, value *argument, qrt_type type,
                        const dim_shape *shape)
{
    LIST_PUSH(in->scratch, in->arguments, argument);
    name = arena_printf(in->scratch, "%s", name);
    while (map_get(&in->names, name, strlen(name)))
        name = arena_printf(in->scratch, "%s_%zu", name, in->arguments.count);
    map_put(in->scratch, &in->names, name, strlen(name), in);
    return graph_add_input(in->graph, name, type, shape->rank, shape->dims);
}

value *body_carry(body *in, const char *name, value *first, unsigned varying)
{
    dim_shape shape = {.rank = first->rank};
    for (int axis = 0; axis < first->rank; axis++)
        shape.dims[axis] =
            varying >> axis & 1
                ? dim_computed_extent(in->graph->dims,
                                      arena_printf(in->scratch, "%s[%d]", name, axis))
                : inner_extent(in, first->shape[axis], NULL);
    return add_input(in, name, first, first->type, &shape);
}

/* Keeps a shape that was computed outside symbolic inside. */
static value *capture_elements(body *in, value *v)
{
    const dim *elements[MAX_SYMBOLIC_ELEMENTS];
    const int count = element_capacity(v);
    bool any_new = false;
    for (int i = 0; i < count; i++)
        elements[i] = inner_extent(in, v->elements[i], &any_new);
    builder b = {.graph = in->graph, .name = v->name};
    if (any_new)
        BUILD_WITH(&b, OP_MEASURE, ATTRS(ATTR_DIMS("extents", elements, (size_t)count)),
                   body_carry(in, v->name, v, 0));
    const tensor layout = value_layout(v);
    return build_elements(&b, elements, &layout);
}

value *body_capture(body *in, value *v)
{
    value *inner = map_get(&in->values, &v->id, sizeof v->id);
    if (inner)
        return inner;
    const tensor content = value_layout(v);
    if (v->data)
        inner = graph_constant(in->graph, v->name, &content);
    else
        inner = v->elements ? capture_elements(in, v) : body_carry(in, v->name, v, 0);
    map_put(in->scratch, &in->values, &v->id, sizeof v->id, inner);
    return inner;
}

const value *source_of_flag(const value *flag, bool *holds)
{
    const node *n = flag->producer;
    const bool passes = n && (n->op == OP_NOT || op_has(n->op, TRAIT_VIEW) ||
                              (n->op == OP_CAST && n->inputs[0]->type == QRT_BOOL));
    *holds ^= passes && n->op == OP_NOT;
    return passes ? n->inputs[0] : NULL;
}

void body_know_condition(body *in, const value *condition, bool holds)
{
    enum { MOST_SOURCES = 8 };
    const value *v = condition;
    for (int i = 0; i < MOST_SOURCES && v && value_fixed_count(v) == 1; i++) {
        tensor content = value_layout(v);
        content.data = arena_copy(in->graph->arena, &holds, sizeof holds);
        map_put(in->scratch, &in->values, &v->id, sizeof v->id,
                graph_constant(in->graph, v->name, &content));
        v = source_of_flag(v, &holds);
    }
}

void body_start_loop(body *in, value *trips, value *condition, int number_rank, int condition_rank)
{
    const dim *one = dim_constant(in->graph->dims, 1);
    add_input(in, "iteration", trips, QRT_I64, &(dim_shape){number_rank, {one}});
    add_input(in, "condition", condition, QRT_BOOL, &(dim_shape){condition_rank, {one}});
}

static unsigned changed_axes(const body *in, size_t index)
{
    const value *before = in->graph->inputs.items[LOOP_FIRST_CARRIED + index];
    const value *after = in->graph->outputs.items[1 + index].value;
    unsigned changed = 0;
    for (int axis = 0; axis < before->rank && axis < after->rank; axis++)
        changed |= (unsigned)(dim_resolve(before->shape[axis]) != dim_resolve(after->shape[axis]))
                   << axis;
    return changed;
}

bool body_note_changes(const body *in, unsigned *varying, size_t carried)
{
    bool any_new = false;
    for (size_t i = 0; i < carried; i++) {
        const unsigned changed = changed_axes(in, i);
        any_new |= (changed & ~varying[i]) != 0;
        varying[i] |= changed;
    }
    return any_new;
}

/* ---- The shapes of the results ---- */

/* Lists, by the id of each of the body's dims, the outer dim that it equals in every run of the
 * body, or NULL. Carried values that change have symbols of their own, which equal none. */
static const dim **outer_extents(const body *in)
{
    const dim_table *table = in->graph->dims;
    size_t cursor = 0, key_bytes = 0;
    const void *key = NULL;
    const dim **outer = ARENA_NEW(in->scratch, const dim *, table->all.count);
    for (const dim *inner; (inner = map_next(&in->extents, &cursor, &key, &key_bytes));)
        outer[dim_resolve(inner)->id] =
            dim_resolve(in->outer->dims->all.items[*(const qrt_dim *)key]);
    for (size_t id = 0; id < table->all.count; id++) {
        const dim *d = table->all.items[id];
        if (d->kind == DIM_CONSTANT)
            outer[id] = dim_constant(in->outer->dims, d->value);
        else if (d->left && outer[d->left->id] && outer[d->right->id])
            outer[id] = dim_combine(d->kind, outer[d->left->id], outer[d->right->id]);
    }
    return outer;
}

/* Whether `inner` equals `outer` whenever the body runs, as when the body requires it to be 1. */
static bool stands_for(const body *in, const dim *inner, const dim *outer)
{
    const dim *known = outer ? map_get(&in->extents, &outer->id, sizeof outer->id) : NULL;
    return known && dim_resolve(known) == inner;
}

static const dim *own_extent(const builder *b, const value *result, int axis)
{
    graph *g = b->graph;
    return dim_computed_extent(g->dims, arena_printf(g->arena, "%s[%d]", result->name, axis));
}

static qrt_status finish_body(builder *b, const body *in)
{
    if (b->status != QRT_OK)
        return b->status;
    graph_sweep(in->graph);
    return b->status = graph_infer(in->graph, b->error);
}

static node *add_control(builder *b, op_id op, value *const *inputs, size_t input_count,
                         body_list bodies, dim_list extents, size_t output_count, int64_t carried)
{
    const attribute attributes[] = {{"bodies", ATTRIBUTE_GRAPHS, bodies.count, bodies.items},
                                    ATTR_DIMS("extents", extents.items, extents.count),
                                    op == OP_LOOP ? ATTR_INT("carried", carried) : (attribute){0},
                                    {0}};
    return build_node(b, op, attributes, inputs, (int)input_count, NULL, (int)output_count);
}

/* ---- If ---- */

typedef struct branch {
    const body *body;
    const dim **outer;
} branch;

static const dim *joined_extent(const builder *b, const branch *branches, size_t index, int axis)
{
    const value *x = branches[0].body->graph->outputs.items[index].value;
    const value *y = branches[1].body->graph->outputs.items[index].value;
    if (x->rank != y->rank || x->rank_varies || y->rank_varies)
        return own_extent(b, x, axis);
    const dim *from_x = branches[0].outer[x->shape[axis]->id];
    const dim *from_y = branches[1].outer[y->shape[axis]->id];
    if ((from_x && from_x == from_y) || stands_for(branches[1].body, y->shape[axis], from_x))
        return from_x;
    return stands_for(branches[0].body, x->shape[axis], from_y) ? from_y : own_extent(b, x, axis);
}

node *build_if(builder *b, value *condition, body *first, body *second)
{
    if (finish_body(b, first) != QRT_OK || finish_body(b, second) != QRT_OK)
        return NULL;
    arena *a = first->scratch;
    const branch branches[] = {{first, outer_extents(first)}, {second, outer_extents(second)}};
    const size_t count = first->graph->outputs.count;
    dim_list extents = {0};
    for (size_t i = 0; i < count; i++)
        for (int axis = 0; axis < first->graph->outputs.items[i].value->rank ||
                           axis < second->graph->outputs.items[i].value->rank;
             axis++)
            LIST_PUSH(a, extents, joined_extent(b, branches, i, axis));
    LIST(value *) inputs = {0};
    LIST_PUSH(a, inputs, condition);
    for (size_t side = 0; side < COUNT_OF(branches); side++)
        for (size_t i = 0; i < branches[side].body->arguments.count; i++)
            LIST_PUSH(a, inputs, branches[side].body->arguments.items[i]);
    return add_control(b, OP_IF, inputs.items, inputs.count,
                       (body_list){(graph *[]){first->graph, second->graph}, 2}, extents, count, 0);
}

/* ---- Loop ---- */

static bool is_true(const graph *g, const value *flag)
{
    const dim *element = value_element(g, flag, 0);
    return element && element->kind == DIM_CONSTANT && element->value != 0;
}

/* The number of iterations, if only `trips` ends the loop and it follows from shapes; else NULL. */
static const dim *known_trips(const body *in)
{
    const value *trips = in->arguments.items[LOOP_TRIPS];
    const value *first = in->arguments.items[LOOP_CONDITION];
    const value *next = in->graph->outputs.items[0].value;
    bool holds = true;
    for (const value *v = next; v; v = source_of_flag(v, &holds))
        next = v;
    const bool goes_on = holds && (is_true(in->graph, next) || next == in->graph->inputs.items[1]);
    const dim *count = trips ? value_element(in->outer, trips, 0) : NULL;
    return count && goes_on && (!first || is_true(in->outer, first))
               ? dim_max(dim_resolve(count), dim_constant(in->outer->dims, 0))
               : NULL;
}

static qrt_status check_results(const body *in, size_t carried, qrt_error *error)
{
    const graph *g = in->graph;
    const value *condition = g->outputs.items[0].value;
    if (condition->type != QRT_BOOL || value_fixed_count(condition) > 1 ||
        value_fixed_count(condition) == 0)
        return FAIL(error, QRT_INVALID, "its body's first output must be one bool");
    for (size_t i = 0; i + 1 < g->outputs.count; i++) {
        const value *after = g->outputs.items[1 + i].value;
        const value *before = i < carried ? g->inputs.items[LOOP_FIRST_CARRIED + i] : after;
        if (after->type != before->type)
            return FAIL(error, QRT_INVALID, "\"%s\" starts as %s, but becomes %s", before->name,
                        type_name(before->type), type_name(after->type));
        if (after->rank != before->rank || after->rank_varies)
            return FAIL(error, QRT_UNSUPPORTED,
                        "the rank of \"%s\" changes from one iteration to the next", before->name);
        if (i >= carried && after->rank == QRT_MAX_RANK)
            return FAIL(error, QRT_UNSUPPORTED, "an output would have more than %d axes",
                        QRT_MAX_RANK);
    }
    return QRT_OK;
}

static dim_list loop_extents(const builder *b, const body *in, size_t carried)
{
    const dim **outer = outer_extents(in);
    const dim *trips = known_trips(in);
    dim_list extents = {0};
    for (size_t i = 0; i + 1 < in->graph->outputs.count; i++) {
        const value *result = in->graph->outputs.items[1 + i].value;
        if (i >= carried) {
            trips = trips ? trips : own_extent(b, result, 0);
            LIST_PUSH(in->scratch, extents, trips);
        }
        /* A loop that never runs gives the first values. */
        const value *first = i < carried ? in->arguments.items[LOOP_FIRST_CARRIED + i] : NULL;
        const unsigned changed = first ? changed_axes(in, i) : 0;
        for (int axis = 0; axis < result->rank; axis++) {
            const dim *d = first ? first->shape[axis] : outer[result->shape[axis]->id];
            LIST_PUSH(in->scratch, extents,
                      d && !(changed >> axis & 1) ? d : own_extent(b, result, axis + !first));
        }
    }
    return extents;
}

node *build_loop(builder *b, body *in, size_t carried)
{
    if (finish_body(b, in) != QRT_OK)
        return NULL;
    const qrt_status status = check_results(in, carried, b->error);
    if (status != QRT_OK) {
        b->status = FAIL_AT(b->error, status, "%s: Loop \"%s\"", b->graph->source, b->name);
        return NULL;
    }
    return add_control(b, OP_LOOP, in->arguments.items, in->arguments.count,
                       (body_list){&in->graph, 1}, loop_extents(b, in, carried),
                       in->graph->outputs.count - 1, (int64_t)carried);
}

/* ---- Inlining ---- */

void build_inline(builder *b, body *in, value **outputs)
{
    if (finish_body(b, in) != QRT_OK)
        return;
    const graph *g = in->graph;
    copier c = copier_open(in->scratch, b->graph, g, b->error);
    c.dims = outer_extents(in);
    for (size_t i = 0; i < g->inputs.count; i++)
        c.values[g->inputs.items[i]->id] = in->arguments.items[i];
    /* In order, so that a computed extent is copied before its uses. */
    FOR_EACH_NODE (n, g)
        copy_value(&c, n->outputs[0]);
    for (size_t i = 0; i < g->outputs.count; i++)
        outputs[i] = copy_value(&c, g->outputs.items[i].value);
    b->status = c.builder.status;
}
