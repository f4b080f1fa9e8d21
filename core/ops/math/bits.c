/* Ops on the bits of a tensor's elements. */
#include "core/ops/kernel.h"
#include "core/ops/rule.h"

#define UNSIGNED_TYPES                                                                             \
    (TYPE_SET(QRT_U8) | TYPE_SET(QRT_U16) | TYPE_SET(QRT_U32) | TYPE_SET(QRT_U64))
#define INTEGER_TYPES (UNSIGNED_TYPES | TYPE_SET(QRT_I8) | TYPE_SET(QRT_I16) | INDEX_TYPES)

static qrt_status read_direction(const node *n, int *right, qrt_error *error)
{
    static const char *const directions[] = {"LEFT", "RIGHT", NULL};
    return read_word(n, "direction", directions, right, error);
}

/* The reader lowers a shift of signed numbers, which ONNX has had only since opset 28. */
static qrt_status infer_bitwise(graph *g, node *n, qrt_error *error)
{
    (void)g;
    int right;
    TRY(read_direction(n, &right, error));
    TRY(require_type(n->inputs[0], n->op == OP_BIT_SHIFT ? UNSIGNED_TYPES : INTEGER_TYPES, error));
    TRY(require_same_type(n->inputs[1], n->inputs[0], error));
    return broadcast_inputs(n, n->inputs[0]->type, error);
}

static uint64_t combine_bits(op_id op, bool right, uint64_t a, uint64_t b)
{
    if (op == OP_BIT_SHIFT)
        return b >= sizeof a * CHAR_BIT ? 0 : right ? a >> b : a << b;
    return op == OP_BITWISE_AND ? a & b : op == OP_BITWISE_OR ? a | b : a ^ b;
}

static qrt_status run_bitwise(const kernel_call *call)
{
    const tensor *a = &call->inputs[0], *b = &call->inputs[1], *y = call->outputs;
    int right;
    TRY(read_direction(call->node, &right, call->error));
    walk w = broadcast_walk(y, a, b, NULL);
    while (walk_next(&w))
        for (int64_t i = 0; i < w.length; i++)
            set_integer(y, w.position + i,
                        (int64_t)combine_bits(call->node->op, right,
                                              (uint64_t)integer_at(a, walk_at(&w, 0, i)),
                                              (uint64_t)integer_at(b, walk_at(&w, 1, i))));
    return QRT_OK;
}

#define BITWISE_ROW(name, attributes)                                                              \
    {                                                                                              \
        name, TRAIT_ELEMENTWISE, 2, 2, 1, attributes, infer_bitwise, run_bitwise                   \
    }

const op_row op_bitwise_and = BITWISE_ROW("BitwiseAnd", NULL);
const op_row op_bitwise_or = BITWISE_ROW("BitwiseOr", NULL);
const op_row op_bitwise_xor = BITWISE_ROW("BitwiseXor", NULL);
const op_row op_bit_shift = BITWISE_ROW("BitShift", "direction");

/* ---- BitCast ---- */

static qrt_status infer_bit_cast(graph *g, node *n, qrt_error *error)
{
    (void)g;
    /* 16-bit floats are computed in FP32, and a bool has only two valid patterns. */
    const unsigned types = INTEGER_TYPES | TYPE_SET(QRT_F32) | TYPE_SET(QRT_F64);
    const value *x = n->inputs[0];
    qrt_type to;
    TRY(read_type(n, "to", 0, &to, error));
    TRY(require_type(x, types, error));
    if (!(types & TYPE_SET(to)))
        return FAIL(error, QRT_UNSUPPORTED, "cannot give %s", type_name(to));
    if (type_bytes(to) != type_bytes(x->type))
        return FAIL(error, QRT_INVALID, "%s and %s differ in size", type_name(x->type),
                    type_name(to));
    return broadcast_inputs(n, to, error);
}

static qrt_status run_bit_cast(const kernel_call *call)
{
    tensor x = call->inputs[0];
    x.type = call->outputs->type;
    copy_elements(call->outputs, 0, &x, 0, tensor_count(&x));
    return QRT_OK;
}

const op_row op_bit_cast = {"BitCast", 0, 1, 1, 1, "to", infer_bit_cast, run_bit_cast};
