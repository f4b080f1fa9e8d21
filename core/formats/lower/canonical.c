/* Brings a node of any opset to the one form that the graph has for its op. */
#include "core/formats/lower/source_node.h"

/* The opsets in which ops took their present form. */
enum {
    OPSET_SLICE_INPUTS = 10,
    OPSET_TOP_K_INPUT = 10,
    OPSET_CLIP_INPUTS = 11,
    OPSET_PAD_INPUTS = 11,
    OPSET_AXES_INPUT = 13,
    OPSET_SOFTMAX_ONE_AXIS = 13,
    OPSET_LAYER_NORM = 17,
    OPSET_REDUCE_AXES_INPUT = 18,
    OPSET_SPLIT_NUM_OUTPUTS = 18
};

const lowered_op *const lowered_families[] = {
    basic_ops,     math_ops,    indexing_ops, einsum_ops,    norm_ops, attention_ops,
    quantized_ops, spatial_ops, fused_ops,    recurrent_ops, NULL,
};

static const struct moved_attribute {
    op_id op;
    int since; /* the opset from which it is an input */
    const char *name;
    attribute_kind kind;
    size_t slot;
} moved_attributes[] = {
    {OP_SLICE, OPSET_SLICE_INPUTS, "starts", ATTRIBUTE_INTS, 1},
    {OP_SLICE, OPSET_SLICE_INPUTS, "ends", ATTRIBUTE_INTS, 2},
    {OP_SLICE, OPSET_SLICE_INPUTS, "axes", ATTRIBUTE_INTS, 3},
    {OP_TOP_K, OPSET_TOP_K_INPUT, "k", ATTRIBUTE_INT, 1},
    {OP_CLIP, OPSET_CLIP_INPUTS, "min", ATTRIBUTE_FLOAT, 1},
    {OP_CLIP, OPSET_CLIP_INPUTS, "max", ATTRIBUTE_FLOAT, 2},
    {OP_PAD, OPSET_PAD_INPUTS, "pads", ATTRIBUTE_INTS, 1},
    {OP_PAD, OPSET_PAD_INPUTS, "value", ATTRIBUTE_FLOAT, 2},
    {OP_SPLIT, OPSET_AXES_INPUT, "split", ATTRIBUTE_INTS, 1},
    {OP_SQUEEZE, OPSET_AXES_INPUT, "axes", ATTRIBUTE_INTS, 1},
    {OP_UNSQUEEZE, OPSET_AXES_INPUT, "axes", ATTRIBUTE_INTS, 1},
    {OP_REDUCE_SUM, OPSET_AXES_INPUT, "axes", ATTRIBUTE_INTS, 1},
    {OP_REDUCE_MEAN, OPSET_REDUCE_AXES_INPUT, "axes", ATTRIBUTE_INTS, 1},
    {OP_REDUCE_MAX, OPSET_REDUCE_AXES_INPUT, "axes", ATTRIBUTE_INTS, 1},
    {OP_REDUCE_MIN, OPSET_REDUCE_AXES_INPUT, "axes", ATTRIBUTE_INTS, 1},
    {OP_REDUCE_PROD, OPSET_REDUCE_AXES_INPUT, "axes", ATTRIBUTE_INTS, 1},
    {OP_REDUCE_L2, OPSET_REDUCE_AXES_INPUT, "axes", ATTRIBUTE_INTS, 1},
};

/* ---- Other forms of the graph's ops ---- */

static void move_to_input(source_node *d, const struct moved_attribute *move)
{
    attribute given = source_take(d, move->name, move->kind);
    /* An empty list meant the default, except in a Slice, which has no default bounds. */
    if (!given.name || (given.count == 0 && move->op != OP_SLICE))
        return;
    if (!source_input(d, 0) || d->inputs.count > move->slot) {
        source_fail(d, QRT_INVALID, "cannot have %zu inputs in opset %lld", d->inputs.count,
                    (long long)d->opset);
        return;
    }
    while (d->inputs.count < move->slot)
        LIST_PUSH(d->scratch, d->inputs, NULL);
    builder *b = &d->builder;
    LIST_PUSH(d->scratch, d->inputs,
              given.kind == ATTRIBUTE_FLOAT
                  ? number_like(b, source_input(d, 0), *(const float *)given.data)
                  : graph_int64s(b->graph, given.data, (int)given.count));
}

