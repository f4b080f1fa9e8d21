/* One pass from the inputs to the outputs, which marks each value with what it depends on. An
 * extent is unstable if a layer's result decides it, so that quantizing may change it. */
#include "tasks/output_forms.h"

#include "core/passes/layers.h"

enum {
    AFTER_LAYER = 1,
    AFTER_TOP_K = 2,
    AFTER_SELECTION = 4,   /* of rows, by a layer's result */
    AFTER_SUPPRESSION = 8, /* such a selection by NonMaxSuppression */
    AFTER_FILTER = 16      /* a convolution or a Fourier transform along an unstable axis */
};

typedef struct tracer {
    arena *arena;
    const graph *graph;
    unsigned *marks; /* by a value's id */
    map symbols;     /* from a computed symbol's id to the marks of the node that computes it */
} tracer;

static bool is_unstable(const tracer *t, const dim *d)
{
    d = dim_resolve(d);
    if (!d->computed)
        return false;
    if (d->left)
        return is_unstable(t, d->left) || is_unstable(t, d->right);
    const unsigned *marks = map_get(&t->symbols, &d->id, sizeof d->id);
    return marks && *marks & AFTER_LAYER;
}

/* The first node that lists a symbol computes it. */
static void record_symbol(tracer *t, const dim *d, const node *n)
{
    d = dim_resolve(d);
    if (d->computed && !d->left && !map_get(&t->symbols, &d->id, sizeof d->id))
        map_put(t->arena, &t->symbols, &d->id, sizeof d->id, &t->marks[n->outputs[0]->id]);
}

/* The first unstable axis from `axis` on, or the rank. */
static int next_unstable_axis(const tracer *t, const value *v, int axis)
{
    while (axis < v->rank && !is_unstable(t, v->shape[axis]))
        axis++;
    return axis;
}

static unsigned marks_of(const tracer *t, const value *v)
{
    if (!v)
        return 0;
    if (!v->elements)
        return t->marks[v->id];
    for (int64_t i = 0; i < value_fixed_count(v); i++)
        if (is_unstable(t, v->elements[i]))
            return t->marks[v->id] | AFTER_LAYER;
    return 0;
}

/* Adds what a node, or any node in its bodies, does to values that have the marks `marks`. */
static unsigned with_node(const node *n, unsigned marks)
{
    const body_list bodies = node_bodies(n);
    for (size_t i = 0; i < bodies.count; i++)
        FOR_EACH_NODE (inner, bodies.items[i])
            marks = with_node(inner, marks);
    marks |= is_layer(n) ? AFTER_LAYER : n->op == OP_TOP_K ? AFTER_TOP_K : 0;
    if (!(marks & AFTER_LAYER))
        return marks;
    if (n->op == OP_NON_MAX_SUPPRESSION)
        return marks | AFTER_SELECTION | AFTER_SUPPRESSION;
    const bool selects =
        n->op == OP_NON_ZERO || n->op == OP_COMPRESS || n->op == OP_UNIQUE || n->op == OP_TOP_K;
    return selects ? marks | AFTER_SELECTION : marks;
}

static void trace_node(tracer *t, const node *n)
{
    unsigned marks = 0;
    for (int slot = 0; slot < n->input_count; slot++)
        marks |= marks_of(t, n->inputs[slot]);
    marks = with_node(n, marks);
    const attribute *made = node_attribute(n, "extents", ATTRIBUTE_DIMS);
    for (size_t i = 0; made && op_sizes_outputs(n->op) && i < made->count; i++)
        record_symbol(t, ((const dim *const *)made->data)[i], n);
    const bool filters = n->op == OP_CONV || n->op == OP_DFT || n->op == OP_STFT;
    if (filters && next_unstable_axis(t, n->inputs[0], 1) < n->inputs[0]->rank)
        marks |= AFTER_FILTER;
    for (int i = 0; i < n->output_count; i++)
        t->marks[n->outputs[i]->id] = marks;
}

/* A padded list's rows lie along its first axis that is neither the batch nor of length 1. */
static output_form padded_form(const graph *g, const value *v)
{
    const value *input = g->inputs.count > 0 ? g->inputs.items[0] : NULL;
    const dim *batch = input && input->rank > 0 ? dim_resolve(input->shape[0]) : NULL;
    for (int axis = 0; axis < v->rank; axis++) {
        const dim *d = dim_resolve(v->shape[axis]);
        if (!dim_is(d, 1) && (axis > 0 || d != batch))
            return (output_form){FORM_ROWS, axis, .is_padded = true};
    }
    return (output_form){.kind = type_is_float(v->type) ? FORM_FIXED : FORM_COUNT};
}

static output_form form_of(const tracer *t, const value *v)
{
    const unsigned marks = marks_of(t, v);
    if (v->rank_varies)
        return (output_form){.kind = marks & AFTER_LAYER ? FORM_VARYING : FORM_FIXED};
    const int axis = next_unstable_axis(t, v, 0);
    if (axis == v->rank)
        return marks & AFTER_SUPPRESSION ? padded_form(t->graph, v)
                                         : (output_form){.is_ranked = marks & AFTER_TOP_K};
    if (marks & AFTER_FILTER && !(marks & AFTER_SUPPRESSION)) {
        const bool one_axis = next_unstable_axis(t, v, axis + 1) == v->rank;
        return (output_form){one_axis && type_is_float(v->type) ? FORM_SIGNAL : FORM_VARYING,
                             .axis = axis};
    }
    return (output_form){marks & AFTER_SELECTION ? FORM_ROWS : FORM_VARYING, .axis = axis};
}

bool may_be_padding(output_form form, double number)
{
    return form.is_padded && (number == 0 || number == -1);
}

const output_form *output_forms_of(arena *a, const graph *g)
{
    output_form *forms = ARENA_NEW(a, output_form, g->outputs.count);
    arena *scratch = arena_create(a);
    tracer t = {scratch, g, .marks = ARENA_NEW(scratch, unsigned, g->value_ids)};
    FOR_EACH_NODE (n, g)
        trace_node(&t, n);
    for (size_t i = 0; i < g->outputs.count; i++)
        forms[i] = form_of(&t, g->outputs.items[i].value);
    arena_destroy(scratch);
    return forms;
}
