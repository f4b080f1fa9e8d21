/* Lowers FakeQuantize and compressed weights to QuantizeLinear and DequantizeLinear where that is
 * equivalent, so that the products run in INT8. Otherwise they stay float arithmetic. */
#include "core/formats/openvino/layers.h"
#include "core/passes/rewrite.h"

#include <math.h>

/* Ranges are stored rounded, so a zero point derived from them is only nearly an integer. */
#define ZERO_POINT_SLACK 0.02

enum { BYTE_LEVELS = 256 };

/* Quantization parameters that vary only along a tensor's axes from `first` up to `end`. */
typedef struct channels {
    int first, end;
    int64_t count;
} channels;

static bool find_channels(const graph *g, const value *parameters, const value *x, channels *c)
{
    *c = (channels){.count = value_fixed_count(parameters)};
    const int missing = x->rank - parameters->rank;
    for (int axis = parameters->rank - 1; missing >= 0 && axis >= 0; axis--) {
        if (dim_is(parameters->shape[axis], 1))
            continue;
        c->first = missing + axis;
        c->end = c->end ? c->end : c->first + 1;
    }
    return missing >= 0 && c->count > 0 &&
           dim_is(dim_product(g->dims, x->shape + c->first, c->end - c->first), c->count);
}

/* The elements of the constant `v`, which must have `like`'s shape, or be a scalar that is repeated
 * to match a constant `like`; otherwise NULL. Only a constant's size is safe to allocate. */
static const double *spread(source_node *src, const value *v, const value *like)
{
    const double *given = constant_reals(src, v);
    if (!given || same_shape(v, like))
        return given;
    if (value_fixed_count(v) != 1 || !constant_reals(src, like))
        return NULL;
    double *repeated = ARENA_NEW(src->scratch, double, (size_t)value_fixed_count(like));
    for (int64_t i = 0; i < value_fixed_count(like); i++)
        repeated[i] = *given;
    return repeated;
}

/* Makes a constant of `type`. NULL if a float is not finite, or an integer does not nearly fit. */
static value *channel_constant(source_node *src, const double *numbers, int64_t count,
                               qrt_type type)
{
    tensor t = {type,
                count > 1,
                {count},
                arena_alloc(src->builder.graph->arena, (size_t)count, type_bytes(type))};
    for (int64_t i = 0; i < count; i++) {
        element_set_real(t.data, type, i, type == QRT_F32 ? numbers[i] : rint(numbers[i]));
        const double kept = element_real(t.data, type, i);
        if (type == QRT_F32 ? !isfinite(kept) : !(fabs(kept - numbers[i]) <= ZERO_POINT_SLACK))
            return NULL;
    }
    return graph_constant(src->builder.graph, src->name, &t);
}

/* Reshapes `x` so that its channel axes are one axis. */
static value *join_channels(builder *b, value *x, const channels *c)
{
    if (c->end - c->first <= 1)
        return x;
    const dim *shape[QRT_MAX_RANK];
    int rank = 0;
    for (int axis = 0; axis < x->rank; axis++)
        if (axis <= c->first || axis >= c->end)
            shape[rank++] =
                axis == c->first ? dim_constant(b->graph->dims, c->count) : x->shape[axis];
    return build_reshape(b, x, shape, rank);
}

static value *dequantize(builder *b, value *quantized, const channels *c, value *scales,
                         value *zero_points, const value *like)
{
    value *reals = BUILD_WITH(b, OP_DEQUANTIZE, ATTRS(ATTR_INT("axis", c->first)), quantized,
                              scales, zero_points);
    return build_cast(b, build_reshape(b, reals, like->shape, like->rank), like->type);
}

value *dequantized_weights(source_node *src)
{
    value *centred = source_input(src, 0), *factors = source_input(src, 1);
    const node *shift = producer_of(centred, OP_SUB);
    const node *cast = producer_of(shift ? shift->inputs[0] : centred, OP_CAST);
    value *quantized = cast ? cast->inputs[0] : NULL;
    channels c;
    if (!quantized || !quantized->data ||
        (quantized->type != QRT_I8 && quantized->type != QRT_U8) || !type_is_float(centred->type) ||
        !same_shape(quantized, centred) ||
        !find_channels(src->builder.graph, factors, quantized, &c))
        return NULL;
    const double *steps = constant_reals(src, factors);
    const double *zeros = spread(
        src, shift ? shift->inputs[1] : graph_scalar(src->builder.graph, QRT_F32, 0), factors);
    value *scales = steps ? channel_constant(src, steps, c.count, QRT_F32) : NULL;
    value *zero_points = zeros ? channel_constant(src, zeros, c.count, quantized->type) : NULL;
    if (!scales || !zero_points)
        return NULL;
    builder *b = &src->builder;
    return dequantize(b, join_channels(b, quantized, &c), &c, scales, zero_points, centred);
}

