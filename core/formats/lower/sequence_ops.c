/* The sequence ops. Each works on a list where it can, and otherwise on the packed form. */
#include "core/formats/lower/sequence.h"

#include "core/ops/dynamic/computed_shapes.h"
#include "core/ops/kernel.h"
#include "core/ops/rule.h"

/* A longer sequence is packed, so that the graph stays small. */
enum { LONGEST_LIST = 1024 };

static term as_term(source_node *src, sequence s)
{
    return (term){.sequence = arena_copy(src->builder.graph->arena, &s, sizeof s)};
}

static const sequence *packed(source_node *src, const sequence *s)
{
    return term_packed(&src->builder, (term){.sequence = s}).sequence;
}

static term list_of(source_node *src, value *const *items, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!items[i] || items[i]->type != items[0]->type || items[i]->rank != items[0]->rank)
            return (term){source_fail(src, QRT_UNSUPPORTED, "the items differ in type or rank"), 0};
    return as_term(src, (sequence){items[0]->type, items[0]->rank, items, .count = count});
}

/* ---- Arithmetic on int64 tensors ---- */

static value *number(builder *b, int64_t n)
{
    return graph_int64s(b->graph, &n, 1);
}

static value *concat(builder *b, value *x, value *y)
{
    return BUILD_WITH(b, OP_CONCAT, ATTRS(ATTR_INT("axis", 0)), x, y);
}

static value *rows(builder *b, value *x, value *start, value *end)
{
    return BUILD(b, OP_SLICE, x, start ? start : number(b, 0), end ? end : number(b, INT64_MAX));
}

static value *as_vector(builder *b, value *x)
{
    const dim *count = value_count(b->graph, x);
    return build_reshape(b, x, &count, 1);
}

static value *item_sizes(builder *b, value *shapes)
{
    return BUILD_WITH(b, OP_REDUCE_PROD, ATTRS(ATTR_INT("keepdims", 0)), shapes, number(b, 1));
}

static value *sums_before(builder *b, value *vector)
{
    return BUILD_WITH(b, OP_CUM_SUM, ATTRS(ATTR_INT("exclusive", 1)), vector,
                      graph_scalar(b->graph, QRT_I64, 0));
}

/* The shape of one item, as a vector of `rank` extents. */
static value *item_shape(builder *b, const sequence *s, value *position)
{
    value *row = as_vector(b, BUILD(b, OP_GATHER, s->shapes, position));
    value *extents[QRT_MAX_RANK];
    for (int axis = 0; axis < s->rank; axis++)
        extents[axis] = s->common[axis] ? number(b, s->common[axis])
                                        : BUILD(b, OP_GATHER, row, number(b, axis));
    return s->rank ? build(b, OP_CONCAT, ATTRS(ATTR_INT("axis", 0)), extents, s->rank)
                   : rows(b, row, NULL, number(b, 0));
}

static value *shaped(builder *b, value *x, value *shape)
{
    return BUILD_WITH(b, OP_RESHAPE, ATTRS(ATTR_INT("allowzero", 1)), x, shape);
}

/* ---- Positions ---- */

/* The index from the front, if `s` is a list and the position a constant; else -1. */
static int64_t known_position(source_node *src, const sequence *s, const value *position,
                              int64_t absent, int64_t greatest)
{
    const dim *given = position ? value_element(src->builder.graph, position, 0) : NULL;
    if (s->elements || (position && (!given || given->kind != DIM_CONSTANT)))
        return -1;
    const int64_t at = given ? given->value : absent, count = (int64_t)s->count;
    if (at >= -count && at <= greatest)
        return at < 0 ? at + count : at;
    source_fail(src, QRT_INVALID, "position %lld is outside a sequence of %zu", (long long)at,
                s->count);
    return -1;
}

static value *position_vector(builder *b, value *position)
{
    return build_reshape(b, build_cast(b, position, QRT_I64),
                         (const dim *[]){dim_constant(b->graph->dims, 1)}, 1);
}

/* ---- Making and reading ---- */

