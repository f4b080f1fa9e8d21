/* Brings a node of any opset to the one form that the graph has for its op. */
#include "core/formats/onnx/reader.h"

/* The opsets in which ops took their present form. */
enum {
    OPSET_SLICE_INPUTS = 10,
    OPSET_BOOL_DROPOUT_MASK = 10,
    OPSET_CLIP_INPUTS = 11,
    OPSET_AXES_INPUT = 13,
    OPSET_SOFTMAX_ONE_AXIS = 13,
    OPSET_REDUCE_AXES_INPUT = 18,
    OPSET_SPLIT_NUM_OUTPUTS = 18
};

/* A node on its way into the graph. */
typedef struct draft {
    reader *reader;
    builder builder;
    const onnx_node *source;
    LIST(value *) inputs;
    attribute_list attributes;
    value **outputs;
} draft;

static const struct moved_attribute {
    op_id op;
    int since; /* the opset from which it is an input */
    const char *name;
    size_t slot;
} moved_attributes[] = {
    {OP_SLICE, OPSET_SLICE_INPUTS, "starts", 1},
    {OP_SLICE, OPSET_SLICE_INPUTS, "ends", 2},
    {OP_SLICE, OPSET_SLICE_INPUTS, "axes", 3},
    {OP_CLIP, OPSET_CLIP_INPUTS, "min", 1},
    {OP_CLIP, OPSET_CLIP_INPUTS, "max", 2},
    {OP_SPLIT, OPSET_AXES_INPUT, "split", 1},
    {OP_SQUEEZE, OPSET_AXES_INPUT, "axes", 1},
    {OP_UNSQUEEZE, OPSET_AXES_INPUT, "axes", 1},
    {OP_REDUCE_SUM, OPSET_AXES_INPUT, "axes", 1},
    {OP_REDUCE_MEAN, OPSET_REDUCE_AXES_INPUT, "axes", 1},
    {OP_REDUCE_MAX, OPSET_REDUCE_AXES_INPUT, "axes", 1},
    {OP_REDUCE_MIN, OPSET_REDUCE_AXES_INPUT, "axes", 1},
    {OP_REDUCE_PROD, OPSET_REDUCE_AXES_INPUT, "axes", 1},
    {OP_REDUCE_L2, OPSET_REDUCE_AXES_INPUT, "axes", 1},
};

static value *draft_input(const draft *d, size_t slot)
{
    return slot < d->inputs.count ? d->inputs.items[slot] : NULL;
}

/* Removes an attribute from the draft and returns it, with no name if it was absent. */
static attribute take_attribute(draft *d, const char *name)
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

/* These two matter only to 8-bit floats, which no value has. */
static void drop_float8_attributes(draft *d)
{
    take_attribute(d, "saturate");
    take_attribute(d, "round_mode");
}

static qrt_status require_counts(const draft *d, size_t min_inputs, size_t max_inputs,
                                 size_t max_outputs)
{
    qrt_error *error = d->reader->error;
    size_t outputs = d->source->outputs.count;
    if (d->inputs.count < min_inputs || d->inputs.count > max_inputs || outputs > max_outputs)
        return FAIL(error, QRT_INVALID, "cannot have %zu inputs and %zu outputs", d->inputs.count,
                    outputs);
    for (size_t i = 0; i < min_inputs; i++)
        if (!draft_input(d, i))
            return FAIL(error, QRT_INVALID, "input %zu is missing", i);
    return QRT_OK;
}

/* NULL for text. Whatever is large lasts as long as the model. */
static value *attribute_constant(draft *d, const attribute *from, const char *name)
{
    if (from->kind == ATTRIBUTE_TEXT)
        return NULL;
    if (from->kind == ATTRIBUTE_TENSOR)
        return graph_constant(d->builder.graph, name, from->data);
    bool integers = from->kind == ATTRIBUTE_INT || from->kind == ATTRIBUTE_INTS;
    tensor content = {.type = integers ? QRT_I64 : QRT_F32,
                      .rank = from->kind == ATTRIBUTE_INTS || from->kind == ATTRIBUTE_FLOATS,
                      .shape = {(int64_t)from->count}};
    content.data = arena_alloc(d->reader->arena, from->count, type_bytes(content.type));
    if (from->count > 0)
        memcpy(content.data, from->data, tensor_bytes(&content));
    return graph_constant(d->builder.graph, name, &content);
}

/* ---- Ops that the graph does not have ---- */