/* ---- FakeQuantize ---- */

enum { X, INPUT_LOW, INPUT_HIGH, OUTPUT_LOW, OUTPUT_HIGH, FAKE_QUANTIZE_INPUTS };

static bool is_weight(const value *x)
{
    while (x->producer && (x->producer->op == OP_CAST || op_has(x->producer->op, TRAIT_VIEW)))
        x = x->producer->inputs[0];
    return x->data != NULL;
}

/* FakeQuantize as QDQ. NULL unless the input and output ranges are equal constants, there are at
 * most 256 levels, and one level is 0. */
static value *lower_to_qdq(source_node *src, int64_t levels)
{
    builder *b = &src->builder;
    value *x = source_input(src, X);
    const value *widest = source_input(src, INPUT_HIGH);
    const double *bounds[FAKE_QUANTIZE_INPUTS];
    channels c;
    if (levels > BYTE_LEVELS || !find_channels(b->graph, widest, x, &c))
        return NULL;
    for (size_t slot = INPUT_LOW; slot <= OUTPUT_HIGH; slot++) {
        bounds[slot] = spread(src, source_input(src, slot), widest);
        if (!bounds[slot])
            return NULL;
    }
    const qrt_type type = is_weight(x) ? QRT_I8 : QRT_U8;
    const int64_t lowest = type == QRT_I8 ? -(levels / 2) : 0;
    double *steps = ARENA_NEW(src->scratch, double, 2 * (size_t)c.count), *zeros = steps + c.count;
    for (int64_t i = 0; i < c.count; i++) {
        const double low = bounds[INPUT_LOW][i], high = bounds[INPUT_HIGH][i];
        if (low != bounds[OUTPUT_LOW][i] || high != bounds[OUTPUT_HIGH][i] || !(high > low))
            return NULL;
        steps[i] = (high - low) / (double)(levels - 1);
        zeros[i] = (double)lowest - low / steps[i];
    }
    value *scales = channel_constant(src, steps, c.count, QRT_F32);
    value *zero_points = channel_constant(src, zeros, c.count, type);
    if (!scales || !zero_points)
        return NULL;
    value *held = x;
    if (levels < BYTE_LEVELS)
        held = BUILD(b, OP_MIN, BUILD(b, OP_MAX, x, source_input(src, INPUT_LOW)),
                     source_input(src, INPUT_HIGH));
    value *quantized =
        BUILD_WITH(b, OP_QUANTIZE, ATTRS(ATTR_INT("axis", c.first)),
                   join_channels(b, build_cast(b, held, QRT_F32), &c), scales, zero_points);
    return dequantize(b, quantized, &c, scales, zero_points, x);
}

static value *lower_fake_quantize(source_node *src)
{
    builder *b = &src->builder;
    value *const *given = src->inputs.items;
    const int64_t levels = layer_int(src, "levels", 0);
    if (levels < 2)
        return source_fail(src, QRT_INVALID, "needs at least two levels");
    value *qdq = lower_to_qdq(src, levels);
    if (qdq)
        return qdq;
    value *zero = number_like(b, given[X], 0),
          *top = number_like(b, given[X], (double)(levels - 1));
    value *span = BUILD(b, OP_SUB, given[INPUT_HIGH], given[INPUT_LOW]);
    value *factor =
        BUILD(b, OP_WHERE, BUILD(b, OP_EQUAL, span, zero), zero, BUILD(b, OP_DIV, top, span));
    value *step = BUILD(b, OP_DIV, BUILD(b, OP_SUB, given[OUTPUT_HIGH], given[OUTPUT_LOW]), top);
    value *level = BUILD(b, OP_MUL, BUILD(b, OP_SUB, given[X], given[INPUT_LOW]), factor);
    level = BUILD(b, OP_ROUND, BUILD(b, OP_CLIP, level, zero, top));
    return BUILD(b, OP_ADD, BUILD(b, OP_MUL, level, step), given[OUTPUT_LOW]);
}

const lowered_op quantized_layers[] = {
    {"FakeQuantize", FAKE_QUANTIZE_INPUTS, FAKE_QUANTIZE_INPUTS, 1, lower_fake_quantize, NULL},
    {0},
};
