/* Splits an RNN, GRU or LSTM with constant weights into a Linear, which multiplies the input of all
 * time steps at once, and a Recurrence, which does the rest. The Linear is named "<layer>/input".
 *
 * A Recurrence puts the directions side by side in its result, and can take the batch first. Those
 * are PyTorch's layouts, so the Transposes that its exporter puts around the op cancel. */
#include "core/ops/nn/recurrent.h"
#include "core/passes/qdq/annotations.h"
#include "core/passes/rewrite.h"

static const int64_t swap_time_and_batch[] = {1, 0, 2};

/* ---- Splitting ---- */

/* Weights as a constant [directions * gates * units, depth]. */
typedef struct stacked_weights {
    value *matrix; /* NULL if the weights are not constant */
    const qrt_quant *quant;
} stacked_weights;

static stacked_weights stack_directions(graph *g, const value *weights)
{
    const node *dequantize = producer_of(past_views(weights), OP_DEQUANTIZE);
    const value *stored = dequantize ? dequantize->inputs[0] : weights;
    const int64_t count = value_fixed_count(weights), depth = dim_fixed(weights->shape[2]);
    if (!stored->data || count <= 0)
        return (stacked_weights){0};
    const tensor content = {stored->type, 2, {count / depth, depth}, (void *)stored->data};
    value *matrix = graph_constant(g, stored->name, &content);
    if (!dequantize)
        return (stacked_weights){matrix, NULL};
    const value *scales = dequantize->inputs[QUANTIZE_SCALE];
    const bool follows_rows =
        value_fixed_count(scales) == 1 || node_axis(dequantize, 1) == stored->rank - 2;
    const qrt_quant *quant =
        weight_annotation(g, matrix, scales, node_input(dequantize, QUANTIZE_ZERO_POINT), 0);
    return (stacked_weights){quant && follows_rows ? matrix : NULL, quant};
}

/* ONNX gives each gate two biases. Their sum goes into the Linear, but for the one that a GRU with
 * `linear_before_reset` multiplies by its reset gate. */
static void split_biases(graph *g, const node *n, value **of_linear, value **of_reset)
{
    const value *given = n->inputs[RECURRENT_BIAS];
    const int64_t size = node_int(n, "hidden_size", 0), ways = recurrent_directions(n);
    const int64_t rows = recurrent_gates(n) * size;
    const int64_t summed = node_int(n, "linear_before_reset", 0) ? HIDDEN_GATE * size : rows;
    float *sums = ARENA_NEW(g->arena, float, (size_t)(ways * rows));
    float *reset = ARENA_NEW(g->arena, float, (size_t)(ways * size));
    arena *scratch = arena_create(g->arena);
    const float *bias = constant_tensor(scratch, given).data;
    for (int64_t way = 0; way < ways; way++, bias += 2 * rows) {
        for (int64_t i = 0; i < rows; i++)
            sums[way * rows + i] = bias[i] + (i < summed ? bias[rows + i] : 0);
        for (int64_t i = summed; i < rows; i++)
            reset[way * size + i - summed] = bias[rows + i];
    }
    arena_destroy(scratch);
    *of_linear = graph_constant(g, given->name, &(tensor){QRT_F32, 1, {ways * rows}, sums});
    if (summed < rows)
        *of_reset = graph_constant(g, given->name, &(tensor){QRT_F32, 1, {ways * size}, reset});
}

static value *project(builder *b, const node *n, stacked_weights w, value *bias)
{
    value *x = n->inputs[RECURRENT_X];
    const qrt_quant *quant[LINEAR_INPUTS] = {[LINEAR_WEIGHT] = w.quant};
    if (w.quant)
        quant[LINEAR_X] = take_rescaled_rows(b->graph, &x);
    if (w.quant && !quant[LINEAR_X])
        quant[LINEAR_X] = take_activation_annotation(b->graph, &x);
    b->name =
        arena_printf(b->graph->arena, "%s/input", *n->name ? n->name : op_row_of(n->op)->name);
    const node *linear = build_node(b, OP_LINEAR, ATTRS(ATTR_INT("transposed", 1)),
                                    VALUES(x, w.matrix, bias, NULL), quant, 1);
    return linear ? linear->outputs[0] : x;
}

static void replace_outputs(builder *b, const node *old, const node *fused, value *sequence)
{
    for (int i = 1; i < old->output_count; i++)
        graph_replace(b->graph, old->outputs[i], fused->outputs[i]);
    replace_value(b, old->outputs[0], sequence);
}

static void split(builder *b, node *n, stacked_weights w, stacked_weights r)
{
    graph *g = b->graph;
    value *inputs[RECURRENCE_INPUTS] = {[RECURRENCE_WEIGHT] = r.matrix}, *bias = NULL;
    const qrt_quant *quant[RECURRENCE_INPUTS] = {[RECURRENCE_WEIGHT] = r.quant};
    if (n->inputs[RECURRENT_BIAS])
        split_biases(g, n, &bias, &inputs[RECURRENCE_BIAS]);
    for (int slot = RECURRENT_LENGTHS; slot < n->input_count; slot++)
        inputs[recurrence_slot(slot)] = n->inputs[slot];
    b->before = n;
    inputs[RECURRENCE_X] = project(b, n, w, bias);
    const char *cell = op_row_of(n->op)->name;
    b->name = *n->name ? n->name : cell;
    const node *fused =
        build_node(b, OP_RECURRENCE, cell_attributes(g->arena, n, ATTRS(ATTR_TEXT("cell", cell))),
                   inputs, RECURRENCE_INPUTS, quant, n->output_count);
    if (!fused)
        return;
    const dim *const *shape = n->outputs[0]->shape;
    value *apart = build_reshape(b, fused->outputs[0],
                                 (const dim *[]){shape[0], shape[2], shape[1], shape[3]}, 4);
    replace_outputs(b, n, fused, build_transpose(b, apart, (int64_t[]){0, 2, 1, 3}));
}

