#include "check/layers.h"

#include <math.h>

static filling all_bytes(qrt_type type)
{
    return DRAW(type == QRT_I8 ? INT8_MIN : 0, 1, UINT8_MAX + 1);
}

const qrt_quant *annotate(check_case *c, scheme how, int axis, int64_t channels, filling scales)
{
    if (!how.type)
        return NULL;
    int64_t count = how.granularity == QRT_PER_CHANNEL ? channels : 1;
    qrt_quant q = {
        .size = sizeof q, .type = how.type, .granularity = how.granularity, .axis = axis};
    if (how.granularity != QRT_PER_ROW)
        q.scales = case_array(c, QRT_F32, count, scales);
    if (how.asymmetric && how.granularity == QRT_PER_ROW) /* near the middle, so both sides count */
        q.zero_points = case_array(c, QRT_I32, 1, DRAW(119, 0, 1));
    else if (how.asymmetric) /* odd, so adding it before rounding gives wrong ties */
        q.zero_points = case_array(c, QRT_I32, count, DRAW(how.type == QRT_U8 ? 117 : -11, 2, 12));
    if (how.pre_scaled) /* odd quarters of either sign, which keep REALS away from ties */
        q.pre_scale = case_array(c, QRT_F32, channels, DRAW(-1.75, 0.5, 8));
    return arena_copy(c->builder.graph->arena, &q, sizeof q);
}

const qrt_quant *annotate_input(check_case *c, scheme how, int64_t depth)
{
    return annotate(c, how, 0, depth, DRAW(3.0 / 128, 0, 1));
}

weights random_weights(check_case *c, scheme how, case_shape shape, int axis, double size)
{
    double step = size / INT8_MAX;
    const qrt_quant *quant = annotate(c, how, axis, shape.of[axis], DRAW(step / 2, step / 16, 9));
    if (!quant)
        return (weights){case_constant(c, QRT_F32, shape, DRAW(-size, step, UINT8_MAX)), NULL};
    return (weights){case_constant(c, how.type, shape, all_bytes(how.type)), quant};
}

value *annotated(check_case *c, op_id op, const attribute *attributes, value *const *inputs,
                 int input_count, const qrt_quant *const *quants)
{
    node *n = build_node(&c->builder, op, attributes, inputs, input_count, quants, 1);
    return n ? n->outputs[0] : inputs[0];
}

value *linear(check_case *c, const precision *p, const dense *d, value *x, const qrt_quant *x_quant,
              value *residual)
{
    case_shape shape = d->transposed ? SHAPE(d->width, d->depth) : SHAPE(d->depth, d->width);
    weights w = random_weights(c, p->weight, shape, !d->transposed, 2 / sqrt((double)d->depth));
    value *bias =
        d->unbiased ? NULL : case_constant(c, QRT_F32, SHAPE(d->width), DRAW(-0.5, 0.01, 100));
    const char *activation = d->activation ? d->activation : "none";
    return annotated(c, OP_LINEAR,
                     ATTRS(ATTR_INT("transposed", d->transposed),
                           ATTR_TEXT("activation", activation), ATTR_INT("relaxed", d->relaxed)),
                     VALUES(x, w.value, bias, residual),
                     (const qrt_quant *[LINEAR_INPUTS]){x_quant, w.quant});
}

value **pack_by_mask(check_case *c, value *key_bias)
{
    const dim *tokens = dim_symbol(c->builder.graph->dims, "tokens");
    node *pack = build_node(&c->builder, OP_PACK, ATTRS(ATTR_DIMS("tokens", &tokens, 1)),
                            VALUES(key_bias), NULL, PACK_OUTPUTS);
    return pack ? pack->outputs : NULL;
}

value *gather_rows(check_case *c, value *x, value *index)
{
    c->builder.name = "packing";
    value *gathered = BUILD(&c->builder, OP_GATHER_ROWS, x, index);
    c->builder.name = SUBJECT;
    return gathered;
}