static term lower_empty(source_node *src, const term *inputs)
{
    (void)inputs;
    const int64_t type = source_int(src, "dtype", QRT_F32);
    if (type < 0 || type > QRT_BF16 || !type_bytes((qrt_type)type))
        source_fail(src, QRT_UNSUPPORTED, "element type %lld is not supported", (long long)type);
    return as_term(src, (sequence){.type = (qrt_type)type, .rank = -1});
}

static term lower_construct(source_node *src, const term *inputs)
{
    (void)inputs;
    return list_of(src, src->inputs.items, src->inputs.count);
}

static term lower_length(source_node *src, const term *inputs)
{
    const sequence *s = inputs->sequence;
    const dim *length = s->elements ? s->shapes->shape[0]
                                    : dim_constant(src->builder.graph->dims, (int64_t)s->count);
    return (term){.tensor = build_dim(&src->builder, length, QRT_I64)};
}

static bool knows_rank(source_node *src, const sequence *s)
{
    if (s->rank < 0)
        source_fail(src, QRT_UNSUPPORTED, "reads a sequence before anything has been put in it");
    return source_ok(src);
}

static term lower_at(source_node *src, const term *inputs)
{
    builder *b = &src->builder;
    const sequence *s = inputs->sequence;
    const int64_t at = known_position(src, s, inputs[1].tensor, 0, (int64_t)s->count - 1);
    if (at >= 0)
        return (term){.tensor = BUILD(b, OP_IDENTITY, s->items[at])};
    if (!knows_rank(src, s))
        return (term){0};
    s = packed(src, s);
    value *position = position_vector(b, inputs[1].tensor), *sizes = item_sizes(b, s->shapes);
    value *start = BUILD(b, OP_GATHER, sums_before(b, sizes), position);
    value *end = BUILD(b, OP_ADD, start, BUILD(b, OP_GATHER, sizes, position));
    return (term){.tensor =
                      shaped(b, rows(b, s->elements, start, end), item_shape(b, s, position))};
}

/* ---- Inserting and erasing ---- */

/* Replaces the rows of `x` from `start` up to `end` by `added`, which may be NULL. */
static value *spliced(builder *b, value *x, value *start, value *end, value *added)
{
    value *head = rows(b, x, NULL, start);
    return concat(b, added ? concat(b, head, added) : head, rows(b, x, end, NULL));
}

/* Inserts `added`, a packed sequence of one item, or if that is NULL erases an item. */
static term splice_packed(source_node *src, const sequence *s, value *position,
                          const sequence *added)
{
    builder *b = &src->builder;
    sequence result = {s->type, .rank = added ? added->rank : s->rank};
    if (added && !position) {
        result.elements = concat(b, s->elements, added->elements);
        result.shapes = concat(b, s->shapes, added->shapes);
        return as_term(src, result);
    }
    value *at = position ? position_vector(b, position) : number(b, -1);
    value *length = build_dims(b, s->shapes->shape, 1);
    at = BUILD(b, OP_WHERE, BUILD(b, OP_LESS, at, number(b, 0)), BUILD(b, OP_ADD, at, length), at);
    value *next = added ? at : BUILD(b, OP_ADD, at, number(b, 1));
    value *starts = sums_before(b, concat(b, item_sizes(b, s->shapes), number(b, 0)));
    result.elements = spliced(b, s->elements, BUILD(b, OP_GATHER, starts, at),
                              BUILD(b, OP_GATHER, starts, next), added ? added->elements : NULL);
    result.shapes = spliced(b, s->shapes, at, next, added ? added->shapes : NULL);
    return as_term(src, result);
}

static term splice_list(source_node *src, const sequence *s, size_t at, value *added)
{
    LIST(value *) items = {0};
    for (size_t i = 0; i <= s->count; i++) {
        if (i == at && added)
            LIST_PUSH(src->scratch, items, added);
        if (i < s->count && (i != at || added))
            LIST_PUSH(src->scratch, items, s->items[i]);
    }
    return items.count ? list_of(src, items.items, items.count)
                       : as_term(src, (sequence){s->type, .rank = s->rank});
}