/* These once normalised over all the axes from `axis` on, as if they were one. */
static value *flat_softmax(source_node *d)
{
    builder *b = &d->builder;
    value *x = source_input(d, 0);
    int64_t axis = source_int(d, "axis", 1);
    bool last = axis == -1 || axis == x->rank - 1;
    value *rows = last ? x : BUILD_WITH(b, OP_FLATTEN, ATTRS(ATTR_INT("axis", axis)), x);
    value *y = build_onnx(b, d->op, ATTRS(ATTR_INT("axis", -1)), VALUES(rows));
    return build_reshape(b, y, x->shape, x->rank);
}

enum { PAD_X, PAD_AMOUNTS, PAD_FILLING, PAD_AXES };

static value *pad_some_axes(source_node *d)
{
    builder *b = &d->builder;
    value *x = source_input(d, PAD_X), *axes = source_input(d, PAD_AXES);
    int64_t count = value_fixed_count(axes);
    if (count < 0 || value_fixed_count(source_input(d, PAD_AMOUNTS)) != 2 * count)
        return source_fail(d, QRT_INVALID, "needs two pads for each of its axes");
    const dim *amounts[2 * QRT_MAX_RANK];
    for (int i = 0; i < 2 * x->rank; i++)
        amounts[i] = dim_constant(b->graph->dims, 0);
    for (int64_t i = 0; i < 2 * count; i++) {
        const dim *axis = value_element(b->graph, axes, i % count);
        const dim *amount = value_element(b->graph, source_input(d, PAD_AMOUNTS), i);
        if (!axis || axis->kind != DIM_CONSTANT || !amount)
            return source_fail(d, QRT_UNSUPPORTED, "its shape depends on tensor data");
        if (axis->value < -x->rank || axis->value >= x->rank)
            return source_fail(d, QRT_INVALID, "an axis is out of range for rank %d", x->rank);
        amounts[i / count * x->rank + (axis->value + x->rank) % x->rank] = amount;
    }
    return source_delegate(
        d, "Pad", VALUES(x, build_dims(b, amounts, 2 * x->rank), source_input(d, PAD_FILLING)));
}

/* ONNX Runtime's own op of this name, which came before ONNX's, lets any attribute pass. */
static void drop_unknown_norm_attributes(source_node *d)
{
    attribute known[] = {source_take(d, "axis", ATTRIBUTE_INT),
                         source_take(d, "epsilon", ATTRIBUTE_FLOAT),
                         source_take(d, "stash_type", ATTRIBUTE_INT)};
    d->attributes.count = 0;
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (known[i].name)
            LIST_PUSH(d->scratch, d->attributes, known[i]);
}

static void add_graph_op(source_node *d, op_id op)
{
    for (size_t i = 0; i < COUNT_OF(moved_attributes); i++)
        if (moved_attributes[i].op == op && d->opset < moved_attributes[i].since)
            move_to_input(d, &moved_attributes[i]);
    /* These two matter only to 8-bit floats, which no value has. */
    if (op == OP_CAST || op == OP_QUANTIZE) {
        source_ignore(d, "saturate");
        source_ignore(d, "round_mode");
    }
    if (op == OP_LAYER_NORM && d->opset < OPSET_LAYER_NORM)
        drop_unknown_norm_attributes(d);
    attribute equal_parts = ATTR_INT("num_outputs", (int64_t)d->output_count);
    if (op == OP_SPLIT && d->opset < OPSET_SPLIT_NUM_OUTPUTS && !source_input(d, 1))
        LIST_PUSH(d->scratch, d->attributes, equal_parts);
    LIST_PUSH(d->scratch, d->attributes, (attribute){0});
    const node *n = build_node(&d->builder, op, d->attributes.items, d->inputs.items,
                               (int)d->inputs.count, NULL, (int)d->output_count);
    for (size_t i = 0; n && i < d->output_count; i++)
        d->outputs[i] = n->outputs[i];
}

/* ---- Ops that the graph does not have ---- */

const lowered_op *find_lowered(const lowered_op *const *families, const char *op)
{
    for (const lowered_op *const *family = families; *family; family++)
        for (const lowered_op *row = *family; row->name; row++)
            if (strcmp(row->name, op) == 0)
                return row;
    return NULL;
}