static qrt_status add_constant(draft *d)
{
    TRY(require_counts(d, 0, 0, 1));
    const attribute *content = d->attributes.items;
    if (d->attributes.count != 1 || strncmp(content->name, "value", strlen("value")) != 0)
        return FAIL(d->reader->error, QRT_INVALID, "needs exactly one value attribute");
    d->outputs[0] = attribute_constant(d, content, d->source->outputs.items[0]);
    if (!d->outputs[0])
        return FAIL(d->reader->error, QRT_UNSUPPORTED, "element type string is not supported");
    return QRT_OK;
}

static qrt_status add_dropout(draft *d)
{
    enum { DATA, RATIO, TRAINING_MODE, INPUTS };
    TRY(require_counts(d, 1, INPUTS, 2));
    builder *b = &d->builder;
    value *x = draft_input(d, DATA);
    const value *training = draft_input(d, TRAINING_MODE);
    if (training) {
        bool single = dim_is(value_count(b->graph, training), 1);
        const dim *mode = single ? value_element(b->graph, training, 0) : NULL;
        if (!mode || !dim_is(mode, 0))
            return FAIL(b->error, QRT_UNSUPPORTED,
                        "may be in training mode; export the model in evaluation mode");
    }
    d->outputs[0] = BUILD(b, OP_IDENTITY, x);
    if (d->source->outputs.count > 1) {
        qrt_type type = d->reader->opset >= OPSET_BOOL_DROPOUT_MASK ? QRT_BOOL : x->type;
        value *kept = graph_scalar(b->graph, type, 1);
        d->outputs[1] = BUILD(b, OP_EXPAND, kept, BUILD(b, OP_SHAPE, x));
    }
    return QRT_OK;
}

static qrt_status add_sum(draft *d)
{
    TRY(require_counts(d, d->inputs.count > 0 ? d->inputs.count : 1, SIZE_MAX, 1));
    value *sum = draft_input(d, 0);
    for (size_t i = 1; i < d->inputs.count; i++)
        sum = BUILD(&d->builder, OP_ADD, sum, draft_input(d, i));
    d->outputs[0] = d->inputs.count > 1 ? sum : BUILD(&d->builder, OP_IDENTITY, sum);
    return QRT_OK;
}

static qrt_status add_cast_like(draft *d)
{
    TRY(require_counts(d, 2, 2, 1));
    d->outputs[0] = BUILD_WITH(&d->builder, OP_CAST, ATTRS(ATTR_INT("to", draft_input(d, 1)->type)),
                               draft_input(d, 0));
    return QRT_OK;
}

/* TensorFlow's exports use this for the means of a layer norm. */
static qrt_status add_global_average(draft *d)
{
    enum { FIRST_SPATIAL_AXIS = 2 };
    TRY(require_counts(d, 1, 1, 1));
    builder *b = &d->builder;
    value *x = draft_input(d, 0);
    if (x->rank <= FIRST_SPATIAL_AXIS)
        return FAIL(b->error, QRT_INVALID, "needs a rank of at least 3, not %d", x->rank);
    int64_t axes[QRT_MAX_RANK];
    int count = x->rank - FIRST_SPATIAL_AXIS;
    for (int i = 0; i < count; i++)
        axes[i] = FIRST_SPATIAL_AXIS + i;
    d->outputs[0] = BUILD(b, OP_REDUCE_MEAN, x, graph_int64s(b->graph, axes, count));
    return QRT_OK;
}

static const struct rewritten_op {
    const char *name;
    qrt_status (*add)(draft *d);
} rewritten_ops[] = {
    {"Constant", add_constant},
    {"Dropout", add_dropout},
    {"Sum", add_sum},
    {"CastLike", add_cast_like},
    {"GlobalAveragePool", add_global_average},
};

static const struct rewritten_op *find_rewritten(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(rewritten_ops); i++)
        if (strcmp(rewritten_ops[i].name, name) == 0)
            return &rewritten_ops[i];
    return NULL;
}

/* ---- Older forms of the graph's ops ---- */