static term lower_insert(source_node *src, const term *inputs)
{
    const sequence *s = inputs->sequence;
    const term added = list_of(src, &src->inputs.items[1], 1);
    if (source_ok(src) && !terms_match(inputs[0], added))
        source_fail(src, QRT_UNSUPPORTED, "the items differ in type or rank");
    value *position = source_input(src, 2);
    const int64_t at = known_position(src, s, position, (int64_t)s->count, (int64_t)s->count);
    if (!source_ok(src))
        return (term){0};
    return at >= 0 && s->count < LONGEST_LIST
               ? splice_list(src, s, (size_t)at, inputs[1].tensor)
               : splice_packed(src, packed(src, s), position, packed(src, added.sequence));
}

static term lower_erase(source_node *src, const term *inputs)
{
    const sequence *s = inputs->sequence;
    value *position = source_input(src, 1);
    const int64_t at = known_position(src, s, position, -1, (int64_t)s->count - 1);
    return at >= 0 ? splice_list(src, s, (size_t)at, NULL)
                   : splice_packed(src, packed(src, s), position, NULL);
}

/* ---- Joining and splitting ---- */

/* For a tensor [outer, total, inner] that is cut along its middle axis into parts of `lengths`:
 * where each of its [outer, total] rows stands when the parts are stored one after another. */
static value *packed_rows(builder *b, value *lengths, const dim *outer, const dim *total)
{
    graph *g = b->graph;
    const dim *places = dim_add(total, dim_constant(g->dims, 1));
    value *starts = sums_before(b, lengths);
    value *ends_here = BUILD_WITH(b, OP_SCATTER_ELEMENTS, ATTRS(ATTR_TEXT("reduction", "add")),
                                  BUILD(b, OP_EXPAND, number(b, 0), build_dims(b, &places, 1)),
                                  BUILD(b, OP_ADD, starts, lengths),
                                  BUILD(b, OP_EXPAND, number(b, 1), BUILD(b, OP_SHAPE, lengths)));
    value *parts = BUILD(b, OP_CUM_SUM, ends_here, graph_scalar(g, QRT_I64, 0));
    value *columns = build_positions(b, total, 0), *part = BUILD(b, OP_GATHER, parts, columns);
    value *others = build_dim(b, dim_sub(outer, dim_constant(g->dims, 1)), QRT_I64);
    value *first_rows =
        BUILD(b, OP_ADD, BUILD(b, OP_MUL, BUILD(b, OP_GATHER, starts, part), others), columns);
    return BUILD(
        b, OP_ADD, first_rows,
        BUILD(b, OP_MUL, build_positions(b, outer, 1), BUILD(b, OP_GATHER, lengths, part)));
}

/* `x` as a matrix with `shape`'s elements after `axis` in each row. */
static value *as_rows(builder *b, value *x, const dim_shape *shape, int axis)
{
    dim_table *table = b->graph->dims;
    const dim *matrix[] = {dim_product(table, shape->dims, axis + 1),
                           dim_product(table, shape->dims + axis + 1, shape->rank - axis - 1)};
    return build_reshape(b, x, matrix, 2);
}

static dim_shape measured_shape(builder *b, value *extents)
{
    extents = build_measured(b, extents);
    dim_shape shape = {.rank = b->status == QRT_OK ? (int)value_fixed_count(extents) : 0};
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = value_element(b->graph, extents, axis);
        dim_require_at_most(dim_constant(b->graph->dims, 0), shape.dims[axis], b->name);
    }
    return shape;
}

static value *concat_packed(builder *b, const sequence *s, int axis, bool stacks)
{
    value *first = item_shape(b, s, number(b, 0));
    if (stacks) {
        const dim_shape item = measured_shape(b, first);
        dim_shape all = {1 + item.rank, {s->shapes->shape[0]}};
        memcpy(all.dims + 1, item.dims, (size_t)item.rank * sizeof *item.dims);
        return build_move_axis(b, build_reshape(b, s->elements, all.dims, all.rank), 0, axis);
    }
    value *lengths = BUILD_WITH(b, OP_GATHER, ATTRS(ATTR_INT("axis", 1)), s->shapes,
                                graph_scalar(b->graph, QRT_I64, axis));
    const dim_shape all = measured_shape(
        b, BUILD(b, OP_SCATTER_ELEMENTS, first, number(b, axis), BUILD(b, OP_REDUCE_SUM, lengths)));
    value *y = s->elements;
    if (axis > 0 && b->status == QRT_OK)
        y = BUILD(
            b, OP_GATHER, as_rows(b, y, &all, axis),
            packed_rows(b, lengths, dim_product(b->graph->dims, all.dims, axis), all.dims[axis]));
    return build_reshape(b, y, all.dims, all.rank);
}

