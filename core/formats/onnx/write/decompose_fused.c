/* Decomposes Linear, Embedding and Attention, with their annotations, into ONNX ops. */
#include "core/formats/onnx/write/decompose.h"

#include "core/ops/math/quantize.h"
#include "core/ops/nn/heads.h"

#include <math.h>

#define GELU_CUBIC 0.044715

/* The key for what was built from `source` under `quant`, so that later nodes can reuse it. */
typedef struct shared_key {
    const value *source;
    const qrt_quant *quant;
} shared_key;

static void *recall(const decomposer *d, shared_key key)
{
    return map_get(&d->shared, &key, sizeof key);
}

static void *remember(decomposer *d, shared_key key, void *made)
{
    arena *a = d->builder.graph->arena;
    map_put(a, &d->shared, arena_copy(a, &key, sizeof key), sizeof key, made);
    return made;
}

/* ---- Activations ---- */

static value *gelu_gate(builder *b, value *x, bool approximate)
{
    graph *g = b->graph;
    if (!approximate)
        return BUILD(b, OP_ERF, BUILD(b, OP_DIV, x, graph_scalar(g, x->type, M_SQRT2)));
    value *cube = BUILD(b, OP_POW, x, graph_scalar(g, x->type, 3));
    value *sum = BUILD(b, OP_ADD, x, BUILD(b, OP_MUL, cube, graph_scalar(g, x->type, GELU_CUBIC)));
    return BUILD(b, OP_TANH, BUILD(b, OP_MUL, sum, graph_scalar(g, x->type, sqrt(M_2_PI))));
}

value *decompose_activation(decomposer *d, const char *name, value *x)
{
    builder *b = builder_for(d, name);
    if (strcmp(name, "none") == 0)
        return x;
    if (strcmp(name, "relu") == 0)
        return BUILD(b, OP_RELU, x);
    if (strcmp(name, "tanh") == 0)
        return BUILD(b, OP_TANH, x);
    if (strcmp(name, "silu") == 0)
        return BUILD(b, OP_MUL, x, BUILD(b, OP_SIGMOID, x));
    bool approximate = strcmp(name, "gelu_tanh") == 0;
    if (!approximate && strcmp(name, "gelu") != 0) {
        cannot_write(d, "its activation");
        return x;
    }
    value *gate = gelu_gate(b, x, approximate);
    gate = BUILD(b, OP_ADD, gate, graph_scalar(b->graph, x->type, 1));
    value *doubled = BUILD(b, OP_MUL, x, gate);
    return BUILD(b, OP_MUL, doubled, graph_scalar(b->graph, x->type, 0.5));
}

/* ---- Annotations as constants ---- */

typedef struct quant_constants {
    value *scales, *zero_points;
} quant_constants;

static value *named_constant(decomposer *d, const char *role, tensor content)
{
    return graph_constant(d->builder.graph, builder_for(d, role)->name, &content);
}

/* Scalars for a per-tensor annotation, else vectors as long as the annotated axis of `v`. */
static quant_constants make_constants(decomposer *d, const value *v, const qrt_quant *quant)
{
    tensor scales = {.type = QRT_F32, .data = (void *)quant->scales};
    if (quant->granularity == QRT_PER_CHANNEL) {
        scales.rank = 1;
        scales.shape[0] = dim_fixed(v->shape[quant->axis]);
    }
    int64_t count = tensor_count(&scales);
    tensor zeros = scales;
    zeros.type = quant->type;
    zeros.data = arena_alloc(d->builder.graph->arena, count, type_bytes(quant->type));
    for (int64_t i = 0; quant->zero_points && i < count; i++)
        element_set_integer(zeros.data, zeros.type, i, quant->zero_points[i]);
    quant_constants made;
    made.scales = named_constant(d, v->data ? "weight_scale" : "input_scale", scales);
    made.zero_points = named_constant(d, v->data ? "weight_zero_point" : "input_zero_point", zeros);
    return made;
}

/* ---- Linear ---- */

/* On a matrix of varying height, OpenVINO folds a Mul into the QuantizeLinear after it, and gets
 * negative factors wrong. An Expand to the same shape keeps the two apart and changes nothing. */
