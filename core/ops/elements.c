#include "core/ops/elements.h"

#include "core/ops/kernel.h"

/* An int64 tensor of `v`'s shape, with -1 for each symbolic extent. */
static tensor tensor_like(const value *v)
{
    tensor t = value_layout(v);
    t.type = QRT_I64;
    t.data = NULL;
    return t;
}

int element_capacity(const value *v)
{
    int64_t count = value_fixed_count(v);
    return type_is_float(v->type) || count > MAX_SYMBOLIC_ELEMENTS ? -1 : (int)count;
}

int known_elements(const graph *g, const value *v)
{
    int count = element_capacity(v);
    return count > 0 && !value_element(g, v, 0) ? -1 : count;
}

const dim *decide_positive(const dim *d)
{
    return d->low > 0 || d->high <= 0 ? dim_constant(d->table, d->low > 0) : NULL;
}

const dim *decide_zero(const dim *d)
{
    if (d->low > 0 || d->high < 0)
        return dim_constant(d->table, 0);
    return d->low == d->high ? dim_constant(d->table, 1) : NULL;
}

const dim *truncated_quotient(const dim *a, const dim *b)
{
    const dim *exact = dim_div_exact(a, b), *zero = dim_constant(a->table, 0);
    if (exact || b->low < 0)
        return exact;
    return dim_sub(dim_div(dim_max(a, zero), b), dim_div(dim_max(dim_sub(zero, a), zero), b));
}

static const dim *convert(const dim *d, qrt_type type)
{
    if (type == QRT_BOOL) {
        const dim *zero = decide_zero(d);
        return zero ? dim_constant(d->table, !zero->value) : NULL;
    }
    if (d->kind == DIM_CONSTANT) {
        int64_t stored;
        element_set_integer(&stored, type, 0, d->value);
        return dim_constant(d->table, element_integer(&stored, type, 0));
    }
    /* A model that computes its shapes in int32 already assumes that they fit. */
    return type == QRT_I64 || type == QRT_I32 ? d : NULL;
}

void set_elements(graph *g, value *v, const dim *const *elements)
{
    int count = element_capacity(v);
    if (count <= 0)
        return;
    const dim *converted[MAX_SYMBOLIC_ELEMENTS];
    for (int i = 0; i < count; i++) {
        converted[i] = elements[i] ? convert(dim_resolve(elements[i]), v->type) : NULL;
        if (!converted[i])
            return;
    }
    v->elements = arena_copy(g->arena, converted, count * sizeof converted[0]);
}

void carry_elements(graph *g, const value *from, value *to)
{
    /* A float saturates in a narrower integer, where an extent would wrap. */
    const bool truncates =
        type_is_float(from->type) && (to->type == QRT_I64 || to->type == QRT_I32);
    const dim *elements[MAX_SYMBOLIC_ELEMENTS] = {0};
    int count = truncates ? element_capacity(to) : known_elements(g, from);
    for (int i = 0; i < count; i++)
        elements[i] = truncates ? truncated_element(g, from, i) : value_element(g, from, i);
    set_elements(g, to, elements);
}

static bool inputs_are_known(const graph *g, const node *n)
{
    for (int i = 0; i < n->input_count; i++)
        if (n->inputs[i] && known_elements(g, n->inputs[i]) < 0)
            return false;
    return true;
}

void combine_elements(graph *g, node *n, element_rule combine)
{
    int count = element_capacity(n->outputs[0]);
    if (count <= 0 || n->input_count > MAX_COMBINED_INPUTS || !inputs_are_known(g, n))
        return;
    tensor output = tensor_like(n->outputs[0]);
    const dim *operands[MAX_SYMBOLIC_ELEMENTS][MAX_COMBINED_INPUTS] = {0};
    for (int slot = 0; slot < n->input_count; slot++) {
        tensor input = tensor_like(n->inputs[slot]);
        walk w = broadcast_walk(&output, &input, NULL, NULL);
        while (walk_next(&w))
            for (int64_t i = 0; i < w.length; i++)
                operands[w.position + i][slot] =
                    dim_resolve(value_element(g, n->inputs[slot], walk_at(&w, 0, i)));
    }
    const dim *results[MAX_SYMBOLIC_ELEMENTS] = {0};
    for (int i = 0; i < count; i++)
        results[i] = combine(n, operands[i]);
    set_elements(g, n->outputs[0], results);
}

/* Fills `t` with the dim ids of `v`'s elements, or with their values if they are all constant. */
static bool load_elements(arena *a, const graph *g, const value *v, bool as_ids, tensor *t)
{
    *t = tensor_like(v);
    int64_t count = tensor_count(t);
    int64_t *numbers = ARENA_NEW(a, int64_t, count);
    t->data = numbers;
    for (int64_t i = 0; i < count; i++) {
        const dim *element = dim_resolve(value_element(g, v, i));
        if (!as_ids && element->kind != DIM_CONSTANT)
            return false;
        numbers[i] = as_ids ? element->id : element->value;
    }
    return true;
}

/* Runs the op's reference kernel on tensors of dim ids, to see where each element goes. */
static void move_ids(arena *scratch, graph *g, node *n, int data_inputs)
{
    tensor *inputs = ARENA_NEW(scratch, tensor, n->input_count);
    for (int i = 0; i < n->input_count; i++)
        if (n->inputs[i] && !load_elements(scratch, g, n->inputs[i], i < data_inputs, &inputs[i]))
            return;
    tensor *outputs = ARENA_NEW(scratch, tensor, n->output_count);
    for (int i = 0; i < n->output_count; i++) {
        int count = element_capacity(n->outputs[i]);
        if (count < 0)
            return;
        outputs[i] = tensor_like(n->outputs[i]);
        outputs[i].data = ARENA_NEW(scratch, int64_t, count);
    }
    if (op_row_of(n->op)->run(&(kernel_call){n, inputs, outputs, NULL, NULL, NULL}) != QRT_OK)
        return;
    for (int i = 0; i < n->output_count; i++) {
        const dim *elements[MAX_SYMBOLIC_ELEMENTS] = {0};
        for (int64_t k = 0; k < tensor_count(&outputs[i]); k++)
            elements[k] = g->dims->all.items[integer_at(&outputs[i], k)];
        set_elements(g, n->outputs[i], elements);
    }
}

void move_elements(graph *g, node *n, int data_inputs)
{
    if (!inputs_are_known(g, n))
        return;
    arena *scratch = arena_create(g->arena);
    move_ids(scratch, g, n, data_inputs);
    arena_destroy(scratch);
}
