/* Fourier transforms, and the windows and mel filters that go with them. */
#include "core/formats/lower/source_node.h"

#include <math.h>

enum { OPSET_DFT_AXIS_INPUT = 20, OPSET_HAMMING_COEFFICIENTS = 29 };

static value *lower_dft(source_node *src)
{
    enum { DFT_AXIS = DFT_LENGTH + 1 };
    const value *given = source_input(src, DFT_AXIS);
    int64_t axis = src->opset < OPSET_DFT_AXIS_INPUT ? source_int(src, "axis", 1) : -2;
    if (given) {
        const dim *known =
            value_fixed_count(given) == 1 ? value_element(src->builder.graph, given, 0) : NULL;
        if (!known || known->kind != DIM_CONSTANT)
            return source_fail(src, QRT_UNSUPPORTED, "its axis must be a constant scalar");
        axis = known->value;
    }
    const int64_t inverse = source_int(src, "inverse", 0),
                  onesided = source_int(src, "onesided", 0);
    return BUILD_WITH(&src->builder, OP_DFT,
                      ATTRS(ATTR_INT("axis", axis), ATTR_INT("inverse", inverse != 0),
                            ATTR_INT("onesided", onesided != 0)),
                      source_required(src, DFT_X), source_input(src, DFT_LENGTH));
}

/* PyTorch leaves out the last axis of a real signal. */
static value *lower_stft(source_node *src)
{
    builder *b = &src->builder;
    value *signal = source_required(src, STFT_SIGNAL);
    if (signal->rank == 2)
        signal = BUILD(b, OP_UNSQUEEZE, signal, graph_int64s(b->graph, (int64_t[]){2}, 1));
    return BUILD_WITH(b, OP_STFT, source_take_rest(src), signal, source_required(src, STFT_STEP),
                      source_input(src, STFT_WINDOW), source_input(src, STFT_LENGTH));
}

/* The input as a scalar of `type`. */
static value *scalar_input(source_node *src, size_t slot, qrt_type type)
{
    builder *b = &src->builder;
    return build_cast(b, build_reshape(b, source_required(src, slot), NULL, 0), type);
}

/* 0, 1, ... up to the int64 scalar `count`, as `type`. */
static value *count_up(builder *b, value *count, qrt_type type)
{
    value *range = BUILD(b, OP_RANGE, number_like(b, count, 0), count, number_like(b, count, 1));
    return build_cast(b, range, type);
}

/* Each window is a0 - a1 cos(angle) + a2 cos(2 angle). */
static value *lower_window(source_node *src)
{
    builder *b = &src->builder;
    double a[] = {0.5, 0.5, 0};
    if (strcmp(src->op, "BlackmanWindow") == 0) {
        a[0] = 0.42;
        a[2] = 0.08;
    } else if (strcmp(src->op, "HammingWindow") == 0) {
        const bool adjustable = src->opset >= OPSET_HAMMING_COEFFICIENTS;
        a[0] = adjustable ? source_float(src, "alpha", 0.54F) : 25.0 / 46;
        a[1] = adjustable ? source_float(src, "beta", 0.46F) : 21.0 / 46;
    }
    value *size = scalar_input(src, 0, QRT_I64);
    value *period =
        offset_by(b, build_cast(b, size, QRT_F32), source_int(src, "periodic", 1) ? 0 : -1);
    value *angles = times(b, BUILD(b, OP_DIV, count_up(b, size, QRT_F32), period), 2 * M_PI);
    value *y = offset_by(b, times(b, BUILD(b, OP_COS, angles), -a[1]), a[0]);
    if (a[2] != 0)
        y = BUILD(b, OP_ADD, y, times(b, BUILD(b, OP_COS, times(b, angles, 2)), a[2]));
    return source_cast(src, y, "output_datatype", QRT_F32);
}

#define MEL_KNEE_HERTZ 700.0

/* The mel scale, up to a factor that cancels. */
static value *mel_of(builder *b, value *hertz)
{
    return BUILD(b, OP_LOG, offset_by(b, times(b, hertz, 1 / MEL_KNEE_HERTZ), 1));
}

/* Filter i is a triangle over the frequency bins of points i, i + 1 and i + 2 of the mel scale. */
static value *lower_mel_weights(source_node *src)
{
    enum { FILTERS, LENGTH, SAMPLE_RATE, LOWEST, HIGHEST };
    builder *b = &src->builder;
    value *filters = scalar_input(src, FILTERS, QRT_I64),
          *length = scalar_input(src, LENGTH, QRT_I64);
    value *lowest = mel_of(b, scalar_input(src, LOWEST, QRT_F64));
    value *span = BUILD(b, OP_SUB, mel_of(b, scalar_input(src, HIGHEST, QRT_F64)), lowest);
    value *step = BUILD(b, OP_DIV, span, offset_by(b, build_cast(b, filters, QRT_F64), 2));
    value *corners[3];
    for (int i = 0; i < 3; i++) {
        value *mel =
            plus(b, BUILD(b, OP_MUL, offset_by(b, count_up(b, filters, QRT_F64), i), step), lowest);
        value *hertz = times(b, offset_by(b, BUILD(b, OP_EXP, mel), -1), MEL_KNEE_HERTZ);
        value *scaled = BUILD(b, OP_MUL, hertz, offset_by(b, build_cast(b, length, QRT_F64), 1));
        corners[i] =
            BUILD(b, OP_FLOOR, BUILD(b, OP_DIV, scaled, scalar_input(src, SAMPLE_RATE, QRT_F64)));
    }
    value *count = offset_by(b, BUILD(b, OP_DIV, length, number_like(b, length, 2)), 1);
    value *bins = along_axis(b, count_up(b, count, QRT_F64), 0, 2);
    value *away = BUILD(b, OP_SUB, bins, corners[1]), *one = number_like(b, away, 1);
    value *slopes[2];
    for (int side = 0; side < 2; side++) {
        value *width = BUILD(b, OP_MAX, BUILD(b, OP_SUB, corners[side + 1], corners[side]), one);
        slopes[side] = BUILD(b, side ? OP_SUB : OP_ADD, one, BUILD(b, OP_DIV, away, width));
    }
    value *y = BUILD(b, OP_MAX, BUILD(b, OP_MIN, slopes[0], slopes[1]), number_like(b, away, 0));
    return source_cast(src, y, "output_datatype", QRT_F32);
}

const lowered_op signal_ops[] = {
    {"DFT", 1, 3, 1, lower_dft, "a constant axis"},
    {"STFT", 2, STFT_INPUTS, 1, lower_stft, NULL},
    {"HannWindow", 1, 1, 1, lower_window, NULL},
    {"HammingWindow", 1, 1, 1, lower_window, NULL},
    {"BlackmanWindow", 1, 1, 1, lower_window, NULL},
    {"MelWeightMatrix", 5, 5, 1, lower_mel_weights, NULL},
    {0},
};
