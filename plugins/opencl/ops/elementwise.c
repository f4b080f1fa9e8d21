/* Elementwise ops, with broadcasting. */
#include "ops/ops.h"
#include "ops/walk.h"

enum { MAX_INPUTS = SPACE_TENSORS - 1 };
enum { CLIP_X, CLIP_LOW, CLIP_HIGH };
enum { SCALED_X, SCALED_SCALE, SCALED_ZERO_POINT };

#define DEFAULT_SLOPE 0.2F
#define DEFAULT_OFFSET 0.5F

static const char *claim_real(const qrt_node *node)
{
    return node->inputs[0]->type == QRT_F32 ? NULL : "the op has an OpenCL kernel for float32 only";
}

static const char *claim_pair(const qrt_node *node)
{
    return node->input_count == 2 ? NULL : "the op has an OpenCL kernel for two inputs only";
}

static unsigned operation_of(const step *s)
{
    const qrt_node *node = s->node;
    if (s->op->code == DO_GELU && strcmp(qrt_node_text(node, "approximate", ""), "tanh") == 0)
        return DO_GELU_TANH;
    if (s->op->code == DO_MOD && qrt_node_int(node, "fmod", 0))
        return DO_FMOD;
    if (s->op->code != DO_CLIP)
        return s->op->code;
    if (qrt_node_input(node, CLIP_LOW))
        return qrt_node_input(node, CLIP_HIGH) ? DO_CLIP : DO_MAX;
    return qrt_node_input(node, CLIP_HIGH) ? DO_MIN : DO_COPY;
}

static qrt_status enqueue(dispatch *d, const step *s)
{
    const qrt_operand *y = s->node->outputs[0];
    walk w = walk_over(d, y);
    qrt_type types[SPACE_TENSORS] = {y->type};
    location tensors[SPACE_TENSORS] = {output_at(d, s, 0)};

    size_t next = 1;
    for (size_t slot = 0; slot < MAX_INPUTS; slot++) {
        const qrt_operand *x = qrt_node_input(s->node, slot);
        if (!x)
            continue;
        broadcast_strides(d, x, w.rank, w.strides[next]);
        types[next] = x->type;
        tensors[next++] = input_at(d, s, slot);
    }
    return walk_enqueue(d, &w, operation_of(s), types, tensors);
}

/* The slope and the offset become one derived constant. */
static qrt_status prepare_hard_sigmoid(preparation *p, step *s)
{
    const float line[] = {qrt_node_float(s->node, "alpha", DEFAULT_SLOPE),
                          qrt_node_float(s->node, "beta", DEFAULT_OFFSET)};
    TRY(derive_constant(p, s, 0, line, COUNT_OF(line)));
    return walk_prepare(p, s);
}

static qrt_status enqueue_hard_sigmoid(dispatch *d, const step *s)
{
    const qrt_operand *x = s->node->inputs[0];
    walk w = walk_over(d, x);
    broadcast_strides(d, x, w.rank, w.strides[1]);
    const location slope = derived_at(s, 0);
    return walk_enqueue(
        d, &w, DO_HARD_SIGMOID, (qrt_type[]){QRT_F32, QRT_F32, QRT_F32, QRT_F32},
        (location[]){output_at(d, s, 0), input_at(d, s, 0), slope, {slope.buffer, 1}});
}

static const char *claim_scaled(const qrt_node *node)
{
    const bool quantizes = strcmp(node->op, "QuantizeLinear") == 0;
    const qrt_operand *real = quantizes ? node->inputs[0] : node->outputs[0];
    const qrt_operand *scale = node->inputs[SCALED_SCALE];
    if (real->type != QRT_F32 || scale->type != QRT_F32)
        return "the op has an OpenCL kernel for float32 only";
    return scale->rank <= 1 && qrt_node_int(node, "block_size", 0) == 0
               ? NULL
               : "there must be one scale, or one for each index of an axis";
}

