#include "core/formats/lower/source_node.h"

#include <stdarg.h>
#include <stdio.h>

value *source_fail(source_node *src, qrt_status status, const char *format, ...)
{
    builder *b = &src->builder;
    if (source_ok(src)) {
        char cause[sizeof(qrt_error)];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(cause, sizeof cause, format, arguments);
        va_end(arguments);
        b->status = FAIL(b->error, status, "%s: %s \"%s\": %s", b->graph->source, src->op,
                         src->name, cause);
    }
    return graph_scalar(b->graph, QRT_F32, 0);
}

bool source_check(source_node *src, qrt_status status, const qrt_error *why)
{
    if (status != QRT_OK)
        source_fail(src, status, "%s", why->message);
    return source_ok(src);
}

bool source_rank(source_node *src, const value *v, int min, int max)
{
    qrt_error why;
    return source_check(src, require_rank(v, min, max, &why), &why);
}

bool source_floats(source_node *src, const value *v)
{
    qrt_error why;
    return source_check(src, require_type(v, FLOAT_TYPES, &why), &why);
}

void source_refuse_input(source_node *src, size_t slot, const char *what)
{
    if (source_input(src, slot))
        source_fail(src, QRT_UNSUPPORTED, "the input \"%s\" is not supported", what);
}

void source_refuse_flag(source_node *src, const char *name)
{
    if (source_int(src, name, 0))
        source_fail(src, QRT_UNSUPPORTED, "the attribute \"%s\" is not supported", name);
}

const attribute *source_take_rest(source_node *src)
{
    LIST_PUSH(src->scratch, src->attributes, (attribute){0});
    src->attributes.count = 0;
    return src->attributes.items;
}

attribute *source_peek(const source_node *src, const char *name)
{
    for (size_t i = 0; i < src->attributes.count; i++)
        if (strcmp(src->attributes.items[i].name, name) == 0)
            return &src->attributes.items[i];
    return NULL;
}

static attribute remove_attribute(source_node *src, const char *name)
{
    attribute *place = source_peek(src, name);
    const attribute found = place ? *place : (attribute){0};
    if (place)
        *place = src->attributes.items[--src->attributes.count];
    return found;
}

attribute source_take(source_node *src, const char *name, attribute_kind kind)
{
    attribute found = remove_attribute(src, name);
    if (!found.name || found.kind == kind)
        return found;
    qrt_error why;
    source_check(src, require_kind(&found, kind, &why), &why);
    return (attribute){0};
}

int64_t source_int(source_node *src, const char *name, int64_t absent)
{
    attribute found = source_take(src, name, ATTRIBUTE_INT);
    return found.name ? *(const int64_t *)found.data : absent;
}

float source_float(source_node *src, const char *name, float absent)
{
    attribute found = source_take(src, name, ATTRIBUTE_FLOAT);
    return found.name ? *(const float *)found.data : absent;
}

const char *source_text(source_node *src, const char *name, const char *absent)
{
    attribute found = source_take(src, name, ATTRIBUTE_TEXT);
    return found.name ? found.data : absent;
}

void source_ignore(source_node *src, const char *name)
{
    remove_attribute(src, name);
}

int source_checked_axis(source_node *src, int64_t axis, int rank)
{
    if (axis >= -rank && axis < rank)
        return (int)(axis < 0 ? axis + rank : axis);
    source_fail(src, QRT_INVALID, "axis %lld is out of range for rank %d", (long long)axis, rank);
    return 0;
}

int source_axis(source_node *src, int64_t absent, int rank)
{
    return source_checked_axis(src, source_int(src, "axis", absent), rank);
}

int64_t source_extent(source_node *src, const value *v, int axis)
{
    int64_t extent = source_ok(src) ? dim_fixed(dim_resolve(v->shape[axis])) : 1;
    if (extent > 0)
        return extent;
    source_fail(src, QRT_UNSUPPORTED, "axis %d of \"%s\" must have a fixed size above 0", axis,
                v->name);
    return 1;
}

dim_shape source_shape(source_node *src, size_t slot, int least, int most)
{
    value *v = source_required(src, slot);
    const value *filled = BUILD(&src->builder, OP_CONSTANT_OF_SHAPE, v);
    if (filled->rank < least || filled->rank > most)
        source_fail(src, QRT_INVALID, "input \"%s\" has the wrong number of extents", v->name);
    return source_ok(src) ? shape_of(filled) : (dim_shape){0};
}

value *source_cast(source_node *src, value *x, const char *name, qrt_type absent)
{
    const int64_t type = source_int(src, name, absent);
    return type == x->type ? x : BUILD_WITH(&src->builder, OP_CAST, ATTRS(ATTR_INT("to", type)), x);
}

void source_set_output(source_node *src, size_t slot, value *v)
{
    if (slot < src->output_count)
        src->outputs[slot] = v;
}

builder *source_part(source_node *src, const char *role)
{
    src->builder.name = role ? arena_printf(src->scratch, "%s/%s", src->name, role) : src->name;
    return &src->builder;
}

value *number_like(builder *b, const value *like, double number)
{
    return graph_scalar(b->graph, like->type, number);
}

value *build_positions(builder *b, const dim *count, int trailing)
{
    graph *g = b->graph;
    value *positions = BUILD(b, OP_RANGE, graph_scalar(g, QRT_I64, 0), build_dim(b, count, QRT_I64),
                             graph_scalar(g, QRT_I64, 1));
    return along_axis(b, positions, 0, 1 + trailing);
}

value *build_slice(builder *b, value *x, int axis, const dim *start, const dim *end)
{
    value *starts = build_dims(b, &start, 1);
    value *ends = build_dims(b, &end, 1);
    return BUILD(b, OP_SLICE, x, starts, ends, graph_int64s(b->graph, (int64_t[]){axis}, 1));
}

value *with_axis(builder *b, value *x, int64_t axis)
{
    return BUILD(b, OP_UNSQUEEZE, x, graph_int64s(b->graph, &axis, 1));
}

value *without_axis(builder *b, value *x, int64_t axis)
{
    return BUILD(b, OP_SQUEEZE, x, graph_int64s(b->graph, &axis, 1));
}

value *build_reversed(builder *b, value *x)
{
    value *minus_one = graph_int64s(b->graph, (int64_t[]){-1}, 1);
    return BUILD(b, OP_SLICE, x, minus_one, graph_int64s(b->graph, (int64_t[]){INT64_MIN}, 1),
                 graph_int64s(b->graph, (int64_t[]){0}, 1), minus_one);
}

value *along_axis(builder *b, value *vector, int axis, int rank)
{
    const dim *shape[QRT_MAX_RANK];
    for (int i = 0; i < rank - axis; i++)
        shape[i] = i ? dim_constant(b->graph->dims, 1) : value_count(b->graph, vector);
    return build_reshape(b, vector, shape, rank - axis);
}

value *times(builder *b, value *x, double factor)
{
    return factor == 1 ? x : BUILD(b, OP_MUL, x, number_like(b, x, factor));
}

value *offset_by(builder *b, value *x, double number)
{
    return BUILD(b, OP_ADD, x, number_like(b, x, number));
}

value *plus(builder *b, value *x, value *y)
{
    return y ? BUILD(b, OP_ADD, x, y) : x;
}