static value *shield_negative_factors(builder *b, value *scaled, const tensor *factors)
{
    if (scaled->rank != 2)
        return scaled;
    for (int64_t i = 0; i < tensor_count(factors); i++)
        if (element_real(factors->data, factors->type, i) < 0)
            return BUILD(b, OP_EXPAND, scaled, BUILD(b, OP_SHAPE, scaled));
    return scaled;
}

static value *pre_scaled(decomposer *d, value *x, const qrt_quant *quant)
{
    if (!quant->pre_scale)
        return x;
    const int axis = d->node->op == OP_CONV ? 1 : x->rank - 1; /* Conv is now channels-first */
    tensor factors = {
        QRT_F32, x->rank - axis, {dim_fixed(x->shape[axis]), 1, 1, 1}, (void *)quant->pre_scale};
    value *pre_scale = named_constant(d, "pre_scale", factors);
    x = BUILD(builder_for(d, "smooth"), OP_MUL, x, pre_scale);
    return quant->scales ? shield_negative_factors(builder_for(d, "shield"), x, &factors) : x;
}

/* ONNX Runtime runs a MatMul in INT8 only if its DequantizeLinear nodes are not shared. */
value *decompose_input(decomposer *d, value *x, const qrt_quant *quant)
{
    if (!quant)
        return x;
    if (quant->granularity != QRT_PER_TENSOR)
        return cannot_write(d, "an input with more than one scale");
    quant_constants with = make_constants(d, x, quant);
    shared_key key = {x, quant};
    value *quantized = recall(d, key);
    if (!quantized) {
        x = pre_scaled(d, x, quant);
        quantized =
            BUILD(builder_for(d, "quantize"), OP_QUANTIZE, x, with.scales, with.zero_points);
        remember(d, key, quantized);
    }
    return BUILD(builder_for(d, "dequantize"), OP_DEQUANTIZE, quantized, with.scales,
                 with.zero_points);
}

/* The writer stores the Transpose of a constant as a constant. */
value *decompose_weight(decomposer *d, value *stored, const qrt_quant *quant, bool transposed)
{
    value *weight = stored;
    if (transposed)
        weight = build_transpose(builder_for(d, "weight"), stored, (int64_t[]){1, 0});
    if (!quant)
        return weight;
    if (quant->granularity == QRT_PER_ROW)
        return cannot_write(d, "a weight with scales computed at run time");
    quant_constants with = make_constants(d, stored, quant);
    const attribute *axis = ATTRS(ATTR_INT("axis", transposed ? 1 - quant->axis : quant->axis));
    return BUILD_WITH(builder_for(d, "dequantize_weight"), OP_DEQUANTIZE,
                      quant->granularity == QRT_PER_CHANNEL ? axis : NULL, weight, with.scales,
                      with.zero_points);
}

static value *row_scales(decomposer *d, value *x, const qrt_quant *quant)
{
    builder *b = builder_for(d, "row_scale");
    graph *g = b->graph;
    value *high = reduce_last_axis(d, OP_REDUCE_MAX, x);
    high = BUILD(b, OP_MAX, high, graph_scalar(g, QRT_F32, SMALLEST_ROW_RANGE));
    high = BUILD(b, OP_DIV, high, graph_scalar(g, QRT_F32, row_steps_above(quant)));
    value *low = reduce_last_axis(d, OP_REDUCE_MIN, x);
    low = BUILD(b, OP_DIV, low, graph_scalar(g, QRT_F32, -row_steps_below(quant)));
    return BUILD(b, OP_MAX, high, low);
}

typedef struct quantized_input {
    value *integers, *scales, *zero_point;
} quantized_input;