static bool can_split(const node *n)
{
    return op_is_recurrent(n->op) && n->input_count > RECURRENT_BIAS &&
           (!n->inputs[RECURRENT_BIAS] || n->inputs[RECURRENT_BIAS]->data);
}

/* The steps of an unrolled loop are split together, so that they go on sharing their weights. */
bool fuse_recurrence(builder *b, node *n)
{
    if (!can_split(n))
        return false;
    const stacked_weights w = stack_directions(b->graph, n->inputs[RECURRENT_W]);
    const stacked_weights r = stack_directions(b->graph, n->inputs[RECURRENT_R]);
    if (!w.matrix || !r.matrix)
        return false;
    LIST(node *) sharers = {0};
    FOR_EACH_USE (u, n->inputs[RECURRENT_R])
        if (u->slot == RECURRENT_R && can_split(u->node) &&
            u->node->inputs[RECURRENT_W] == n->inputs[RECURRENT_W])
            LIST_PUSH(b->graph->arena, sharers, u->node);
    for (size_t i = 0; i < sharers.count; i++)
        if (!sharers.items[i]->removed)
            split(b, sharers.items[i], w, r);
    return true;
}

/* ---- What exporters put around the op ---- */

static bool only_holds_zeros(const value *v)
{
    const void *elements = constant_elements(v);
    for (int64_t i = 0; i < value_fixed_count(v); i++)
        if (element_real(elements, v->type, i) != 0)
            return false;
    return true;
}

/* The earliest tensor of which every element of `v` is a copy. */
static const value *source_of_elements(const value *v)
{
    for (const node *n = v->producer;
         n && (is_layout(n) || n->op == OP_EXPAND || n->op == OP_TILE || n->op == OP_SLICE ||
               n->op == OP_SPLIT || n->op == OP_GATHER);
         n = v->producer)
        v = n->inputs[0];
    return v;
}

static bool is_all_zeros(const value *v)
{
    v = source_of_elements(v);
    const node *n = v->producer;
    if (!n || n->op != OP_CONSTANT_OF_SHAPE)
        return v->data && only_holds_zeros(v);
    const attribute *filling = node_attribute(n, "value", ATTRIBUTE_TENSOR);
    const tensor *number = filling ? filling->data : NULL;
    return !number || element_real(number->data, number->type, 0) == 0;
}

static bool are_full_lengths(const graph *g, const node *n, const value *lengths)
{
    const dim *time = n->outputs[0]->shape[node_int(n, "layout", 0) != 0];
    const value *source = source_of_elements(lengths);
    const int64_t count = value_fixed_count(source);
    for (int64_t i = 0; i < count; i++)
        if (value_element(g, source, i) != time)
            return false;
    return count > 0;
}

/* Exporters compute these even where they are what an absent input means. */
static bool drop_defaults(const graph *g, node *n)
{
    bool changed = false;
    for (int slot = RECURRENCE_LENGTHS; slot <= RECURRENCE_C; slot++) {
        const value *v = n->inputs[slot];
        if (v && (slot == RECURRENCE_LENGTHS ? are_full_lengths(g, n, v) : is_all_zeros(v))) {
            node_set_input(n, slot, NULL);
            changed = true;
        }
    }
    return changed;
}

/* Moves a swap of time and batch from before the layer to after it, where it meets another. */
static bool take_other_layout(builder *b, node *n)
{
    const node *linear = sole_producer(n->inputs[RECURRENCE_X], OP_LINEAR);
    const node *swap = linear ? producer_of(linear->inputs[LINEAR_X], OP_TRANSPOSE) : NULL;
    if (!swap || transpose_source(swap, 0) != 1 || transpose_source(swap, 1) != 0)
        return false;
    const node *projection = build_with_input(b, linear, LINEAR_X, swap->inputs[0]);
    value *inputs[RECURRENCE_INPUTS];
    memcpy(inputs, n->inputs, sizeof inputs);
    inputs[RECURRENCE_X] = projection ? projection->outputs[0] : NULL;
    const attribute *layout = ATTRS(ATTR_TEXT("cell", node_text(n, "cell", "")),
                                    ATTR_INT("layout", !node_int(n, "layout", 0)));
    b->name = n->name;
    const node *fused = build_node(b, OP_RECURRENCE, cell_attributes(b->graph->arena, n, layout),
                                   inputs, RECURRENCE_INPUTS, n->input_quant, n->output_count);
    if (fused)
        replace_outputs(b, n, fused, build_transpose(b, fused->outputs[0], swap_time_and_batch));
    return true;
}

bool simplify_recurrence(builder *b, node *n)
{
    return n->op == OP_RECURRENCE && (drop_defaults(b->graph, n) || take_other_layout(b, n));
}
