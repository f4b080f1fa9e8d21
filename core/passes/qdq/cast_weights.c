/* Rewrites the weights of a Conv or a recurrent op that have the form (Cast(bytes) - zero points) *
 * scales as a DequantizeLinear. This must run before constant folding, which would turn the weights
 * into floats. */
#include "core/ops/nn/recurrent.h"
#include "core/passes/rewrite.h"

#include <math.h>

/* Whether `v` is an FP32 constant with one number, or one for each output channel of `weights`. */
static bool follows_outputs(const value *v, const value *weights)
{
    return v->data && v->type == QRT_F32 && v->rank == weights->rank &&
           (value_fixed_count(v) == 1 ||
            (v->shape[0] == weights->shape[0] && dim_is(v->shape[0], value_fixed_count(v))));
}

/* NULL unless each of the floats is a whole number within `type`. */
static value *as_zero_points(graph *g, const value *floats, qrt_type type)
{
    const int64_t count = value_fixed_count(floats);
    const tensor zeros = {type, 1, {count}, arena_alloc(g->arena, (size_t)count, 1)};
    const double least = type == QRT_I8 ? INT8_MIN : 0;
    for (int64_t i = 0; i < count; i++) {
        const double number = element_real(floats->data, QRT_F32, i);
        if (number != rint(number) || number < least || number > least + UINT8_MAX)
            return NULL;
        element_set_real(zeros.data, type, i, number);
    }
    return graph_constant(g, floats->name, &zeros);
}

/* A recurrent op reads a matrix through a Reshape that separates its directions. */
static bool is_recurrent_weight(const use *u)
{
    const use *next = u->node->op == OP_RESHAPE ? u->node->outputs[0]->uses : NULL;
    return next && op_is_recurrent(next->node->op) &&
           (next->slot == RECURRENT_W || next->slot == RECURRENT_R);
}

static bool is_only_read_as_weights(const value *weights)
{
    FOR_EACH_USE (u, weights)
        if ((u->node->op != OP_CONV || u->slot != CONV_WEIGHT) && !is_recurrent_weight(u))
            return false;
    return weights->use_count > 0;
}

/* `reader` is a consumer of Cast(`integers`). */
static bool dequantize_through(builder *b, value *integers, const node *reader)
{
    const value *shifts = reader->op == OP_SUB ? reader->inputs[1] : NULL;
    const node *scaling = shifts ? sole_consumer(reader->outputs[0], OP_MUL) : reader;
    if (!scaling || scaling->op != OP_MUL || !follows_outputs(scaling->inputs[1], integers) ||
        !is_only_read_as_weights(scaling->outputs[0]) ||
        (shifts && !(follows_outputs(shifts, integers) && same_shape(shifts, scaling->inputs[1]))))
        return false;
    value *zeros = shifts ? as_zero_points(b->graph, shifts, integers->type) : NULL;
    if (shifts && !zeros)
        return false;
    const value *column = scaling->inputs[1];
    const tensor scales = {QRT_F32, 1, {value_fixed_count(column)}, (void *)column->data};
    return replace_value(b, scaling->outputs[0],
                         BUILD_WITH(b, OP_DEQUANTIZE, ATTRS(ATTR_INT("axis", 0)), integers,
                                    graph_constant(b->graph, column->name, &scales), zeros));
}

bool dequantize_cast_weights(builder *b, node *n)
{
    value *integers = n->op == OP_CAST ? n->inputs[0] : NULL;
    if (integers && integers->type == QRT_I32 && producer_of(integers, OP_CAST))
        integers = integers->producer->inputs[0];
    if (!integers || !integers->data || n->outputs[0]->type != QRT_F32 ||
        (integers->type != QRT_I8 && integers->type != QRT_U8))
        return false;
    LIST(const node *) readers = {0};
    FOR_EACH_USE (u, n->outputs[0])
        if (u->slot == 0)
            LIST_PUSH(b->graph->arena, readers, u->node);
    bool changed = false;
    for (size_t i = 0; i < readers.count; i++)
        changed |= dequantize_through(b, integers, readers.items[i]);
    return changed;
}
