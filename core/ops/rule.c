#include "core/ops/rule.h"

#include <stdio.h>

qrt_status require_type(const value *v, unsigned types, qrt_error *error)
{
    if (!v || (types & TYPE_SET(v->type)))
        return QRT_OK;
    return FAIL(error, QRT_UNSUPPORTED, "input \"%s\" is %s, which this op does not support",
                v->name, type_name(v->type));
}

qrt_status require_same_type(const value *v, const value *model, qrt_error *error)
{
    if (v && v->type != model->type)
        return FAIL(error, QRT_INVALID, "input \"%s\" is %s, but \"%s\" is %s", v->name,
                    type_name(v->type), model->name, type_name(model->type));
    return QRT_OK;
}

qrt_status require_rank(const value *v, int min, int max, qrt_error *error)
{
    if (!v || (v->rank >= min && v->rank <= max))
        return QRT_OK;
    const char *bound = v->rank < min ? "at least " : "at most ";
    return FAIL(error, QRT_INVALID, "input \"%s\" has rank %d, but needs %s%d", v->name, v->rank,
                min == max ? "" : bound, v->rank < min ? min : max);
}

qrt_status read_type(const node *n, const char *name, qrt_type absent, qrt_type *type,
                     qrt_error *error)
{
    int64_t number = node_int(n, name, 0);
    if (number == 0)
        number = absent;
    if (number == 0)
        return FAIL(error, QRT_INVALID, "attribute \"%s\" is missing", name);
    if (number < 0 || number > QRT_BF16 || type_bytes((qrt_type)number) == 0)
        return FAIL(error, QRT_UNSUPPORTED, "element type %lld is not supported",
                    (long long)number);
    *type = (qrt_type)number;
    return QRT_OK;
}

qrt_status read_word(const node *n, const char *name, const char *const *words, int *index,
                     qrt_error *error)
{
    const char *given = node_text(n, name, words[0]);
    for (*index = 0; words[*index]; ++*index)
        if (strcmp(words[*index], given) == 0)
            return QRT_OK;
    return FAIL(error, QRT_UNSUPPORTED, "the %s \"%s\" is not supported", name, given);
}

qrt_status require_kind(const attribute *given, attribute_kind kind, qrt_error *error)
{
    static const char *const words[] = {[ATTRIBUTE_INT] = "an integer",
                                        [ATTRIBUTE_INTS] = "a list of integers",
                                        [ATTRIBUTE_FLOAT] = "a float",
                                        [ATTRIBUTE_FLOATS] = "a list of floats",
                                        [ATTRIBUTE_TEXT] = "a string",
                                        [ATTRIBUTE_TENSOR] = "a tensor",
                                        [ATTRIBUTE_DIMS] = "a list of dimensions",
                                        [ATTRIBUTE_GRAPHS] = "a list of graphs"};
    if (given->kind == kind)
        return QRT_OK;
    return FAIL(error, QRT_INVALID, "attribute \"%s\" must be %s", given->name, words[kind]);
}

const attribute *resolve_dims_attribute(graph *g, node *n, const char *name)
{
    const attribute *old = node_attribute(n, name, ATTRIBUTE_DIMS);
    if (!old)
        return NULL;
    const dim *const *dims = old->data;
    const dim **resolved = ARENA_NEW(g->arena, const dim *, old->count);
    for (size_t i = 0; i < old->count; i++)
        resolved[i] = dim_resolve(dims[i]);
    node_set_attribute(g, n, ATTR_DIMS(name, resolved, old->count));
    return node_attribute(n, name, ATTRIBUTE_DIMS);
}

short_text extent_text(const dim *d)
{
    short_text result = dim_text(d);
    if (!d->left || !strchr(result.text, '('))
        return result;
    while (d->left)
        d = d->left->kind == DIM_CONSTANT ? d->right : d->left;
    snprintf(result.text, sizeof result.text, "(computed from %.100s)", dim_text(d).text);
    return result;
}

short_text extents_text(const dim *const *dims, int count)
{
    short_text result = {"[]"};
    for (int i = 0, end = 1; i < count && end < (int)sizeof result.text; i++)
        end += snprintf(result.text + end, sizeof result.text - end, "%s%c",
                        extent_text(dims[i]).text, i + 1 < count ? ',' : ']');
    return result;
}

dim_shape shape_of(const value *v)
{
    dim_shape shape = {.rank = v->rank};
    memcpy(shape.dims, v->shape, sizeof shape.dims);
    return shape;
}

void set_output(node *n, int index, qrt_type type, const dim_shape *shape)
{
    value *output = n->outputs[index];
    output->type = type;
    output->rank = shape->rank;
    for (int i = 0; i < shape->rank; i++)
        output->shape[i] = dim_resolve(shape->dims[i]);
}