static term lower_concat(source_node *src, const term *inputs)
{
    builder *b = &src->builder;
    const sequence *s = inputs->sequence;
    const bool stacks = source_int(src, "new_axis", 0) != 0;
    if (!knows_rank(src, s))
        return (term){0};
    if (s->rank + stacks > QRT_MAX_RANK || (!s->elements && s->count == 0))
        source_fail(src, QRT_INVALID, "the sequence is empty, or its items have too many axes");
    const int axis = source_axis(src, 0, s->rank + stacks);
    if (!source_ok(src))
        return (term){0};
    if (s->elements)
        return (term){.tensor = BUILD(b, OP_IDENTITY, concat_packed(b, s, axis, stacks))};
    value **parts = ARENA_NEW(src->scratch, value *, s->count);
    for (size_t i = 0; i < s->count; i++)
        parts[i] = stacks ? BUILD(b, OP_UNSQUEEZE, s->items[i], number(b, axis)) : s->items[i];
    return (term){.tensor =
                      build(b, OP_CONCAT, ATTRS(ATTR_INT("axis", axis)), parts, (int)s->count)};
}

/* The parts' lengths: `split` if it is a vector, and else as many of that length as fit. */
static value *part_lengths(builder *b, value *split, const dim *extent)
{
    if (split && split->rank > 0)
        return build_cast(b, split, QRT_I64);
    value *whole = build_dim(b, extent, QRT_I64), *zero = graph_scalar(b->graph, QRT_I64, 0);
    value *length = split ? build_cast(b, split, QRT_I64) : graph_scalar(b->graph, QRT_I64, 1);
    return BUILD(b, OP_MIN, BUILD(b, OP_SUB, whole, BUILD(b, OP_RANGE, zero, whole, length)),
                 length);
}

/* The length of every part, or 0 if they may differ. */
static int64_t common_length(const value *split)
{
    const node *n = split ? split->producer : NULL;
    const attribute *filling =
        n && n->op == OP_CONSTANT_OF_SHAPE ? node_attribute(n, "value", ATTRIBUTE_TENSOR) : NULL;
    return filling ? greatest_int(integer_at(filling->data, 0), 0) : !split;
}

static term split_packed(source_node *src, value *x, value *lengths, int axis, bool keeps_axis)
{
    builder *b = &src->builder;
    graph *g = b->graph;
    const dim *zero = dim_constant(g->dims, 0), *one = dim_constant(g->dims, 1);
    const dim *others[QRT_MAX_RANK], *is_axis[QRT_MAX_RANK];
    sequence result = {x->type, .rank = x->rank - !keeps_axis};
    for (int i = 0; i < QRT_MAX_RANK; i++) {
        const int source = i + (!keeps_axis && i >= axis);
        is_axis[i] = source == axis ? one : zero;
        others[i] = source == axis ? zero : source < x->rank ? x->shape[source] : one;
        result.common[i] = source == axis ? common_length(source_input(src, 1))
                                          : greatest_int(dim_fixed(others[i]), 0);
    }
    value *column = BUILD(b, OP_UNSQUEEZE, lengths, number(b, 1));
    value *shapes = BUILD(b, OP_ADD, BUILD(b, OP_MUL, column, build_dims(b, is_axis, QRT_MAX_RANK)),
                          build_dims(b, others, QRT_MAX_RANK));
    value *elements = x;
    if (axis > 0) {
        const dim_shape shape = shape_of(x);
        value *places =
            packed_rows(b, lengths, dim_product(g->dims, x->shape, axis), x->shape[axis]);
        elements = as_rows(b, x, &shape, axis);
        elements = BUILD(b, OP_SCATTER_ND, elements,
                         BUILD(b, OP_UNSQUEEZE, as_vector(b, places), number(b, 1)), elements);
    }
    result.elements = as_vector(b, elements);
    result.shapes = shapes;
    return as_term(src, result);
}

