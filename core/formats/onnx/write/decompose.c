/* The decomposition's main loop, and the ONNX ops whose form has changed since opset 17. */
#include "core/formats/onnx/write/decompose.h"

#include "core/ops/broadcast.h"
#include "core/ops/nn/recurrent.h"
#include "core/ops/rule.h"
#include "core/passes/rewrite.h"

builder *builder_for(decomposer *d, const char *role)
{
    d->builder.name = arena_printf(d->builder.graph->arena, "%s/%s", d->node->name, role);
    return &d->builder;
}

value *cannot_write(decomposer *d, const char *what)
{
    builder *b = &d->builder;
    if (b->status == QRT_OK)
        b->status =
            FAIL(b->error, QRT_UNSUPPORTED, "%s \"%s\": %s cannot be written as ONNX opset %d",
                 op_row_of(d->node->op)->name, d->node->name, what, d->opset);
    return NULL;
}

void remove_attribute(node *n, const char *name)
{
    size_t kept = 0;
    for (size_t i = 0; i < n->attributes.count; i++)
        if (strcmp(n->attributes.items[i].name, name) != 0)
            n->attributes.items[kept++] = n->attributes.items[i];
    n->attributes.count = kept;
}

/* Only ReduceSum has its axes as an input in opset 17. */
static value *downgrade_reduction(decomposer *d, node *n)
{
    if (d->opset >= OPSET_AXES_INPUTS)
        return NULL;
    value *x = n->inputs[0];
    const value *axes = node_input(n, 1);
    int64_t count = axes ? value_fixed_count(axes) : 0;
    if (count == 0 && node_int(n, "noop_with_empty_axes", 0))
        return BUILD(builder_for(d, "noop"), n->op == OP_REDUCE_L2 ? OP_ABS : OP_IDENTITY, x);
    if (count != 0 && !axes->data)
        return cannot_write(d, "a reduction over axes that are not constant");
    graph *g = d->builder.graph;
    remove_attribute(n, "noop_with_empty_axes");
    if (count > 0) {
        int64_t *numbers = ARENA_NEW(g->arena, int64_t, count);
        for (int64_t i = 0; i < count; i++)
            numbers[i] = element_integer(axes->data, axes->type, i);
        node_set_attribute(g, n, ATTR_INTS("axes", numbers, (size_t)count));
    }
    if (axes)
        node_set_input(n, 1, NULL);
    return NULL;
}

static value *decompose_rms_norm(decomposer *d, const node *n)
{
    value *x = n->inputs[0];
    if (x->type != QRT_F32)
        return cannot_write(d, "a norm of a type other than float32");
    const int64_t first = node_int(n, "axis", -1);
    int64_t axes[QRT_MAX_RANK];
    int count = 0;
    for (int64_t axis = first < 0 ? first : first - x->rank; axis < 0; axis++)
        axes[count++] = axis;
    builder *b = builder_for(d, "deviation");
    graph *g = b->graph;
    value *squares = BUILD(b, OP_POW, x, graph_scalar(g, QRT_F32, 2));
    value *mean = BUILD(b, OP_REDUCE_MEAN, squares, graph_int64s(g, axes, count));
    value *epsilon = graph_scalar(g, QRT_F32, node_float(n, "epsilon", ONNX_EPSILON));
    value *deviation = BUILD(b, OP_SQRT, BUILD(b, OP_ADD, mean, epsilon));
    if (b->status == QRT_OK)
        downgrade_reduction(d, mean->producer);
    b->name = n->name;
    value *normalised = BUILD(b, OP_DIV, x, deviation);
    return BUILD(builder_for(d, "scale"), OP_MUL, normalised, n->inputs[1]);
}

value *reduce_last_axis(decomposer *d, op_id op, value *x)
{
    value *y = BUILD(&d->builder, op, x, graph_int64s(d->builder.graph, (int64_t[]){-1}, 1));
    if (d->builder.status == QRT_OK)
        downgrade_reduction(d, y->producer);
    return y;
}