static const lowered_op *lowering_of(const source_node *d)
{
    static const lowered_op softmax = {"", 1, 1, 1, flat_softmax, NULL};
    static const lowered_op pad = {"", 2, PAD_AXES + 1, 1, pad_some_axes, NULL};
    op_id op = op_find(d->op);
    bool is_softmax = op == OP_SOFTMAX || op == OP_LOG_SOFTMAX || strcmp(d->op, "Hardmax") == 0;
    if (is_softmax && d->opset < OPSET_SOFTMAX_ONE_AXIS)
        return &softmax;
    if (op == OP_PAD && source_input(d, PAD_AXES))
        return &pad;
    if (op == OP_RESIZE)
        return resize_lowering(d);
    const bool is_recurrent = op == OP_RNN || op == OP_GRU || op == OP_LSTM;
    return op == OP_COUNT || is_recurrent ? find_lowered(lowered_families, d->op) : NULL;
}

static void add_lowered_op(source_node *d, const lowered_op *row)
{
    if (d->inputs.count > (size_t)row->max_inputs || d->output_count > (size_t)row->max_outputs)
        source_fail(d, QRT_INVALID, "cannot have %zu inputs and %zu outputs", d->inputs.count,
                    d->output_count);
    for (int i = 0; i < row->min_inputs; i++)
        if (!source_input(d, (size_t)i))
            source_fail(d, QRT_INVALID, "input %d is missing", i);
    if (!source_ok(d))
        return;
    uint32_t first_new = d->builder.graph->value_ids;
    d->outputs[0] = row->lower(d);
    if (d->attributes.count > 0 && !d->row)
        source_fail(d, QRT_UNSUPPORTED, "the attribute \"%s\" is not supported",
                    d->attributes.items[0].name);
    for (size_t i = 0; i < d->output_count; i++)
        if (d->outputs[i] && d->outputs[i]->id < first_new)
            d->outputs[i] = BUILD(source_part(d, NULL), OP_IDENTITY, d->outputs[i]);
}

/* ---- Entries ---- */

bool is_known_op(const char *op)
{
    return op_find(op) != OP_COUNT || find_lowered(lowered_families, op);
}

/* Works on a copy, so that the draft can be tried again. */
static qrt_status try_source_node(const source_node *given)
{
    source_node d = *given;
    d.inputs.items = NULL;
    d.inputs.count = d.inputs.capacity = 0;
    d.attributes = (attribute_list){0};
    for (size_t i = 0; i < given->inputs.count; i++)
        LIST_PUSH(d.scratch, d.inputs, given->inputs.items[i]);
    for (size_t i = 0; i < given->attributes.count; i++)
        LIST_PUSH(d.scratch, d.attributes, given->attributes.items[i]);
    const lowered_op *row = d.row ? d.row : lowering_of(&d);
    if (d.output_count == 0)
        source_fail(&d, QRT_INVALID, "has no outputs");
    else if (row)
        add_lowered_op(&d, row);
    else if (is_known_op(d.op))
        add_graph_op(&d, op_find(d.op));
    else
        source_fail(&d, QRT_UNSUPPORTED, "unsupported op");
    return d.builder.status;
}

static bool add_or_undo(const source_node *d)
{
    graph *g = d->builder.graph;
    const node *last = g->last;
    if (try_source_node(d) == QRT_OK)
        return true;
    while (g->last != last)
        graph_remove_node(g, g->last);
    return false;
}

/* Settling the whole graph for each layer of a model would take quadratic time. */
qrt_status add_source_node(const source_node *d)
{
    if (add_or_undo(d))
        return QRT_OK;
    refold_inputs(d);
    if (add_or_undo(d))
        return QRT_OK;
    TRY(refold_shapes(d->builder.graph, d->builder.error));
    return try_source_node(d);
}

value *build_onnx(builder *b, const char *op, const attribute *attributes, value *const *inputs,
                  int input_count)
{
    value *result = NULL;
    source_node d = {.builder = *b,
                     .scratch = b->graph->arena,
                     .opset = INT64_MAX,
                     .op = op,
                     .name = b->name,
                     .inputs = {(value **)inputs, (size_t)input_count, 0},
                     .attributes = {(attribute *)attributes, 0, 0},
                     .output_count = 1,
                     .outputs = &result};
    while (attributes && attributes[d.attributes.count].name)
        d.attributes.count++;
    if (b->status == QRT_OK)
        b->status = try_source_node(&d);
    return b->status == QRT_OK ? result : graph_scalar(b->graph, QRT_F32, 0);
}

value *source_delegate(source_node *d, const char *op, value *const *inputs, int input_count)
{
    LIST_PUSH(d->scratch, d->attributes, (attribute){0});
    d->attributes.count = 0;
    return build_onnx(source_part(d, NULL), op, d->attributes.items, inputs, input_count);
}