/* These once normalised over all the axes from `axis` on, as if they were one. */
static qrt_status add_flat_softmax(draft *d, op_id op)
{
    TRY(require_counts(d, 1, 1, 1));
    builder *b = &d->builder;
    value *x = draft_input(d, 0);
    attribute given = take_attribute(d, "axis");
    int64_t axis = given.name ? *(const int64_t *)given.data : 1;
    bool last = axis == -1 || axis == x->rank - 1;
    value *rows = last ? x : BUILD_WITH(b, OP_FLATTEN, ATTRS(ATTR_INT("axis", axis)), x);
    value *y = BUILD_WITH(b, op, ATTRS(ATTR_INT("axis", -1)), rows);
    d->outputs[0] =
        last ? y
             : BUILD_WITH(b, OP_RESHAPE, ATTRS(ATTR_INT("allowzero", 1)), y, BUILD(b, OP_SHAPE, x));
    return QRT_OK;
}

static qrt_status move_to_input(draft *d, const struct moved_attribute *move)
{
    attribute given = take_attribute(d, move->name);
    /* An empty list meant the default, except in a Slice, which has no default bounds. */
    if (!given.name || (given.count == 0 && move->op != OP_SLICE))
        return QRT_OK;
    TRY(require_counts(d, 1, move->slot, SIZE_MAX));
    while (d->inputs.count < move->slot)
        LIST_PUSH(d->reader->scratch, d->inputs, NULL);
    value *constant =
        given.kind == ATTRIBUTE_FLOAT
            ? graph_scalar(d->builder.graph, draft_input(d, 0)->type, *(const float *)given.data)
            : attribute_constant(d, &given, move->name);
    LIST_PUSH(d->reader->scratch, d->inputs, constant);
    return QRT_OK;
}

static void append_node(draft *d, op_id op, int output_count)
{
    builder *b = &d->builder;
    node *n = graph_add_node(b->graph, NULL, op, b->name, d->inputs.items, (int)d->inputs.count,
                             output_count);
    for (size_t i = 0; i < d->attributes.count; i++)
        node_set_attribute(b->graph, n, d->attributes.items[i]);
    for (int i = 0; i < output_count; i++)
        d->outputs[i] = n->outputs[i];
    /* A rule may fail only because earlier shapes have stale symbols, which inferring again cures.
     */
    if (node_infer(b->graph, n, b->error) != QRT_OK)
        b->status = graph_infer(b->graph, b->error);
}

static qrt_status add_graph_op(draft *d, op_id op)
{
    int64_t opset = d->reader->opset;
    if ((op == OP_SOFTMAX || op == OP_LOG_SOFTMAX) && opset < OPSET_SOFTMAX_ONE_AXIS)
        return add_flat_softmax(d, op);
    for (size_t i = 0; i < COUNT_OF(moved_attributes); i++)
        if (moved_attributes[i].op == op && opset < moved_attributes[i].since)
            TRY(move_to_input(d, &moved_attributes[i]));
    if (op == OP_CAST || op == OP_QUANTIZE)
        drop_float8_attributes(d);

    int output_count = (int)d->source->outputs.count;
    attribute equal_parts = ATTR_INT("num_outputs", output_count);
    if (op == OP_SPLIT && opset < OPSET_SPLIT_NUM_OUTPUTS && !draft_input(d, 1))
        LIST_PUSH(d->reader->scratch, d->attributes, equal_parts);
    append_node(d, op, output_count);
    return QRT_OK;
}

bool is_default_domain(const char *domain)
{
    return !*domain || strcmp(domain, "ai.onnx") == 0;
}

bool is_supported(const onnx_node *source)
{
    return is_default_domain(source->domain) &&
           (find_rewritten(source->op_type) || op_find(source->op_type) != OP_COUNT);
}

static qrt_status add_draft(draft *d)
{
    if (d->source->outputs.count == 0)
        return FAIL(d->reader->error, QRT_INVALID, "has no outputs");
    TRY(read_attributes(d->reader, d->source, &d->attributes));
    const struct rewritten_op *rewritten = find_rewritten(d->source->op_type);
    return rewritten ? rewritten->add(d) : add_graph_op(d, op_find(d->source->op_type));
}

qrt_status add_canonical(reader *r, const onnx_node *source, value *const *inputs, value **outputs)
{
    draft d = {.reader = r,
               .builder = {.graph = r->model->graph, .name = source->name, .error = r->error},
               .source = source,
               .outputs = outputs};
    for (size_t i = 0; i < source->inputs.count; i++)
        LIST_PUSH(r->scratch, d.inputs, inputs[i]);
    qrt_status status = add_draft(&d);
    if (status != QRT_OK)
        return FAIL_AT(r->error, status, "%s \"%s\"", source->op_type, source->name);
    r->path_in_message = d.builder.status != QRT_OK;
    return d.builder.status;
}
