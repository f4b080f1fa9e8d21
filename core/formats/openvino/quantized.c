/* FakeQuantize and compressed weights, as QuantizeLinear and DequantizeLinear where those mean the
 * same, so that the products run in INT8. Otherwise they stay arithmetic on floats. */
#include "core/formats/openvino/layers.h"

#include <math.h>

/* Ranges are stored rounded, so a zero point comes out only nearly whole. */
#define ZERO_POINT_SLACK 0.02

enum { BYTE_LEVELS = 256 };

/* Parameters that broadcast to a tensor and vary along its axes `first` up to `end`, and no others.
 */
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

/* NULL unless `v` is a constant with the shape of `like`, or both are constants and it has one
 * element. A file may state any shape for what is not a constant. */
static const double *spread(source_node *d, const value *v, const value *like)
{
    const double *given = constant_reals(d, v);
    if (!given || same_shape(v, like))
        return given;
    if (value_fixed_count(v) != 1 || !constant_reals(d, like))
        return NULL;
    double *repeated = ARENA_NEW(d->scratch, double, (size_t)value_fixed_count(like));
    for (int64_t i = 0; i < value_fixed_count(like); i++)
        repeated[i] = *given;
    return repeated;
}

/* NULL if a number is not finite or, for integers, is not nearly one of `type`. */
static value *channel_constant(source_node *d, const double *numbers, int64_t count, qrt_type type)
{
    tensor t = {type,
                count > 1,
                {count},
                arena_alloc(d->builder.graph->arena, (size_t)count, type_bytes(type))};
    for (int64_t i = 0; i < count; i++) {
        element_set_real(t.data, type, i, type == QRT_F32 ? numbers[i] : rint(numbers[i]));
        const double kept = element_real(t.data, type, i);
        if (type == QRT_F32 ? !isfinite(kept) : !(fabs(kept - numbers[i]) <= ZERO_POINT_SLACK))
            return NULL;
    }
    return graph_constant(d->builder.graph, d->name, &t);
}

/* `x` with its channels as one axis. */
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

static value *dequantize(builder *b, value *codes, const channels *c, value *scales,
                         value *zero_points, const value *like)
{
    value *reals =
        BUILD_WITH(b, OP_DEQUANTIZE, ATTRS(ATTR_INT("axis", c->first)), codes, scales, zero_points);
    return build_cast(b, build_reshape(b, reals, like->shape, like->rank), like->type);
}

value *dequantized_weights(source_node *d)
{
    value *centred = source_input(d, 0), *factors = source_input(d, 1);
    const node *shift =
        centred->producer && centred->producer->op == OP_SUB ? centred->producer : NULL;
    const node *cast = (shift ? shift->inputs[0] : centred)->producer;
    value *codes = cast && cast->op == OP_CAST ? cast->inputs[0] : NULL;
    channels c;
    if (!codes || !codes->data || (codes->type != QRT_I8 && codes->type != QRT_U8) ||
        !type_is_float(centred->type) || !same_shape(codes, centred) ||
        !find_channels(d->builder.graph, factors, codes, &c))
        return NULL;
    const double *steps = constant_reals(d, factors);
    const double *zeros =
        spread(d, shift ? shift->inputs[1] : graph_scalar(d->builder.graph, QRT_F32, 0), factors);
    value *scales = steps ? channel_constant(d, steps, c.count, QRT_F32) : NULL;
    value *zero_points = zeros ? channel_constant(d, zeros, c.count, codes->type) : NULL;
    if (!scales || !zero_points)
        return NULL;
    builder *b = &d->builder;
    return dequantize(b, join_channels(b, codes, &c), &c, scales, zero_points, centred);
}

/* ---- FakeQuantize ---- */

enum { X, INPUT_LOW, INPUT_HIGH, OUTPUT_LOW, OUTPUT_HIGH, FAKE_QUANTIZE_INPUTS };

static bool is_weight(const value *x)
{
    while (x->producer && (x->producer->op == OP_CAST || op_has(x->producer->op, TRAIT_VIEW)))
        x = x->producer->inputs[0];
    return x->data != NULL;
}

/* NULL unless the ranges are equal constants whose levels are bytes, with one of them at 0. */
static value *round_to_bytes(source_node *d, int64_t levels)
{
    builder *b = &d->builder;
    value *x = source_input(d, X);
    const value *widest = source_input(d, INPUT_HIGH);
    const double *bounds[FAKE_QUANTIZE_INPUTS];
    channels c;
    if (levels > BYTE_LEVELS || !find_channels(b->graph, widest, x, &c))
        return NULL;
    for (size_t slot = INPUT_LOW; slot <= OUTPUT_HIGH; slot++) {
        bounds[slot] = spread(d, source_input(d, slot), widest);
        if (!bounds[slot])
            return NULL;
    }
    const qrt_type type = is_weight(x) ? QRT_I8 : QRT_U8;
    const int64_t lowest_code = type == QRT_I8 ? -(levels / 2) : 0;
    double *steps = ARENA_NEW(d->scratch, double, 2 * (size_t)c.count), *zeros = steps + c.count;
    for (int64_t i = 0; i < c.count; i++) {
        const double low = bounds[INPUT_LOW][i], high = bounds[INPUT_HIGH][i];
        if (low != bounds[OUTPUT_LOW][i] || high != bounds[OUTPUT_HIGH][i] || !(high > low))
            return NULL;
        steps[i] = (high - low) / (double)(levels - 1);
        zeros[i] = (double)lowest_code - low / steps[i];
    }
    value *scales = channel_constant(d, steps, c.count, QRT_F32);
    value *zero_points = channel_constant(d, zeros, c.count, type);
    if (!scales || !zero_points)
        return NULL;
    value *held = x;
    if (levels < BYTE_LEVELS)
        held = BUILD(b, OP_MIN, BUILD(b, OP_MAX, x, source_input(d, INPUT_LOW)),
                     source_input(d, INPUT_HIGH));
    value *codes =
        BUILD_WITH(b, OP_QUANTIZE, ATTRS(ATTR_INT("axis", c.first)),
                   join_channels(b, build_cast(b, held, QRT_F32), &c), scales, zero_points);
    return dequantize(b, codes, &c, scales, zero_points, x);
}

static value *lower_fake_quantize(source_node *d)
{
    builder *b = &d->builder;
    value *const *given = d->inputs.items;
    const int64_t levels = layer_int(d, "levels", 0);
    if (levels < 2)
        return source_fail(d, QRT_INVALID, "needs at least two levels");
    value *bytes = round_to_bytes(d, levels);
    if (bytes)
        return bytes;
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
