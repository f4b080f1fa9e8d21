#include "core/formats/lower/sequence.h"

static value *joined(builder *b, value **parts, size_t count, tensor empty)
{
    empty.data = &(int64_t){0};
    if (count < 2)
        return count ? parts[0] : graph_constant(b->graph, b->name, &empty);
    return build(b, OP_CONCAT, ATTRS(ATTR_INT("axis", 0)), parts, (int)count);
}

term term_packed(builder *b, term t)
{
    const sequence *list = t.sequence;
    if (!list || list->elements)
        return t;
    graph *g = b->graph;
    value **elements = ARENA_NEW(g->arena, value *, list->count);
    value **shapes = ARENA_NEW(g->arena, value *, list->count);
    for (size_t i = 0; i < list->count; i++) {
        value *item = list->items[i];
        const dim *count = value_count(g, item), *shape[QRT_MAX_RANK];
        for (int axis = 0; axis < QRT_MAX_RANK; axis++)
            shape[axis] = axis < item->rank ? item->shape[axis] : dim_constant(g->dims, 1);
        elements[i] = build_reshape(b, item, &count, 1);
        shapes[i] = build_elements(b, shape, &(tensor){QRT_I64, 2, {1, QRT_MAX_RANK}, NULL});
    }
    sequence packed = {
        list->type, list->rank,
        .elements = joined(b, elements, list->count, (tensor){list->type, 1, {0}, NULL}),
        .shapes = joined(b, shapes, list->count, (tensor){QRT_I64, 2, {0, QRT_MAX_RANK}, NULL})};
    for (int axis = 0; list->count && axis < list->rank; axis++) {
        const int64_t extent = dim_fixed(list->items[0]->shape[axis]);
        bool is_common = extent > 0;
        for (size_t i = 1; i < list->count; i++)
            is_common &= dim_is(list->items[i]->shape[axis], extent);
        packed.common[axis] = is_common ? extent : 0;
    }
    return (term){.sequence = arena_copy(g->arena, &packed, sizeof packed)};
}

int term_parts(term t, value **parts)
{
    parts[0] = t.sequence ? t.sequence->elements : t.tensor;
    parts[1] = t.sequence ? t.sequence->shapes : NULL;
    return t.sequence ? TERM_PARTS : 1;
}

term term_from_parts(arena *a, term model, value ***parts)
{
    value *first = *(*parts)++;
    if (!model.sequence)
        return (term){.tensor = first};
    const sequence packed = {model.sequence->type, model.sequence->rank, .elements = first,
                             .shapes = *(*parts)++};
    return (term){.sequence = arena_copy(a, &packed, sizeof packed)};
}

void term_add_outputs(builder *b, const char *name, term t)
{
    value *parts[TERM_PARTS];
    for (int i = 0, count = term_parts(term_packed(b, t), parts); i < count; i++)
        graph_add_output(b->graph, i ? arena_printf(b->graph->arena, "%s/shapes", name) : name,
                         parts[i]);
}

term term_capture(body *in, term t)
{
    if (!t.sequence)
        return (term){.tensor = t.tensor ? body_capture(in, t.tensor) : NULL};
    sequence *inner = arena_copy(in->scratch, t.sequence, sizeof *inner);
    value **items = ARENA_NEW(in->scratch, value *, inner->count);
    for (size_t i = 0; i < inner->count; i++)
        items[i] = body_capture(in, inner->items[i]);
    inner->items = items;
    if (inner->elements) {
        inner->elements = body_capture(in, inner->elements);
        inner->shapes = body_capture(in, inner->shapes);
    }
    return (term){.sequence = inner};
}

bool terms_match(term a, term b)
{
    if (!a.sequence || !b.sequence)
        return a.tensor && b.tensor;
    const int x = a.sequence->rank, y = b.sequence->rank;
    return a.sequence->type == b.sequence->type && (x == y || x < 0 || y < 0);
}
