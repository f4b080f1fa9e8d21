#include "check/case.h"

#include <stdarg.h>
#include <stdio.h>

int64_t real_length(int64_t sample)
{
    static const int64_t lengths[] = {141, 13, 1};
    return lengths[sample % COUNT_OF(lengths)];
}

typedef struct place {
    int64_t seed, coordinates[QRT_MAX_RANK];
} place;

static double element_at(filling f, const place *p, batch_shape run)
{
    enum { KEYS_TO_A_HOLE = 3 };
    uint64_t random = hash_bytes(p, sizeof *p);
    if (f.pattern == SCATTERED)
        return f.first + f.step * (double)(random % f.count);
    int64_t sample = p->coordinates[0], key = p->coordinates[1];
    if (f.pattern == BEAMS)
        return (double)(key * run.batch +
                        (key + 1 < run.length ? (int64_t)(random % run.batch) : sample));
    bool masked = key >= real_length(sample) || (f.pattern == ALL_MASKED && sample == 1) ||
                  (f.pattern == HOLED && (key + sample) % KEYS_TO_A_HOLE == 1);
    return masked ? f.first : 0;
}

static tensor make_tensor(arena *a, qrt_type type, const input_recipe *recipe, batch_shape run,
                          int64_t seed)
{
    const int64_t *given = recipe->shape.of;
    tensor t = {.type = type, .rank = recipe->shape.rank};
    for (int axis = 0; axis < t.rank; axis++) {
        int64_t varying = given[axis] == BATCH ? run.batch : run.length;
        t.shape[axis] = given[axis] < 0 ? varying : given[axis];
    }
    int64_t count = tensor_count(&t);
    t.data = arena_alloc(a, count, type_bytes(type));
    int64_t index[QRT_MAX_RANK] = {0};
    for (int64_t i = 0; i < count; i++) {
        place p = {.seed = seed};
        for (int axis = 0; axis < t.rank; axis++)
            p.coordinates[axis] = index[axis] + (given[axis] == BATCH ? run.first_sample : 0);
        element_set_real(t.data, type, i, element_at(recipe->filling, &p, run));
        for (int axis = t.rank - 1; axis >= 0 && ++index[axis] == t.shape[axis]; axis--)
            index[axis] = 0;
    }
    return t;
}

named_tensor *case_inputs(arena *a, const check_case *c, batch_shape shape)
{
    const graph *g = c->builder.graph;
    named_tensor *inputs = ARENA_NEW(a, named_tensor, g->inputs.count);
    for (size_t i = 0; i < g->inputs.count; i++) {
        const value *v = g->inputs.items[i];
        inputs[i].name = v->name;
        int64_t seed = v->id + (c->cache ? shape.length * g->value_ids : 0);
        if (v == c->cache)
            inputs[i].tensor = value_layout(v);
        else
            inputs[i].tensor = make_tensor(a, v->type, &c->recipes.items[i], shape, seed);
    }
    return inputs;
}

check_case *add_case(suite *s, double tolerance, const char *format, ...)
{
    short_text name;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name.text, sizeof name.text, format, arguments);
    va_end(arguments);

    check_case *c = ARENA_NEW(s->arena, check_case, 1);
    graph *g = graph_create(s->arena, "check");
    c->name = arena_printf(s->arena, "%s", name.text);
    c->builder = (builder){.graph = g, .name = SUBJECT, .error = s->error};
    c->batch = dim_symbol(g->dims, "batch");
    c->length = dim_symbol(g->dims, "length");
    c->tolerance = tolerance;
    LIST_PUSH(s->arena, s->cases, c);
    return c;
}

value *case_input(check_case *c, qrt_type type, case_shape shape, filling f)
{
    graph *g = c->builder.graph;
    const dim *dims[QRT_MAX_RANK];
    for (int axis = 0; axis < shape.rank; axis++) {
        const dim *varying = shape.of[axis] == BATCH ? c->batch : c->length;
        dims[axis] = shape.of[axis] < 0 ? varying : dim_constant(g->dims, shape.of[axis]);
    }
    LIST_PUSH(g->arena, c->recipes, (input_recipe){shape, f});
    const char *name = arena_printf(g->arena, "input%zu", g->inputs.count);
    return graph_add_input(g, name, type, shape.rank, dims);
}

value *case_tensor(check_case *c, const tensor *content)
{
    graph *g = c->builder.graph;
    value *v = graph_constant(g, "constant", content);
    char *room = arena_alloc(g->arena, tensor_bytes(content) + 1, 1);
    v->data = memcpy(room + 1, content->data, tensor_bytes(content));
    return v;
}

static tensor fixed_tensor(check_case *c, qrt_type type, case_shape shape, filling f)
{
    graph *g = c->builder.graph;
    return make_tensor(g->arena, type, &(input_recipe){shape, f}, (batch_shape){0}, g->value_ids);
}

value *case_constant(check_case *c, qrt_type type, case_shape shape, filling f)
{
    tensor content = fixed_tensor(c, type, shape, f);
    return case_tensor(c, &content);
}

void *case_array(check_case *c, qrt_type type, int64_t count, filling f)
{
    return fixed_tensor(c, type, SHAPE(count), f).data;
}

void case_output(check_case *c, value *v)
{
    graph *g = c->builder.graph;
    graph_add_output(g, arena_printf(g->arena, "output%zu", g->outputs.count), v);
}