/* Other runtimes accept no per-row scale in QuantizeLinear, so a Div applies the scales first. */
static quantized_input quantize_rows(decomposer *d, value *x, const qrt_quant *quant)
{
    graph *g = d->builder.graph;
    x = pre_scaled(d, x, quant);
    quantized_input rows = {.scales = row_scales(d, x, quant)};
    rows.zero_point = graph_scalar(g, quant->type, quant_zero_point(quant, 0));
    builder *b = builder_for(d, "quantize");
    rows.integers = BUILD(b, OP_QUANTIZE, BUILD(b, OP_DIV, x, rows.scales),
                          graph_scalar(g, QRT_F32, 1), rows.zero_point);
    return rows;
}

static quantized_input quantize_whole(decomposer *d, value *x)
{
    const node *n =
        build_node(builder_for(d, "quantize"), OP_DYNAMIC_QUANTIZE, NULL, &x, 1, NULL, 3);
    return n ? (quantized_input){n->outputs[0], n->outputs[1], n->outputs[2]}
             : (quantized_input){0};
}

value *decompose_rounded_input(decomposer *d, value *x, const qrt_quant *quant)
{
    if (!quant || quant->scales)
        return decompose_input(d, x, quant);
    const bool by_row = quant->granularity == QRT_PER_ROW;
    const quantized_input q = by_row ? quantize_rows(d, x, quant) : quantize_whole(d, x);
    builder *b = builder_for(d, "dequantize");
    value *scale = by_row ? graph_scalar(b->graph, QRT_F32, 1) : q.scales;
    x = BUILD(b, OP_DEQUANTIZE, q.integers, scale, q.zero_point);
    return by_row ? BUILD(b, OP_MUL, x, q.scales) : x;
}

/* With a scale for each row, fuse_row_scales reads this back. With one for the whole input, it is
 * the pattern that ONNX Runtime's quantize_dynamic writes. */
static value *product_with_dynamic_scales(decomposer *d, const node *n, bool transposed)
{
    value *input = n->inputs[LINEAR_X];
    const shared_key key = {input, n->input_quant[LINEAR_X]};
    const bool by_row = key.quant->granularity == QRT_PER_ROW;
    const quantized_input *x = recall(d, key);
    if (!x) {
        const quantized_input made =
            by_row ? quantize_rows(d, input, key.quant) : quantize_whole(d, input);
        x = remember(d, key, arena_copy(d->builder.graph->arena, &made, sizeof made));
    }
    const qrt_quant *quant = n->input_quant[LINEAR_WEIGHT];
    const quant_constants with = make_constants(d, n->inputs[LINEAR_WEIGHT], quant);
    value *weight = decompose_weight(d, n->inputs[LINEAR_WEIGHT], NULL, transposed);
    d->builder.name = n->name;
    value *sums = BUILD(&d->builder, OP_MATMUL_INTEGER, x->integers, weight, x->zero_point,
                        by_row && !quant->zero_points ? NULL : with.zero_points);
    builder *b = builder_for(d, "dequantize");
    value *reals = build_cast(b, sums, QRT_F32);
    if (by_row)
        return BUILD(b, OP_MUL, BUILD(b, OP_MUL, reals, with.scales), x->scales);
    return BUILD(b, OP_MUL, reals, BUILD(b, OP_MUL, x->scales, with.scales));
}

static value *linear_product(decomposer *d, const node *n)
{
    const qrt_quant *quant = n->input_quant[LINEAR_X];
    const bool transposed = node_int(n, "transposed", 0) != 0;
    if (quant && (quant->granularity == QRT_PER_ROW || quant->granularity == QRT_PER_RUN))
        return product_with_dynamic_scales(d, n, transposed);
    value *x = decompose_input(d, n->inputs[LINEAR_X], quant);
    value *weight =
        decompose_weight(d, n->inputs[LINEAR_WEIGHT], n->input_quant[LINEAR_WEIGHT], transposed);
    d->builder.name = n->name;
    return BUILD(&d->builder, OP_MATMUL, x, weight);
}

value *decompose_linear(decomposer *d)
{
    const node *n = d->node;
    value *y = linear_product(d, n);
    if (n->inputs[LINEAR_BIAS])
        y = BUILD(builder_for(d, "add_bias"), OP_ADD, y, n->inputs[LINEAR_BIAS]);
    y = decompose_activation(d, node_text(n, "activation", "none"), y);
    if (n->inputs[LINEAR_RESIDUAL])
        y = BUILD(builder_for(d, "add_residual"), OP_ADD, y, n->inputs[LINEAR_RESIDUAL]);
    return y;
}