/* QuantizeLinear and DequantizeLinear, whose scales broadcast along `axis`, not the last axis. */
static qrt_status enqueue_scaled(dispatch *d, const step *s)
{
    const qrt_operand *x = s->node->inputs[SCALED_X];
    const qrt_operand *zero_point = qrt_node_input(s->node, SCALED_ZERO_POINT);
    walk w = walk_over(d, x);
    broadcast_strides(d, x, w.rank, w.strides[1 + SCALED_X]);
    if (count_of(d, s->node->inputs[SCALED_SCALE]) > 1) {
        const size_t axis = axis_of(x, qrt_node_int(s->node, "axis", 1));
        w.strides[1 + SCALED_SCALE][axis] = w.strides[1 + SCALED_ZERO_POINT][axis] = 1;
    }
    const qrt_type types[] = {s->node->outputs[0]->type, x->type, QRT_F32,
                              zero_point ? zero_point->type : QRT_I32};
    const location tensors[] = {output_at(d, s, 0), input_at(d, s, SCALED_X),
                                input_at(d, s, SCALED_SCALE), input_at(d, s, SCALED_ZERO_POINT)};
    return walk_enqueue(d, &w, s->op->code, types, tensors);
}

#define ROW(name, claim, operation)                                                                \
    {                                                                                              \
        name, claim, walk_prepare, enqueue, .code = (operation)                                    \
    }

const op elementwise_ops[] = {
    ROW("Abs", NULL, DO_ABS),
    ROW("Acos", claim_real, DO_ACOS),
    ROW("Acosh", claim_real, DO_ACOSH),
    ROW("Add", NULL, DO_ADD),
    ROW("And", NULL, DO_AND),
    ROW("Asin", claim_real, DO_ASIN),
    ROW("Asinh", claim_real, DO_ASINH),
    ROW("Atan", claim_real, DO_ATAN),
    ROW("Atanh", claim_real, DO_ATANH),
    ROW("Cast", NULL, DO_COPY),
    ROW("Ceil", claim_real, DO_CEIL),
    ROW("Clip", NULL, DO_CLIP),
    ROW("Cos", claim_real, DO_COS),
    ROW("Cosh", claim_real, DO_COSH),
    ROW("Div", claim_real, DO_DIV),
    ROW("Equal", NULL, DO_EQUAL),
    ROW("Erf", claim_real, DO_ERF),
    ROW("Exp", claim_real, DO_EXP),
    ROW("Floor", claim_real, DO_FLOOR),
    ROW("Gelu", claim_real, DO_GELU),
    ROW("Greater", NULL, DO_GREATER),
    ROW("GreaterOrEqual", NULL, DO_GREATER_OR_EQUAL),
    ROW("HardSwish", claim_real, DO_HARD_SWISH),
    ROW("IsNaN", claim_real, DO_IS_NAN),
    ROW("Less", NULL, DO_LESS),
    ROW("LessOrEqual", NULL, DO_LESS_OR_EQUAL),
    ROW("Log", claim_real, DO_LOG),
    ROW("Max", claim_pair, DO_MAX),
    ROW("Min", claim_pair, DO_MIN),
    ROW("Mod", claim_real, DO_MOD),
    ROW("Mul", NULL, DO_MUL),
    ROW("Neg", NULL, DO_NEG),
    ROW("Not", NULL, DO_NOT),
    ROW("Or", NULL, DO_OR),
    ROW("PRelu", claim_real, DO_PRELU),
    ROW("Pow", claim_real, DO_POW),
    ROW("Reciprocal", claim_real, DO_RECIPROCAL),
    ROW("Relu", NULL, DO_RELU),
    ROW("Round", claim_real, DO_ROUND),
    ROW("Sigmoid", claim_real, DO_SIGMOID),
    ROW("Sign", NULL, DO_SIGN),
    ROW("Sin", claim_real, DO_SIN),
    ROW("Sinh", claim_real, DO_SINH),
    ROW("Softplus", claim_real, DO_SOFTPLUS),
    ROW("Sqrt", claim_real, DO_SQRT),
    ROW("Sub", NULL, DO_SUB),
    ROW("Tan", claim_real, DO_TAN),
    ROW("Tanh", claim_real, DO_TANH),
    ROW("Where", NULL, DO_WHERE),
    {"HardSigmoid", claim_real, prepare_hard_sigmoid, enqueue_hard_sigmoid,
     .code = DO_HARD_SIGMOID},
    {"QuantizeLinear", claim_scaled, walk_prepare, enqueue_scaled, .code = DO_QUANTIZE},
    {"DequantizeLinear", claim_scaled, walk_prepare, enqueue_scaled, .code = DO_DEQUANTIZE},
    {0},
};
