/* copy_channels, whose stages channel_copy in windows.h lists.
 *
 * One loop does all the work. It walks along a row if the rows are long, and otherwise down the
 * rows, since an image may have only a vector or two of channels. */
#ifndef QRT_CPU_WINDOW_COPY_H
#define QRT_CPU_WINDOW_COPY_H

#include "kernels/generic/window_epilogue.h"

/* Where the loop is in each array. The last two may be NULL. */
typedef struct copy_cursor {
    const float *x, *scales, *shifts;
    size_t column;
    float *values;
    uint8_t *quantized;
} copy_cursor;

/* How far each of them moves in one turn. */
typedef struct copy_steps {
    size_t x, scales, shifts, column, values, quantized;
} copy_steps;

/* The arguments that stay the same, as local copies, which the stores cannot alias. */
typedef struct copy_constants {
    const float *slopes, *multipliers;
    float least, greatest, qdq_inverse, qdq_min, qdq_max, qdq_scale;
    int32_t zero_point;
    bool has_qdq;
} copy_constants;

INLINE void copy_vectors(const copy_constants *k, bool is_rare, const copy_cursor *at, size_t count,
                         size_t lanes)
{
    floats v[GROUP];
    UNROLL (g, count)
        v[g] =
            mul_add(load_some(at->x + g * LANES, lanes), load_some(at->scales + g * LANES, lanes),
                    load_some(at->shifts + g * LANES, lanes));
    if (is_rare && k->slopes) {
        UNROLL (g, count)
            v[g] = choose(v[g] < 0, v[g] * load(k->slopes + at->column + g * LANES), v[g]);
    }
    UNROLL (g, count)
        v[g] = clamp(v[g], k->least, k->greatest);
    if (is_rare && k->has_qdq) {
        UNROLL (g, count)
            v[g] = round_within(v[g] * k->qdq_inverse, k->qdq_min, k->qdq_max) * k->qdq_scale;
    }
    if (at->values) {
        UNROLL (g, count)
            store_first(at->values + g * LANES, lanes, v[g]);
    }
    if (!at->quantized)
        return;
    UNROLL (g, count)
        v[g] *= load(k->multipliers + at->column + g * LANES);
    if (count == GROUP) {
        store_quantized_group(at->quantized, v, k->zero_point);
        return;
    }
    UNROLL (g, count)
        store_quantized(at->quantized + g * LANES * QUANTIZED_BYTES, lanes, v[g], k->zero_point);
}

INLINE copy_cursor advanced(copy_cursor at, copy_steps by, size_t turns)
{
    return (copy_cursor){at.x + by.x * turns,
                         at.scales + by.scales * turns,
                         at.shifts + by.shifts * turns,
                         at.column + by.column * turns,
                         at.values ? at.values + by.values * turns : NULL,
                         at.quantized ? at.quantized + by.quantized * turns : NULL};
}

/* Each turn copies `count` vectors of `lanes` elements. */
INLINE void copy_turns(const copy_constants *k, bool is_rare, copy_cursor at, copy_steps by,
                       size_t turns, size_t count, size_t lanes)
{
    for (size_t i = 0; i < turns; i++) {
        const copy_cursor here = advanced(at, by, i);
        copy_vectors(k, is_rare, &here, count, lanes);
    }
}

INLINE void copy_rows(const channel_copy *p, const copy_constants *k, bool is_rare, copy_cursor at,
                      copy_steps down)
{
    const size_t rows = p->rows, columns = p->columns, groups = columns / GROUP_LANES;
    const copy_steps across = {1, p->scales.first != NULL, p->shifts.first != NULL, 1,
                               1, QUANTIZED_BYTES};
    const copy_steps by_group = {
        GROUP_LANES, across.scales * GROUP_LANES,  across.shifts * GROUP_LANES, GROUP_LANES,
        GROUP_LANES, GROUP_LANES * QUANTIZED_BYTES};
    if (groups == 1)
        copy_turns(k, is_rare, at, down, rows, GROUP, LANES);
    for (size_t r = 0; groups > 1 && r < rows; r++)
        copy_turns(k, is_rare, advanced(at, down, r), by_group, groups, GROUP, LANES);
    size_t done = groups * GROUP_LANES;
    if (done + 2 * LANES <= columns) {
        copy_turns(k, is_rare, advanced(at, across, done), down, rows, 2, LANES);
        done += 2 * LANES;
    }
    if (done + LANES <= columns) {
        copy_turns(k, is_rare, advanced(at, across, done), down, rows, 1, LANES);
        done += LANES;
    }
    if (done < columns)
        copy_turns(k, is_rare, advanced(at, across, done), down, rows, 1, columns - done);
}

static void copy_channels(const channel_copy *p, const sink *to, size_t row, size_t column)
{
    /* Multiplying by 1 and adding -0 changes no bit, and is cheaper than a branch. */
    floats ones[GROUP], zeros[GROUP];
    FOR_GROUP (g) {
        ones[g] = splat(1);
        zeros[g] = -(floats){0};
    }
    const size_t stride = to->quantizer.stride;
    const copy_cursor at = {p->x,
                            p->scales.first ? p->scales.first : (const float *)ones,
                            p->shifts.first ? p->shifts.first : (const float *)zeros,
                            0,
                            to->values ? to->values + row * to->width + column : NULL,
                            to->quantized ? to->quantized + row * stride + column * QUANTIZED_BYTES
                                          : NULL};
    const copy_steps down = {p->stride, p->scales.stride, p->shifts.stride, 0, to->width, stride};
    const copy_constants k = {p->slopes,
                              to->quantized ? to->quantizer.multipliers + column : NULL,
                              p->least,
                              p->greatest,
                              p->qdq_inverse,
                              p->qdq_min,
                              p->qdq_max,
                              p->qdq_scale,
                              to->quantizer.zero_point,
                              p->qdq_scale != 0};
    if (k.slopes || k.has_qdq)
        copy_rows(p, &k, true, at, down);
    else
        copy_rows(p, &k, false, at, down);
}

#endif
