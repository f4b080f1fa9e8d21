#include "core/formats/lower/ml/lists.h"

value *source_list(source_node *src, const char *name, attribute_kind kind)
{
    graph *g = src->builder.graph;
    const attribute given = source_take(src, name, kind);
    if (given.count == 0)
        return NULL;
    tensor content = {kind == ATTRIBUTE_INTS ? QRT_I64 : QRT_F32, 1, {(int64_t)given.count}, NULL};
    content.data = arena_copy(g->arena, given.data, tensor_bytes(&content));
    return graph_constant(g, arena_printf(src->scratch, "%s/%s", src->name, name), &content);
}

void source_refuse_strings(source_node *src, const char *name)
{
    if (*source_text(src, name, ""))
        source_fail(src, QRT_UNSUPPORTED, "has strings in \"%s\"; only numbers are supported",
                    name);
}

value *source_samples(source_node *src)
{
    builder *b = &src->builder;
    value *x = build_cast(b, source_required(src, 0), QRT_F32);
    if (!source_rank(src, x, 1, 2) || x->rank == 2)
        return x;
    return BUILD(b, OP_UNSQUEEZE, x, graph_int64s(b->graph, (int64_t[]){0}, 1));
}
