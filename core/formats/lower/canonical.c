/* Converts a source node of any opset to the graph's single form of its op, or lowers it. */
#include "core/formats/lower/source_node.h"

#include "core/ops/dynamic/computed_shapes.h"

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
    OPSET_SPLIT_NUM_OUTPUTS = 18,
    OPSET_GEMM_ANY_RANK = 29
};

const lowered_op *const lowered_families[] = {
    basic_ops,   math_ops,  indexing_ops,  einsum_ops,  norm_ops,     attention_ops, quantized_ops,
    spatial_ops, fused_ops, recurrent_ops, random_ops,  sampling_ops, signal_ops,    bit_ops,
    grid_ops,    patch_ops, series_ops,    feature_ops, loss_ops,     predictor_ops, NULL,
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

static void move_to_input(source_node *src, const struct moved_attribute *move)
{
    attribute given = source_take(src, move->name, move->kind);
    /* An empty list meant the default, except in a Slice, which has no default bounds. */
    if (!given.name || (given.count == 0 && move->op != OP_SLICE))
        return;
    if (!source_input(src, 0) || src->inputs.count > move->slot) {
        source_fail(src, QRT_INVALID, "cannot have %zu inputs in opset %lld", src->inputs.count,
                    (long long)src->opset);
        return;
    }
    while (src->inputs.count < move->slot)
        LIST_PUSH(src->scratch, src->inputs, NULL);
    builder *b = &src->builder;
    LIST_PUSH(src->scratch, src->inputs,
              given.kind == ATTRIBUTE_FLOAT
                  ? number_like(b, source_input(src, 0), *(const float *)given.data)
                  : graph_int64s(b->graph, given.data, (int)given.count));
}

/* Before opset 13, the softmaxes flatten all the axes from `axis` on and normalize over them. */
static value *flat_softmax(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    int64_t axis = source_int(src, "axis", 1);
    bool last = axis == -1 || axis == x->rank - 1;
    value *rows = last ? x : BUILD_WITH(b, OP_FLATTEN, ATTRS(ATTR_INT("axis", axis)), x);
    value *y = build_onnx(b, src->op, ATTRS(ATTR_INT("axis", -1)), VALUES(rows));
    return build_reshape(b, y, x->shape, x->rank);
}

enum { PAD_AXES = PAD_INPUTS };

static value *pad_some_axes(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, PAD_X), *axes = source_input(src, PAD_AXES);
    int64_t count = value_fixed_count(axes);
    if (count < 0 || value_fixed_count(source_input(src, PAD_AMOUNTS)) != 2 * count)
        return source_fail(src, QRT_INVALID, "needs two pads for each of its axes");
    const dim *amounts[2 * QRT_MAX_RANK];
    for (int i = 0; i < 2 * x->rank; i++)
        amounts[i] = dim_constant(b->graph->dims, 0);
    for (int64_t i = 0; i < 2 * count; i++) {
        const dim *axis = value_element(b->graph, axes, i % count);
        const dim *amount = value_element(b->graph, source_input(src, PAD_AMOUNTS), i);
        if (!axis || axis->kind != DIM_CONSTANT || !amount)
            return source_fail(src, QRT_UNSUPPORTED, "its output shape depends on tensor data");
        if (axis->value < -x->rank || axis->value >= x->rank)
            return source_fail(src, QRT_INVALID, "an axis is out of range for rank %d", x->rank);
        amounts[i / count * x->rank + (axis->value + x->rank) % x->rank] = amount;
    }
    return source_delegate(
        src, "Pad", VALUES(x, build_dims(b, amounts, 2 * x->rank), source_input(src, PAD_FILLING)));
}

/* Before opset 29, ONNX Runtime takes a vector as one row and returns a matrix. Exports rely on
 * that after a Squeeze of a batch of 1. */
static value *gemm_of_vector(source_node *src)
{
    builder *b = &src->builder;
    value *row =
        BUILD(b, OP_UNSQUEEZE, source_required(src, 0), graph_int64s(b->graph, &(int64_t){0}, 1));
    return source_delegate(src, "Gemm", VALUES(row, source_input(src, 1), source_input(src, 2)));
}