/* ---- Embedding ---- */

static bool has_plain_row_scales(const qrt_quant *quant, int64_t rows)
{
    if (quant->granularity != QRT_PER_CHANNEL || quant->axis != 0)
        return false;
    for (int64_t i = 0; quant->zero_points && i < rows; i++)
        if (quant->zero_points[i] != 0)
            return false;
    return true;
}

/* Rows are gathered first, so that no runtime turns the whole table into floats. */
static value *look_up_rows(decomposer *d, value *table, value *ids, const qrt_quant *quant)
{
    d->builder.name = d->node->name;
    value *rows = BUILD(&d->builder, OP_GATHER, table, ids);
    if (!quant)
        return rows;
    if (quant->granularity == QRT_PER_TENSOR) {
        const quant_constants with = make_constants(d, table, quant);
        return BUILD(builder_for(d, "dequantize"), OP_DEQUANTIZE, rows, with.scales,
                     with.zero_points);
    }
    int64_t row_count = dim_fixed(table->shape[0]);
    if (!has_plain_row_scales(quant, row_count))
        return cannot_write(d, "a table with these scales and zero points");
    tensor column = {QRT_F32, 2, {row_count, 1}, (void *)quant->scales};
    value *all_scales = named_constant(d, "table_scale", column);
    value *scales = BUILD(builder_for(d, "row_scales"), OP_GATHER, all_scales, ids);
    builder *b = builder_for(d, "dequantize");
    return BUILD(b, OP_MUL, build_cast(b, rows, QRT_F32), scales);
}

value *decompose_embedding(decomposer *d)
{
    const node *n = d->node;
    value *sum = NULL;
    for (int i = 0; i + 1 < n->input_count; i += 2) {
        value *rows = look_up_rows(d, n->inputs[i], n->inputs[i + 1], n->input_quant[i]);
        sum = sum ? BUILD(builder_for(d, "sum"), OP_ADD, sum, rows) : rows;
    }
    return sum;
}

/* ---- Attention ---- */

static const int64_t keys_as_columns[] = {0, 2, 3, 1};

/* Reshapes `x` to its first two extents followed by `extents`. */
static value *reshape_last(builder *b, value *x, const dim *const *extents, int count)
{
    const dim *keep = dim_constant(b->graph->dims, 0);
    const dim *target[QRT_MAX_RANK] = {keep, keep};
    for (int i = 0; i < count; i++)
        target[2 + i] = extents[i];
    return BUILD(b, OP_RESHAPE, x, build_dims(b, target, 2 + count));
}

static value *split_heads(builder *b, value *x, const dim *heads, const int64_t *permutation)
{
    value *split = reshape_last(b, x, (const dim *[]){heads, dim_div(x->shape[2], heads)}, 2);
    return build_transpose(b, split, permutation);
}

static value *key_bias_for_scores(decomposer *d, value *key_bias)
{
    shared_key key = {.source = key_bias};
    value *known = recall(d, key);
    if (known)
        return known;
    builder *b = builder_for(d, "key_bias");
    value *axes = graph_int64s(b->graph, (int64_t[]){1, 2}, 2);
    return remember(d, key, BUILD(b, OP_UNSQUEEZE, key_bias, axes));
}

static value *add_qdq(decomposer *d, const char *name, value *x)
{
    const attribute *params = node_attribute(d->node, name, ATTRIBUTE_FLOATS);
    if (!params)
        return x;
    builder *b = builder_for(d, name);
    value *scale = graph_scalar(b->graph, QRT_F32, ((const float *)params->data)[0]);
    value *zero_point = graph_scalar(b->graph, QRT_U8, ((const float *)params->data)[1]);
    return BUILD(b, OP_DEQUANTIZE, BUILD(b, OP_QUANTIZE, x, scale, zero_point), scale, zero_point);
}

