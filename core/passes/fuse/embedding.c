/* A lookup of rows in a constant table is an Embedding, and so is a sum of such lookups. */
#include "core/passes/qdq/annotations.h"
#include "core/passes/rewrite.h"

static const node *row_lookup(const value *v)
{
    const node *n = producer_of(v, OP_GATHER);
    return n && n->inputs[0]->data && n->inputs[0]->rank == 2 && node_axis(n, 0) == 0 ? n : NULL;
}

/* If the ids count up from a constant, the table's size limits the sequence length. */
static void bound_positions(const node *lookup)
{
    const value *ids = past_views(lookup->inputs[1]);
    const node *range = producer_of(ids, OP_RANGE);
    double first = 0;
    if (!range || !is_scalar(range->inputs[0], &first) || !is_number(range->inputs[2], 1) ||
        first < 0 || first > (double)MAX_ELEMENTS)
        return;
    const dim *count = ids->shape[0];
    dim_require_at_most(dim_add(count, dim_constant(count->table, (int64_t)first)),
                        lookup->inputs[0]->shape[0], "the position table");
}

static bool replace_with_embedding(builder *b, value *result, const node *lookup, value *table,
                                   const qrt_quant *quant)
{
    bound_positions(lookup);
    b->name = lookup->name;
    const node *embedding = build_node(b, OP_EMBEDDING, NULL, VALUES(table, lookup->inputs[1]),
                                       (const qrt_quant *[]){quant, NULL}, 1);
    return embedding && replace_value(b, result, embedding->outputs[0]);
}

/* A table of one column is left alone: it may be the scales of a quantized table. */
static bool fuse_float_lookup(builder *b, node *n)
{
    const node *lookup = row_lookup(n->outputs[0]);
    if (!lookup || lookup->inputs[0]->type != QRT_F32 || dim_fixed(lookup->inputs[0]->shape[1]) < 2)
        return false;
    return replace_with_embedding(b, n->outputs[0], lookup, lookup->inputs[0], NULL);
}

/* Gather(DequantizeLinear(integers), ids), with one scale or symmetric ones by row. */
static bool fuse_dequantized_table(builder *b, node *n)
{
    value *table = n->inputs[0];
    if (!producer_of(table, OP_DEQUANTIZE) || table->rank != 2 || node_axis(n, 0) != 0 ||
        table->type != QRT_F32 || value_fixed_count(table) < 1)
        return false;
    bool by_row = true;
    const qrt_quant *quant = take_weight_annotation(b->graph, &table, &by_row);
    return quant && by_row && (quant->granularity == QRT_PER_TENSOR || !quant->zero_points) &&
           replace_with_embedding(b, n->outputs[0], n, table, quant);
}

/* Rewrites DequantizeLinear(Gather(integers, ids)), with one scale, to the form above. */
static bool dequantize_table_first(builder *b, node *n)
{
    const node *lookup = row_lookup(n->inputs[0]);
    const value *zero_point = node_input(n, 2);
    if (!lookup || type_bytes(n->inputs[0]->type) != 1 || !is_scalar(n->inputs[1], &(double){0}) ||
        (zero_point && !zero_point->data))
        return false;
    const node *table =
        build_like(b, n, (value *[]){lookup->inputs[0], n->inputs[1], node_input(n, 2)});
    b->name = lookup->name;
    return table && replace_value(b, n->outputs[0],
                                  BUILD(b, OP_GATHER, table->outputs[0], lookup->inputs[1]));
}

/* Cast(Gather(integers, ids)) * Gather(scales, ids) */
static bool fuse_quantized_lookup(builder *b, node *product, int slot)
{
    const node *cast = producer_of(product->inputs[slot], OP_CAST);
    const node *lookup = cast ? row_lookup(cast->inputs[0]) : NULL;
    const node *scaling = row_lookup(product->inputs[!slot]);
    if (!lookup || !scaling || lookup->inputs[1] != scaling->inputs[1])
        return false;
    const value *table = lookup->inputs[0];
    const value *scales = scaling->inputs[0];
    if ((table->type != QRT_I8 && table->type != QRT_U8) || scales->type != QRT_F32 ||
        scales->shape[0] != table->shape[0] || !dim_is(scales->shape[1], 1))
        return false;
    qrt_quant quant = {.size = sizeof quant,
                       .type = table->type,
                       .granularity = QRT_PER_CHANNEL,
                       .scales = constant_tensor(b->graph->arena, scales).data};
    return replace_with_embedding(b, product->outputs[0], lookup, lookup->inputs[0],
                                  arena_copy(b->graph->arena, &quant, sizeof quant));
}

