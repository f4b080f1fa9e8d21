/* What the passes and the writer need to know about RNN, GRU, LSTM and Recurrence nodes. */
#ifndef QRT_OPS_NN_RECURRENT_H
#define QRT_OPS_NN_RECURRENT_H

#include "core/ops/op.h"

/* The order of the gates within the weights. */
enum { INPUT_GATE, OUTPUT_GATE, FORGET_GATE, CELL_GATE, LSTM_GATES };
enum { UPDATE_GATE, RESET_GATE, HIDDEN_GATE, GRU_GATES };

/* Whether the op is one of ONNX's three, which multiply their input by its weights themselves. */
static inline bool op_is_recurrent(op_id op)
{
    return op == OP_RNN || op == OP_GRU || op == OP_LSTM;
}

/* How many of the op's `activations` belong to one direction. */
static inline int recurrent_functions(op_id op)
{
    return op == OP_LSTM ? 3 : op == OP_GRU ? 2 : 1;
}

/* The node's op, or for a Recurrence the op that its `cell` names. */
op_id recurrent_cell(const node *n);

int64_t recurrent_gates(const node *n);
int64_t recurrent_directions(const node *n);

/* The Recurrence whose input `n` computes, or NULL. */
const node *recurrence_after(const node *n);

/* Whether a Recurrence has 8-bit weights, and its input comes from an INT8 Linear. */
bool recurrence_is_int8(const node *n);

/* Lists in `a` the attributes that ONNX's op and Recurrence share, then `more`, as `build` takes
 * them. `more` may be NULL. */
const attribute *cell_attributes(arena *a, const node *n, const attribute *more);

/* A Recurrence's slot for input `slot` of ONNX's op, from RECURRENT_R on. */
static inline int recurrence_slot(int slot)
{
    return slot - RECURRENT_R + RECURRENCE_WEIGHT;
}

#endif