static term lower_split(source_node *src, const term *inputs)
{
    builder *b = &src->builder;
    value *x = inputs->tensor, *split = source_input(src, 1);
    const bool keeps_axis = source_int(src, "keepdims", 1) || split;
    const int axis = source_axis(src, 0, x->rank);
    if (!source_ok(src) || !source_rank(src, split, 0, 1))
        return (term){0};
    value *lengths = part_lengths(b, split, x->shape[axis]);
    const int64_t count = value_fixed_count(lengths);
    if (count < 1 || count > MAX_SYMBOLIC_ELEMENTS)
        return split_packed(src, x, lengths, axis, keeps_axis);
    const node *n = build_node(b, OP_SPLIT, ATTRS(ATTR_INT("axis", axis)), VALUES(x, lengths), NULL,
                               (int)count);
    if (!n)
        return (term){0};
    value **items = ARENA_NEW(src->scratch, value *, (size_t)count);
    for (int64_t i = 0; i < count; i++)
        items[i] =
            keeps_axis ? n->outputs[i] : BUILD(b, OP_SQUEEZE, n->outputs[i], number(b, axis));
    return list_of(src, items, (size_t)count);
}

/* ---- The table ---- */

static const struct sequence_op {
    const char *name;
    bool takes_sequence; /* as its first input; all others are tensors */
    size_t min_inputs, max_inputs;
    term (*lower)(source_node *src, const term *inputs);
} sequence_ops[] = {
    {"ConcatFromSequence", true, 1, 1, lower_concat},
    {"SequenceAt", true, 2, 2, lower_at},
    {"SequenceConstruct", false, 1, SIZE_MAX, lower_construct},
    {"SequenceEmpty", false, 0, 0, lower_empty},
    {"SequenceErase", true, 1, 2, lower_erase},
    {"SequenceInsert", true, 2, 3, lower_insert},
    {"SequenceLength", true, 1, 1, lower_length},
    {"SplitToSequence", false, 1, 2, lower_split},
};

static const struct sequence_op *find_sequence_op(const char *op)
{
    for (size_t i = 0; i < COUNT_OF(sequence_ops); i++)
        if (strcmp(sequence_ops[i].name, op) == 0)
            return &sequence_ops[i];
    return NULL;
}

const char *sequence_op_name(size_t index)
{
    return index < COUNT_OF(sequence_ops) ? sequence_ops[index].name : NULL;
}

bool is_sequence_op(const char *op)
{
    return find_sequence_op(op) != NULL;
}

term lower_sequence_op(source_node *src, const term *inputs, size_t count)
{
    if (strcmp(src->op, "Identity") == 0 && count == 1)
        return inputs[0];
    const struct sequence_op *row = find_sequence_op(src->op);
    if (!row)
        return (term){.tensor = source_fail(src, QRT_INVALID, "takes no sequence")};
    if (count < row->min_inputs || count > row->max_inputs)
        source_fail(src, QRT_INVALID, "cannot have %zu inputs", count);
    for (size_t i = 0; i < count; i++) {
        const bool wants_sequence = i == 0 && row->takes_sequence;
        if (wants_sequence ? !inputs[i].sequence : !inputs[i].tensor)
            source_fail(src, QRT_INVALID, "input %zu must be a %s", i,
                        wants_sequence ? "sequence" : "tensor");
        LIST_PUSH(src->scratch, src->inputs, inputs[i].tensor);
    }
    src->builder.measures = true;
    const term result = source_ok(src) ? row->lower(src, inputs) : (term){0};
    if (src->attributes.count > 0)
        source_fail(src, QRT_UNSUPPORTED, "the attribute \"%s\" is not supported",
                    src->attributes.items[0].name);
    return result;
}