/* ONNX Runtime's LayerNormalization, which predates ONNX's, ignores unknown attributes. */
static void drop_unknown_norm_attributes(source_node *src)
{
    attribute known[] = {source_take(src, "axis", ATTRIBUTE_INT),
                         source_take(src, "epsilon", ATTRIBUTE_FLOAT),
                         source_take(src, "stash_type", ATTRIBUTE_INT)};
    src->attributes.count = 0;
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (known[i].name)
            LIST_PUSH(src->scratch, src->attributes, known[i]);
}

static void add_graph_op(source_node *src, op_id op)
{
    for (size_t i = 0; i < COUNT_OF(moved_attributes); i++)
        if (moved_attributes[i].op == op && src->opset < moved_attributes[i].since)
            move_to_input(src, &moved_attributes[i]);
    /* These two attributes matter only to 8-bit floats, which qrt refuses. */
    if (op == OP_CAST || op == OP_QUANTIZE) {
        source_ignore(src, "saturate");
        source_ignore(src, "round_mode");
    }
    if (op == OP_LAYER_NORM && src->opset < OPSET_LAYER_NORM)
        drop_unknown_norm_attributes(src);
    attribute equal_parts = ATTR_INT("num_outputs", (int64_t)src->output_count);
    if (op == OP_SPLIT && src->opset < OPSET_SPLIT_NUM_OUTPUTS && !source_input(src, 1))
        LIST_PUSH(src->scratch, src->attributes, equal_parts);
    const node *n = build_node(&src->builder, op, source_take_rest(src), src->inputs.items,
                               (int)src->inputs.count, NULL, (int)src->output_count);
    for (size_t i = 0; n && i < src->output_count; i++)
        src->outputs[i] = n->outputs[i];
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

static const lowered_op *lowering_of(const source_node *src)
{
    static const lowered_op softmax = {"", 1, 1, 1, flat_softmax, NULL};
    static const lowered_op pad = {"", 2, PAD_AXES + 1, 1, pad_some_axes, NULL};
    static const lowered_op gemm = {"", 2, 3, 1, gemm_of_vector, NULL};
    op_id op = op_find(src->op);
    const lowered_op *computed = src->builder.measures ? computed_axes_lowering(src, op) : NULL;
    if (computed)
        return computed;
    bool is_softmax = op == OP_SOFTMAX || op == OP_LOG_SOFTMAX || strcmp(src->op, "Hardmax") == 0;
    if (is_softmax && src->opset < OPSET_SOFTMAX_ONE_AXIS)
        return &softmax;
    if (op == OP_QUANTIZE || op == OP_DEQUANTIZE)
        return block_lowering(src);
    if (op == OP_PAD && source_input(src, PAD_AXES))
        return &pad;
    if (op == OP_GEMM && src->opset < OPSET_GEMM_ANY_RANK && source_input(src, 0) &&
        source_input(src, 0)->rank == 1)
        return &gemm;
    if (op == OP_RESIZE)
        return resize_lowering(src);
    const bool is_recurrent = op == OP_RNN || op == OP_GRU || op == OP_LSTM;
    return op == OP_COUNT || op == OP_STFT || op == OP_BIT_SHIFT || is_recurrent
               ? find_lowered(lowered_families, src->op)
               : NULL;
}

static void add_lowered_op(source_node *src, const lowered_op *row)
{
    if (src->inputs.count > (size_t)row->max_inputs || src->output_count > (size_t)row->max_outputs)
        source_fail(src, QRT_INVALID, "has too many inputs or outputs (%zu and %zu)",
                    src->inputs.count, src->output_count);
    for (int i = 0; i < row->min_inputs; i++)
        if (!source_input(src, (size_t)i))
            source_fail(src, QRT_INVALID, "input %d is missing", i);
    if (!source_ok(src))
        return;
    uint32_t first_new = src->builder.graph->value_ids;
    src->outputs[0] = row->lower(src);
    if (src->attributes.count > 0 && !src->row)
        source_fail(src, QRT_UNSUPPORTED, "the attribute \"%s\" is not supported",
                    src->attributes.items[0].name);
    for (size_t i = 0; i < src->output_count; i++)
        if (src->outputs[i] && src->outputs[i]->id < first_new)
            src->outputs[i] = BUILD(source_part(src, NULL), OP_IDENTITY, src->outputs[i]);
}

/* ---- Entries ---- */

bool is_known_op(const char *op)
{
    return op_find(op) != OP_COUNT || find_lowered(lowered_families, op);
}

/* Works on a copy, so that the source node can be tried again. */
static qrt_status try_source_node(const source_node *given)
{
    source_node src = *given;
    src.inputs.items = NULL;
    src.inputs.count = src.inputs.capacity = 0;
    src.attributes = (attribute_list){0};
    for (size_t i = 0; i < given->inputs.count; i++)
        LIST_PUSH(src.scratch, src.inputs, given->inputs.items[i]);
    for (size_t i = 0; i < given->attributes.count; i++)
        LIST_PUSH(src.scratch, src.attributes, given->attributes.items[i]);
    const lowered_op *row = src.row ? src.row : lowering_of(&src);
    if (src.output_count == 0)
        source_fail(&src, QRT_INVALID, "has no outputs");
    else if (row)
        add_lowered_op(&src, row);
    else if (is_known_op(src.op))
        add_graph_op(&src, op_find(src.op));
    else
        source_fail(&src, QRT_UNSUPPORTED, "unsupported op");
    return src.builder.status;
}

static bool add_or_undo(const source_node *src)
{
    graph *g = src->builder.graph;
    const node *last = g->last;
    if (try_source_node(src) == QRT_OK)
        return true;
    while (g->last != last)
        graph_remove_node(g, g->last);
    return false;
}

/* Tries again with shapes that depend on data. Most such shapes are inputs of the graph's own ops.
 * Failing that, the lowering itself needs the elements of an input, which are then measured. */
static bool add_with_computed_shapes(const source_node *given)
{
    source_node src = *given;
    src.builder.measures = true;
    if (add_or_undo(&src))
        return true;
    src.inputs.items =
        arena_copy(src.scratch, src.inputs.items, src.inputs.count * sizeof(value *));
    builder b = given->builder;
    for (size_t i = src.inputs.count > 1; i < src.inputs.count; i++)
        src.inputs.items[i] = build_measured(&b, src.inputs.items[i]);
    return b.status == QRT_OK && add_or_undo(&src);
}

/* Refolds the whole graph only as a last resort: doing so for every layer is quadratic. */
qrt_status add_source_node(const source_node *src)
{
    graph *g = src->builder.graph;
    if (add_or_undo(src))
        return QRT_OK;
    refold_inputs(src);
    if (add_or_undo(src) || (g->dims->has_computed && add_with_computed_shapes(src)))
        return QRT_OK;
    TRY(refold_shapes(g, src->builder.error));
    if (add_or_undo(src) || add_with_computed_shapes(src))
        return QRT_OK;
    /* Once more for the message, which would otherwise blame a computed shape. */
    source_node failing = *src;
    failing.builder.measures = true;
    return try_source_node(&failing);
}

value *build_onnx(builder *b, const char *op, const attribute *attributes, value *const *inputs,
                  int input_count)
{
    value *result = NULL;
    source_node src = {.builder = *b,
                       .scratch = b->graph->arena,
                       .opset = INT64_MAX,
                       .op = op,
                       .name = b->name,
                       .inputs = {(value **)inputs, (size_t)input_count, 0},
                       .attributes = {(attribute *)attributes, 0, 0},
                       .output_count = 1,
                       .outputs = &result};
    while (attributes && attributes[src.attributes.count].name)
        src.attributes.count++;
    if (b->status == QRT_OK)
        b->status = try_source_node(&src);
    return b->status == QRT_OK ? result : graph_scalar(b->graph, QRT_F32, 0);
}

value *source_delegate(source_node *src, const char *op, value *const *inputs, int input_count)
{
    return build_onnx(source_part(src, NULL), op, source_take_rest(src), inputs, input_count);
}