qrt_status append_axes(dim_shape *shape, const value *v, int first, int end, qrt_error *error)
{
    if (shape->rank + end - first > QRT_MAX_RANK)
        return FAIL(error, QRT_UNSUPPORTED, "the output would have more than %d axes",
                    QRT_MAX_RANK);
    for (int i = first; i < end; i++)
        shape->dims[shape->rank++] = v->shape[i];
    return QRT_OK;
}

qrt_status require_equal(const node *n, const dim *a, const dim *b, const char *what,
                         qrt_error *error)
{
    if (!dim_require_equal(a, b, n->name))
        return FAIL(error, QRT_INVALID, "%s differ: %s and %s", what, extent_text(a).text,
                    extent_text(b).text);
    return QRT_OK;
}

qrt_status require_at_least(const node *n, const dim *d, int64_t least, const char *what,
                            qrt_error *error)
{
    if (!dim_require_at_most(dim_constant(d->table, least), d, n->name))
        return FAIL(error, QRT_INVALID, "%s is %s, but must be at least %lld", what,
                    extent_text(d).text, (long long)least);
    return QRT_OK;
}

qrt_status require_shape(const node *n, const value *v, const dim_shape *shape, qrt_error *error)
{
    if (!v)
        return QRT_OK;
    bool fits = v->rank == shape->rank;
    for (int i = 0; fits && i < v->rank; i++)
        fits = dim_require_equal(v->shape[i], shape->dims[i], n->name);
    if (!fits)
        return FAIL(error, QRT_INVALID, "input \"%s\" has shape %s, but needs %s", v->name,
                    extents_text(v->shape, v->rank).text,
                    extents_text(shape->dims, shape->rank).text);
    return QRT_OK;
}

const dim *count_steps(const dim *start, const dim *end, int64_t step)
{
    dim_table *table = start->table;
    const dim *zero = dim_constant(table, 0), *one = dim_constant(table, 1);
    const dim *distance = step > 0 ? dim_sub(end, start) : dim_sub(start, end);
    const dim *stride = dim_constant(table, step);
    if (step < 0)
        stride = dim_sub(zero, stride);
    /* Rounding up in this form cannot overflow. */
    return dim_max(dim_add(dim_div(dim_sub(distance, one), stride), one), zero);
}

static qrt_status check_axis(int64_t given, int rank, int *axis, qrt_error *error)
{
    if (given < -rank || given >= rank)
        return FAIL(error, QRT_INVALID, "axis %lld is out of range for rank %d", (long long)given,
                    rank);
    *axis = (int)(given < 0 ? given + rank : given);
    return QRT_OK;
}

qrt_status read_axis(const node *n, int64_t absent, int rank, int *axis, qrt_error *error)
{
    return check_axis(node_int(n, "axis", absent), rank, axis, error);
}

static qrt_status depends_on_data(const value *v, qrt_error *error)
{
    return FAIL(error, QRT_UNSUPPORTED,
                "input \"%s\" depends on tensor data; qrt needs its length, and any axes or steps "
                "in it, to be known at load",
                v->name);
}

qrt_status read_dims(const graph *g, const value *v, int capacity, const dim **dims, int *count,
                     qrt_error *error)
{
    TRY(require_type(v, INDEX_TYPES, error));
    TRY(require_rank(v, 0, 1, error));
    int64_t length = dim_fixed(dim_resolve(value_count(g, v)));
    if (length < 0)
        return depends_on_data(v, error);
    if (length > capacity)
        return FAIL(error, QRT_UNSUPPORTED, "input \"%s\" has %lld elements; the limit is %d",
                    v->name, (long long)length, capacity);
    for (int i = 0; i < length; i++) {
        const dim *element = value_element(g, v, i);
        if (!element)
            return depends_on_data(v, error);
        dims[i] = dim_resolve(element);
    }
    *count = (int)length;
    return QRT_OK;
}

qrt_status read_shape(const graph *g, const node *n, const value *v, dim_shape *shape,
                      qrt_error *error)
{
    TRY(read_dims(g, v, QRT_MAX_RANK, shape->dims, &shape->rank, error));
    for (int i = 0; i < shape->rank; i++)
        TRY(require_at_least(n, shape->dims[i], 0, "an extent", error));
    return QRT_OK;
}

qrt_status read_axes(const graph *g, const value *v, int rank, axis_list *list, qrt_error *error)
{
    *list = (axis_list){0};
    if (!v)
        return QRT_OK;
    const dim *given[QRT_MAX_RANK];
    TRY(read_dims(g, v, QRT_MAX_RANK, given, &list->count, error));
    for (int i = 0; i < list->count; i++) {
        if (given[i]->kind != DIM_CONSTANT)
            return FAIL(error, QRT_UNSUPPORTED, "axis %s is not a constant",
                        extent_text(given[i]).text);
        TRY(check_axis(given[i]->value, rank, &list->axes[i], error));
        if (list->has[list->axes[i]])
            return FAIL(error, QRT_INVALID, "axis %d is given twice", list->axes[i]);
        list->has[list->axes[i]] = true;
    }
    return QRT_OK;
}