static bool counts_from_zero(const value *v)
{
    if (!v->data || v->rank != 1 || v->type != QRT_I64)
        return false;
    for (int64_t i = 0; i < value_fixed_count(v); i++)
        if (element_integer(v->data, v->type, i) != i)
            return false;
    return value_fixed_count(v) > 0;
}

/* Rewrites one-hot rows times a table as a lookup that gives zeros for an id outside the table. */
static bool look_up_one_hot(builder *b, node *n)
{
    const node *choice = producer_of(n->inputs[0], OP_WHERE);
    const node *hot = choice ? producer_of(choice->inputs[0], OP_EQUAL) : NULL;
    value *table = n->inputs[1], *result = n->outputs[0];
    if (!hot || !table->data || table->rank != 2 || !is_number(choice->inputs[1], 1) ||
        !is_number(choice->inputs[2], 0))
        return false;
    value *ids = hot->inputs[0];
    if (ids->rank != result->rank || !dim_is(ids->shape[ids->rank - 1], 1) ||
        !counts_from_zero(hot->inputs[1]))
        return false;
    value *last = graph_scalar(b->graph, QRT_I64, (double)dim_fixed(table->shape[0]) - 1);
    value *held = BUILD(b, OP_CLIP, ids, graph_scalar(b->graph, QRT_I64, 0), last);
    value *rows = BUILD(b, OP_GATHER, table, build_reshape(b, held, ids->shape, ids->rank - 1));
    value *inside = build_cast(b, BUILD(b, OP_EQUAL, held, ids), table->type);
    return replace_value(b, result, BUILD(b, OP_MUL, rows, inside));
}

/* Whether repeating the ids from their start is the same as broadcasting them. */
static bool repeats_into(const value *ids, const value *sum)
{
    int axis = 0;
    while (axis < ids->rank && dim_is(ids->shape[axis], 1))
        axis++;
    for (; axis < ids->rank; axis++)
        if (ids->shape[axis] != sum->shape[sum->rank - 1 - ids->rank + axis])
            return false;
    return true;
}

/* Fuses the Add of an Embedding and one more lookup, which keeps the order of summation. */
static bool fuse_sum(builder *b, node *add, int slot)
{
    const node *parts[] = {sole_producer(add->inputs[slot], OP_EMBEDDING),
                           sole_producer(add->inputs[!slot], OP_EMBEDDING)};
    if (!parts[0] || !parts[1] || parts[1]->input_count != 2 ||
        parts[0]->input_count >= 2 * MAX_EMBEDDING_TABLES)
        return false;
    value *inputs[2 * MAX_EMBEDDING_TABLES];
    const qrt_quant *quant[2 * MAX_EMBEDDING_TABLES];
    int count = 0;
    const value *sum = add->outputs[0];
    for (size_t part = 0; part < COUNT_OF(parts); part++) {
        for (int i = 0; i < parts[part]->input_count; i++, count++) {
            inputs[count] = parts[part]->inputs[i];
            quant[count] = parts[part]->input_quant[i];
            if (i % 2 ? !repeats_into(inputs[count], sum)
                      : inputs[count]->shape[1] != sum->shape[sum->rank - 1])
                return false;
        }
    }
    b->name = parts[0]->name;
    const node *embedding = build_node(b, OP_EMBEDDING, NULL, inputs, count, quant, 1);
    return embedding && replace_value(b, add->outputs[0], embedding->outputs[0]);
}

bool fuse_embedding(builder *b, node *n)
{
    if (n->op == OP_MUL)
        return fuse_quantized_lookup(b, n, 0) || fuse_quantized_lookup(b, n, 1);
    if (n->op == OP_ADD)
        return fuse_sum(b, n, 0) || fuse_sum(b, n, 1);
    if (n->op == OP_MATMUL)
        return look_up_one_hot(b, n);
    if (n->op == OP_DEQUANTIZE)
        return dequantize_table_first(b, n);
    return n->op == OP_GATHER && (fuse_float_lookup(b, n) || fuse_dequantized_table(b, n));
}
