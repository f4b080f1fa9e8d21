/* Joins a Recurrence and the Linear before it into ONNX's RNN, GRU or LSTM. */
#include "core/formats/onnx/write/decompose.h"

#include "core/ops/math/quantize.h"
#include "core/ops/nn/recurrent.h"

/* The annotation's scales or zero points, as floats that broadcast along a matrix's rows. */
static value *row_factors(decomposer *d, const qrt_quant *quant, int64_t rows, bool zero_points)
{
    graph *g = d->builder.graph;
    const int64_t count = quant->granularity == QRT_PER_CHANNEL ? rows : 1;
    float *numbers = ARENA_NEW(g->arena, float, (size_t)count);
    for (int64_t i = 0; i < count; i++)
        numbers[i] = zero_points ? (float)quant_zero_point(quant, i) : quant_scale(quant, i);
    return graph_constant(g,
                          builder_for(d, zero_points ? "weight_zero_point" : "weight_scale")->name,
                          &(tensor){QRT_F32, 2, {count, 1}, numbers});
}

/* Gives a matrix with a row for each gate's unit the shape [directions, rows, depth].
 *
 * Other runtimes have no standard recurrent op for 8-bit weights. ONNX Runtime folds a Cast and a
 * Mul at load, but would repeat a DequantizeLinear, and pack its result, in every run. OpenVINO
 * needs constant weights, and folds the Mul only if the Cast is not from 8 bits. */
static value *weights_by_direction(decomposer *d, value *matrix, const qrt_quant *quant)
{
    graph *g = d->builder.graph;
    const int64_t rows = dim_fixed(matrix->shape[0]), ways = recurrent_directions(d->node);
    const int64_t shape[] = {ways, rows / ways, dim_fixed(matrix->shape[1])};
    if (!quant && matrix->data)
        return graph_constant(
            g, matrix->name,
            &(tensor){matrix->type, 3, {shape[0], shape[1], shape[2]}, (void *)matrix->data});
    value *zero_points = quant && quant->zero_points ? row_factors(d, quant, rows, true) : NULL;
    value *scales = quant ? row_factors(d, quant, rows, false) : NULL;
    builder *b = builder_for(d, "weight");
    matrix = build_cast(b, quant ? build_cast(b, matrix, QRT_I32) : matrix, QRT_F32);
    matrix = zero_points ? BUILD(b, OP_SUB, matrix, zero_points) : matrix;
    matrix = scales ? BUILD(b, OP_MUL, matrix, scales) : matrix;
    return BUILD(b, OP_RESHAPE, matrix, graph_int64s(g, shape, 3));
}

/* The steps of an unrolled loop share their weights. */
static value *shared_weights(decomposer *d, const node *layer, bool transpose)
{
    value **stored = &layer->inputs[LINEAR_WEIGHT];
    value *made = map_get(&d->shared, stored, sizeof *stored);
    if (made)
        return made;
    value *matrix = decompose_weight(d, *stored, NULL, transpose);
    if (d->builder.status != QRT_OK)
        return matrix;
    made = weights_by_direction(d, matrix, layer->input_quant[LINEAR_WEIGHT]);
    arena *a = d->builder.graph->arena;
    map_put(a, &d->shared, arena_copy(a, stored, sizeof *stored), sizeof *stored, made);
    return made;
}

static value *joined_biases(decomposer *d, const value *of_linear, const value *of_reset)
{
    if (!of_linear && !of_reset)
        return NULL;
    graph *g = d->builder.graph;
    const int64_t size = node_int(d->node, "hidden_size", 0), ways = recurrent_directions(d->node);
    const int64_t rows = recurrent_gates(d->node) * size;
    float *joined = ARENA_NEW(g->arena, float, (size_t)(ways * 2 * rows));
    for (int64_t way = 0; way < ways; way++) {
        float *to = joined + way * 2 * rows;
        for (int64_t i = 0; of_linear && i < rows; i++)
            to[i] = (float)element_real(of_linear->data, QRT_F32, way * rows + i);
        for (int64_t i = 0; of_reset && i < size; i++)
            to[2 * rows - size + i] = (float)element_real(of_reset->data, QRT_F32, way * size + i);
    }
    return graph_constant(g, builder_for(d, "bias")->name,
                          &(tensor){QRT_F32, 2, {ways, 2 * rows}, joined});
}

value *decompose_recurrence(decomposer *d)
{
    const node *n = d->node, *linear = n->inputs[RECURRENCE_X]->producer;
    if (!linear || linear->op != OP_LINEAR)
        return cannot_write(d, "a recurrence without its input's Linear");
    graph *g = d->builder.graph;
    const op_id cell = recurrent_cell(n);
    /* ONNX Runtime does not implement `layout`. */
    const bool batch_first = node_int(n, "layout", 0);
    value *inputs[RECURRENT_INPUTS], *x = linear->inputs[LINEAR_X];
    if (batch_first)
        x = build_transpose(builder_for(d, "time_first"), x, (int64_t[]){1, 0, 2});
    inputs[RECURRENT_X] = decompose_rounded_input(d, x, linear->input_quant[LINEAR_X]);
    inputs[RECURRENT_W] = shared_weights(d, linear, !node_int(linear, "transposed", 0));
    inputs[RECURRENT_R] = shared_weights(d, n, false);
    inputs[RECURRENT_BIAS] =
        joined_biases(d, linear->inputs[LINEAR_BIAS], n->inputs[RECURRENCE_BIAS]);
    for (int slot = RECURRENT_LENGTHS; slot < RECURRENT_INPUTS; slot++)
        inputs[slot] = node_input(n, recurrence_slot(slot));
    d->builder.name = n->name;
    const node *joined = build_node(&d->builder, cell, cell_attributes(g->arena, n, NULL), inputs,
                                    op_row_of(cell)->max_inputs, NULL, n->output_count);
    if (!joined)
        return NULL;
    for (int i = 1; i < n->output_count; i++)
        graph_replace(g, n->outputs[i], joined->outputs[i]);
    builder *b = builder_for(d, "sequence");
    const int64_t order[] = {batch_first ? 2 : 0, batch_first ? 0 : 2, 1, 3};
    const int64_t shape[] = {0, 0, dim_fixed(n->outputs[0]->shape[2])};
    return BUILD(b, OP_RESHAPE, build_transpose(b, joined->outputs[0], order),
                 graph_int64s(g, shape, 3));
}