/* Each of these searches gives up, with false, after `*visits` values. */
static bool follows_an_input(const value *v, int *visits)
{
    const node *n = v->producer;
    for (int i = 0; n && i < n->input_count && (*visits)-- > 0; i++)
        if (n->inputs[i] && follows_an_input(n->inputs[i], visits))
            return true;
    return !n && !v->data;
}

static bool is_minus_infinity(const value *v)
{
    return v->data && value_fixed_count(v) == 1 &&
           element_real(constant_elements(v), v->type, 0) == -INFINITY;
}

/* Whether a request can put -inf in a bias. The usual masks are finite, or are only causal. */
static bool may_mask_all(const value *bias, int *visits)
{
    const node *n = bias ? bias->producer : NULL;
    if (!n || (*visits)-- <= 0)
        return bias && !n && !bias->data;
    if (n->op == OP_WHERE && (is_minus_infinity(n->inputs[1]) || is_minus_infinity(n->inputs[2])) &&
        follows_an_input(n->inputs[0], visits))
        return true;
    if (n->op == OP_WHERE || n->op == OP_ADD)
        return may_mask_all(n->inputs[n->input_count - 2], visits) ||
               may_mask_all(n->inputs[n->input_count - 1], visits);
    return (op_has(n->op, TRAIT_VIEW) || n->op == OP_EXPAND || n->op == OP_PAD) &&
           may_mask_all(n->inputs[0], visits);
}

/* Attention gives zeros where all keys are masked by -inf, but Softmax gives NaNs. */
static value *without_nans(decomposer *d, value *weights)
{
    enum { MOST_VISITS = 256 };
    if (!may_mask_all(d->node->inputs[ATTENTION_KEY_BIAS], &(int){MOST_VISITS}) &&
        !may_mask_all(d->node->inputs[ATTENTION_BIAS], &(int){MOST_VISITS}))
        return weights;
    builder *b = builder_for(d, "masked_rows");
    return BUILD(b, OP_WHERE, BUILD(b, OP_IS_NAN, weights),
                 graph_scalar(b->graph, weights->type, 0), weights);
}

value *decompose_attention(decomposer *d)
{
    const node *n = d->node;
    graph *g = d->builder.graph;
    if (n->inputs[ATTENTION_KV_OFFSETS])
        return cannot_write(d, "packed attention");
    const dim *heads = dim_constant(g->dims, node_int(n, "heads", 1));
    value *q = split_heads(builder_for(d, "q"), n->inputs[ATTENTION_Q], heads, swap_heads_and_rows);
    value *k = split_heads(builder_for(d, "k"), n->inputs[ATTENTION_K], heads, keys_as_columns);
    value *v = split_heads(builder_for(d, "v"), n->inputs[ATTENTION_V], heads, swap_heads_and_rows);

    value *scores = add_qdq(d, "score_grid", BUILD(builder_for(d, "scores"), OP_MATMUL, q, k));
    value *scale = graph_scalar(g, q->type, node_float(n, "scale", 1));
    scores = BUILD(builder_for(d, "scale"), OP_MUL, scores, scale);
    if (n->inputs[ATTENTION_KEY_BIAS]) {
        value *key_bias = key_bias_for_scores(d, n->inputs[ATTENTION_KEY_BIAS]);
        scores = BUILD(builder_for(d, "add_key_bias"), OP_ADD, scores, key_bias);
    }
    if (n->inputs[ATTENTION_BIAS])
        scores = BUILD(builder_for(d, "add_bias"), OP_ADD, scores, n->inputs[ATTENTION_BIAS]);
    d->builder.name = n->name;
    value *weights = BUILD_WITH(&d->builder, OP_SOFTMAX, ATTRS(ATTR_INT("axis", -1)), scores);
    weights = node_attribute(n, "weight_grid", ATTRIBUTE_FLOATS)
                  ? add_qdq(d, "weight_grid", weights)
                  : without_nans(d, weights);

    builder *b = builder_for(d, "context");
    value *context = build_transpose(b, BUILD(b, OP_MATMUL, weights, v), swap_heads_and_rows);
    return reshape_last(b, context, &n->outputs[0]->shape[2], 1);
}