/* Without sizes, a Split of opset 17 makes equal parts only. */
static void downgrade_split(decomposer *d, node *n)
{
    if (d->opset >= OPSET_AXES_INPUTS)
        return;
    remove_attribute(n, "num_outputs");
    if (node_input(n, 1))
        return;
    graph *g = d->builder.graph;
    int64_t axis = node_int(n, "axis", 0);
    int at = node_axis(n, 0);
    if (n->outputs[0]->shape[at] == n->outputs[n->output_count - 1]->shape[at])
        return;
    const dim **sizes = ARENA_NEW(g->arena, const dim *, n->output_count);
    for (int i = 0; i < n->output_count; i++)
        sizes[i] = n->outputs[i]->shape[at];
    value *parts = build_dims(builder_for(d, "sizes"), sizes, n->output_count);
    d->builder.name = n->name;
    const node *sized = build_node(&d->builder, OP_SPLIT, ATTRS(ATTR_INT("axis", axis)),
                                   VALUES(n->inputs[0], parts), NULL, n->output_count);
    for (int i = 0; sized && i < n->output_count; i++)
        graph_replace(g, n->outputs[i], sized->outputs[i]);
}

static value *downgrade_quantization(decomposer *d, node *n)
{
    bool quantizes = n->op == OP_QUANTIZE;
    value *x = n->inputs[QUANTIZE_X];
    value *scale = n->inputs[QUANTIZE_SCALE];
    qrt_type real = quantizes ? x->type : n->outputs[0]->type;
    qrt_type integer = quantizes ? n->outputs[0]->type : x->type;
    bool bytes_or_sums =
        integer == QRT_U8 || integer == QRT_I8 || (!quantizes && integer == QRT_I32);
    if (real != QRT_F32 || scale->type != QRT_F32 || !bytes_or_sums)
        return cannot_write(d, "quantization between these types");
    /* The shape rule has refused any `block_size` or `precision` but the default. */
    remove_attribute(n, "block_size");
    remove_attribute(n, "precision");
    remove_attribute(n, "output_dtype");
    remove_attribute(n, "saturate");
    if (!quantizes || integer == QRT_U8 || node_input(n, QUANTIZE_ZERO_POINT))
        return NULL;
    /* Without output_dtype, only a zero point can say that the output is signed. */
    builder *b = builder_for(d, "signed");
    value *zeros = BUILD(b, OP_EXPAND, graph_scalar(b->graph, integer, 0),
                         build_dims(b, scale->shape, scale->rank));
    return BUILD_WITH(b, OP_QUANTIZE, ATTRS(ATTR_INT("axis", node_int(n, "axis", 1))), x, scale,
                      zeros);
}

/* In opset 17 these attributes are absent, and opset_to_write has seen that they are defaults. */
static void downgrade_resize(const decomposer *d, node *n)
{
    remove_attribute(n, "values");
    if (d->opset >= OPSET_AXES_INPUTS)
        return;
    remove_attribute(n, "antialias");
    remove_attribute(n, "keep_aspect_ratio_policy");
}

/* The graph has a DFT's axis as an attribute, and later opsets have it as an input. */
static void upgrade_dft(decomposer *d, node *n)
{
    if (d->opset < OPSET_GRIDS)
        return;
    graph *g = d->builder.graph;
    value *axis = graph_scalar(g, QRT_I64, (double)node_int(n, "axis", 1));
    node *made = graph_add_node(g, n, n->op, n->name,
                                VALUES(n->inputs[DFT_X], node_input(n, DFT_LENGTH), axis), 1);
    remove_attribute(n, "axis");
    made->attributes = n->attributes;
    const dim_shape shape = shape_of(n->outputs[0]);
    set_output(made, 0, n->outputs[0]->type, &shape);
    graph_replace(g, n->outputs[0], made->outputs[0]);
}

/* Before opset 28, the remainder of floats has the dividend's sign, and not the divisor's. */
static value *downgrade_remainder(decomposer *d, const node *n)
{
    if (!type_is_float(n->outputs[0]->type) || node_int(n, "fmod", 0))
        return NULL;
    builder *b = builder_for(d, "floored");
    value *divisor = n->inputs[1];
    value *rest = BUILD_WITH(b, OP_MOD, ATTRS(ATTR_INT("fmod", 1)), n->inputs[0], divisor);
    value *aligned = BUILD(b, OP_MUL, rest, BUILD(b, OP_SIGN, divisor));
    value *differs = BUILD(b, OP_LESS, aligned, graph_scalar(b->graph, rest->type, 0));
    return BUILD(b, OP_WHERE, differs, BUILD(b, OP_ADD, rest, divisor), rest);
}

