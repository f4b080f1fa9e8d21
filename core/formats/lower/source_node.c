#include "core/formats/lower/source_node.h"

#include <stdarg.h>
#include <stdio.h>

value *source_fail(source_node *d, qrt_status status, const char *format, ...)
{
    builder *b = &d->builder;
    if (source_ok(d)) {
        char cause[sizeof(qrt_error)];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(cause, sizeof cause, format, arguments);
        va_end(arguments);
        b->status =
            FAIL(b->error, status, "%s: %s \"%s\": %s", b->graph->source, d->op, d->name, cause);
    }
    return graph_scalar(b->graph, QRT_F32, 0);
}

bool source_rank(source_node *d, const value *v, int min, int max)
{
    if (v && (v->rank < min || v->rank > max))
        source_fail(d, QRT_INVALID, "input \"%s\" has rank %d, but needs %s%d", v->name, v->rank,
                    min == max      ? ""
                    : v->rank < min ? "at least "
                                    : "at most ",
                    v->rank < min ? min : max);
    return source_ok(d);
}

bool source_floats(source_node *d, const value *v)
{
    if (v && !type_is_float(v->type))
        source_fail(d, QRT_UNSUPPORTED, "input \"%s\" is %s, which is not supported here", v->name,
                    type_name(v->type));
    return source_ok(d);
}

void source_refuse_input(source_node *d, size_t slot, const char *what)
{
    if (source_input(d, slot))
        source_fail(d, QRT_UNSUPPORTED, "the input \"%s\" is not supported", what);
}

void source_refuse_flag(source_node *d, const char *name)
{
    if (source_int(d, name, 0))
        source_fail(d, QRT_UNSUPPORTED, "the attribute \"%s\" is not supported", name);
}

static attribute remove_attribute(source_node *d, const char *name)
{
    for (size_t i = 0; i < d->attributes.count; i++) {
        attribute found = d->attributes.items[i];
        if (strcmp(found.name, name) == 0) {
            d->attributes.items[i] = d->attributes.items[--d->attributes.count];
            return found;
        }
    }
    return (attribute){0};
}

attribute source_take(source_node *d, const char *name, attribute_kind kind)
{
    static const char *const words[] = {
        [ATTRIBUTE_INT] = "an integer", [ATTRIBUTE_INTS] = "a list of integers",
        [ATTRIBUTE_FLOAT] = "a float",  [ATTRIBUTE_FLOATS] = "a list of floats",
        [ATTRIBUTE_TEXT] = "a string",  [ATTRIBUTE_TENSOR] = "a tensor"};
    attribute found = remove_attribute(d, name);
    if (!found.name || found.kind == kind)
        return found;
    source_fail(d, QRT_INVALID, "attribute \"%s\" must be %s", name, words[kind]);
    return (attribute){0};
}

int64_t source_int(source_node *d, const char *name, int64_t absent)
{
    attribute found = source_take(d, name, ATTRIBUTE_INT);
    return found.name ? *(const int64_t *)found.data : absent;
}

float source_float(source_node *d, const char *name, float absent)
{
    attribute found = source_take(d, name, ATTRIBUTE_FLOAT);
    return found.name ? *(const float *)found.data : absent;
}

const char *source_text(source_node *d, const char *name, const char *absent)
{
    attribute found = source_take(d, name, ATTRIBUTE_TEXT);
    return found.name ? found.data : absent;
}

void source_ignore(source_node *d, const char *name)
{
    remove_attribute(d, name);
}

int source_axis(source_node *d, int64_t absent, int rank)
{
    int64_t axis = source_int(d, "axis", absent);
    if (axis >= -rank && axis < rank)
        return (int)(axis < 0 ? axis + rank : axis);
    source_fail(d, QRT_INVALID, "axis %lld is out of range for rank %d", (long long)axis, rank);
    return 0;
}

int64_t source_extent(source_node *d, const value *v, int axis)
{
    int64_t extent = source_ok(d) ? dim_fixed(dim_resolve(v->shape[axis])) : 1;
    if (extent > 0)
        return extent;
    source_fail(d, QRT_UNSUPPORTED, "axis %d of \"%s\" must have a fixed extent above 0", axis,
                v->name);
    return 1;
}

void source_set_output(source_node *d, size_t slot, value *v)
{
    if (slot < d->output_count)
        d->outputs[slot] = v;
}

builder *source_part(source_node *d, const char *role)
{
    d->builder.name = role ? arena_printf(d->scratch, "%s/%s", d->name, role) : d->name;
    return &d->builder;
}

value *number_like(builder *b, const value *like, double number)
{
    return graph_scalar(b->graph, like->type, number);
}

value *build_cast(builder *b, value *x, qrt_type type)
{
    return x->type == type ? x : BUILD_WITH(b, OP_CAST, ATTRS(ATTR_INT("to", type)), x);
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

value *along_axis(builder *b, value *vector, int axis, int rank)
{
    const dim *shape[QRT_MAX_RANK];
    for (int i = 0; i < rank - axis; i++)
        shape[i] = i ? dim_constant(b->graph->dims, 1) : value_count(b->graph, vector);
    return build_reshape(b, vector, shape, rank - axis);
}

value *plus(builder *b, value *x, value *y)
{
    return y ? BUILD(b, OP_ADD, x, y) : x;
}