/* Other runtimes have far faster kernels for one slope than for PRelu. */
static void prefer_leaky_relu(graph *g, node *n)
{
    double slope = 0;
    if (n->outputs[0]->type != QRT_F32 || !is_scalar(n->inputs[1], &slope) ||
        n->inputs[1]->rank > n->inputs[0]->rank)
        return;
    node_set_input(n, 1, NULL);
    node_set_attribute(g, n, ATTR_TEXT(WRITTEN_AS, "LeakyRelu"));
    node_set_attribute(g, n, ATTR_FLOAT("alpha", (float)slope));
}

/* ONNX takes a computed shape only from another tensor. The RandomKey is left with no reader. */
static void decompose_random(decomposer *d, node *n)
{
    graph *g = d->builder.graph;
    const bool normal = node_int(n, "normal", 0) != 0;
    const attribute *seed =
        node_attribute(n->inputs[RANDOM_KEY]->producer, "seed", ATTRIBUTE_FLOAT);
    remove_attribute(n, "normal");
    if (seed)
        node_set_attribute(g, n, *seed);
    node_set_attribute(g, n,
                       ATTR_TEXT(WRITTEN_AS, normal ? "RandomNormalLike" : "RandomUniformLike"));
    node_set_input(n, 0,
                   BUILD(builder_for(d, "like"), OP_CONSTANT_OF_SHAPE, n->inputs[RANDOM_SHAPE]));
    node_set_input(n, 1, NULL);
}

/* A computed extent is often 0, which Reshape would take for "as in the input". */
static void spell_out_reshape(decomposer *d, node *n)
{
    const value *y = n->outputs[0];
    bool computed = false;
    for (int axis = 0; axis < y->rank; axis++)
        computed |= y->shape[axis]->computed;
    if (!computed || n->inputs[1]->data)
        return;
    node_set_input(n, 1, build_dims(builder_for(d, "shape"), y->shape, y->rank));
    node_set_attribute(d->builder.graph, n, ATTR_INT("allowzero", 1));
}

/* Returns the replacement for the node's output, or NULL if the node stays or was edited. */
static value *decompose_node(decomposer *d, node *n)
{
    switch (n->op) {
    case OP_LINEAR:
        return recurrence_after(n) ? NULL : decompose_linear(d);
    case OP_RECURRENCE:
        return decompose_recurrence(d);
    case OP_EMBEDDING:
        return decompose_embedding(d);
    case OP_ATTENTION:
        return decompose_attention(d);
    case OP_GATHER_ROWS:
    case OP_PACK:
    case OP_CACHED_ATTENTION:
    case OP_TOP_TOKENS:
        return cannot_write(d, "a graph that has been prepared for running");
    case OP_RMS_NORM:
        return decompose_rms_norm(d, n);
    case OP_GROUP_NORM:
        return decompose_group_norm(d);
    case OP_GELU:
        return decompose_activation(d, activation_name(n), n->inputs[0]);
    case OP_REDUCE_MEAN:
    case OP_REDUCE_MAX:
    case OP_REDUCE_MIN:
    case OP_REDUCE_PROD:
    case OP_REDUCE_L2:
        return downgrade_reduction(d, n);
    case OP_QUANTIZE:
    case OP_DEQUANTIZE:
        return downgrade_quantization(d, n);
    case OP_RESHAPE:
        spell_out_reshape(d, n);
        return NULL;
    case OP_SPLIT:
        downgrade_split(d, n);
        return NULL;
    case OP_PRELU:
        prefer_leaky_relu(d->builder.graph, n);
        return NULL;
    case OP_RANDOM:
        decompose_random(d, n);
        return NULL;
    case OP_MOD:
        return downgrade_remainder(d, n);
    case OP_DFT:
        upgrade_dft(d, n);
        return NULL;
    case OP_RESIZE:
        downgrade_resize(d, n);
        return NULL;
    default:
        return NULL;
    }
}

qrt_status decompose(graph *g, int opset, qrt_error *error)
{
    graph_sweep(g);
    TRY(decompose_windows(g, opset, error));
    decomposer d = {.builder = {.graph = g, .error = error}, .opset = opset};
    FOR_EACH_NODE (n, g) {
        d.node = n;
        d.builder.before = n;
        value *result = decompose_node(&d, n);
        TRY(d.builder.status);
        for (size_t i = 0; i < node_bodies(n).count; i++)
            TRY(decompose(node_bodies(n).items[i], opset, error));
        if (result)
            graph_replace(g, n->outputs[0], result);
    }
    broadcast_implicitly(g);
    graph_sweep(g);
    return decompose_dims(g, error);
}
