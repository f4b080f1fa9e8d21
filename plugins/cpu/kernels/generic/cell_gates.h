/* The gates of RNN, GRU and LSTM, on vectors of units.
 *
 * An activation is a long chain of dependent instructions. So each function here takes up to GROUP
 * vectors through one link of the chain before it starts the next. */
#ifndef QRT_CPU_CELL_GATES_H
#define QRT_CPU_CELL_GATES_H

#include "kernels/generic/emit.h"
#include "kernels/generic/functions.h"

/* The steps of a quantized state's low part in one step of its high part. */
#define LOW_STEPS (2.0F * INT8_MAX)

enum { SUMS_STRIDE = MOST_GATES * STRIP_COLUMNS };

/* Some neighbouring units of one row. The first three members are constants once inlined. */
typedef struct units {
    phase_kind kind;
    cell_style style;
    size_t vectors; /* 1 or GROUP */
    const cell_phase *phase;
    const cell_row *row;
    const int32_t *sums; /* of the row, at the block's first column */
    size_t first;        /* the block's first unit */
    size_t at;           /* the first of these units, a multiple of their vectors' lanes */
    size_t count;        /* the units in each vector */
} units;

#define FOR_UNIT_VECTORS(v, u) UNROLL (v, (u)->vectors)

/* ---- Activations ---- */

/* Beyond this power of two, a gate is 0 or 1 to within 1e-18. Products of gates stay normal. */
#define GATE_POWER_LIMIT 60.0F

/* 1 / (1 + e^(-slope x)), in fewer operations than `sigmoid`. */
INLINE void logistic(const units *u, float slope, floats x[GROUP])
{
    FOR_UNIT_VECTORS(v, u)
    x[v] = clamp(x[v] * (float)(-M_LOG2E * slope), -GATE_POWER_LIMIT, GATE_POWER_LIMIT);
    FOR_UNIT_VECTORS(v, u)
    x[v] = power_of_two(x[v], u->style == CELL_ROUGH);
    FOR_UNIT_VECTORS(v, u)
    x[v] = 1 / (1 + x[v]);
}

static floats any_function(const gate_function *f, floats x)
{
    if (f->kind == FUNCTION_HARD_SIGMOID)
        return clamp(mul_add(x, splat(f->alpha), splat(f->beta)), 0, 1);
    if (f->kind == FUNCTION_RELU)
        return maximum(splat(0), x);
    return f->kind == FUNCTION_TANH ? hyperbolic_tangent(x) : sigmoid(x);
}

INLINE void activate(const units *u, size_t which, floats x[GROUP])
{
    const cell_phase *p = u->phase;
    if (u->style == CELL_GENERAL) {
        FOR_UNIT_VECTORS(v, u)
        x[v] = any_function(&p->functions[which],
                            which == FUNCTION_H ? x[v] : clamp(x[v], -p->clip, p->clip));
    } else if (which == FUNCTION_F && u->kind != PHASE_RNN) {
        logistic(u, 1, x);
    } else if (u->style == CELL_ROUGH) {
        logistic(u, 2, x);
        FOR_UNIT_VECTORS(v, u)
        x[v] = mul_add(x[v], splat(2), splat(-1));
    } else {
        FOR_UNIT_VECTORS(v, u)
        x[v] = hyperbolic_tangent(x[v]);
    }
}

/* ---- A gate's operands ---- */

INLINE floats own(const units *u, const float *array, size_t v)
{
    return load(array + u->at + v * LANES);
}

INLINE void set_own(const units *u, float *array, size_t v, floats value)
{
    store(array + u->at + v * LANES, value);
}

INLINE floats from_input(const units *u, size_t gate, size_t v)
{
    return load_some(u->row->x + gate * u->phase->size + u->at + v * LANES, u->count);
}

/* The state's product with the weights, plus `addend`. `gate` counts among the phase's own. */
INLINE floats from_state(const units *u, size_t gate, size_t v, floats addend)
{
    const cell_phase *p = u->phase;
    const size_t gates = phase_gates(u->kind);
    const size_t within =
        phase_column(gates, 0, u->at - u->first) + phase_column(gates, gate, v * LANES);
    const size_t column = u->first * gates + within;
    const bool rough = u->style == CELL_ROUGH;
    if (!rough && !p->byte_rows)
        return load(u->sums + within) + addend;
    const ints offsets = load_ints(p->offsets + column);
    floats sum = to_floats(load_ints(u->sums + within) - offsets);
    if (!rough && p->byte_rows == 2)
        sum = mul_add(to_floats(load_ints(u->sums + SUMS_STRIDE + within) - offsets),
                      splat(1 / LOW_STEPS), sum);
    if (!rough && p->shifts)
        addend = mul_add(load(p->shifts + column), splat(u->row->total), addend);
    return mul_add(sum, load(p->scales + column) * u->row->scale, addend);
}

INLINE void compute_gate(const units *u, size_t gate, size_t function, floats y[GROUP])
{
    const float *peepholes = u->style == CELL_GENERAL ? u->phase->peepholes : NULL;
    FOR_UNIT_VECTORS(v, u)
    {
        y[v] = from_state(u, gate, v, from_input(u, gate, v));
        if (peepholes && gate != CELL_GATE)
            y[v] =
                mul_add(own(u, peepholes + gate * u->phase->size, v), own(u, u->row->c, v), y[v]);
    }
    activate(u, function, y);
}

/* ---- The cells ---- */

INLINE void update_lstm(const units *u, floats h[GROUP])
{
    floats admitted[GROUP], gate[GROUP];
    compute_gate(u, INPUT_GATE, FUNCTION_F, admitted);
    compute_gate(u, CELL_GATE, FUNCTION_G, h);
    compute_gate(u, FORGET_GATE, FUNCTION_F, gate);
    const bool coupled = u->style == CELL_GENERAL && u->phase->coupled;
    FOR_UNIT_VECTORS(v, u)
    {
        h[v] =
            mul_add(coupled ? 1 - admitted[v] : gate[v], own(u, u->row->c, v), admitted[v] * h[v]);
        set_own(u, u->row->c, v, h[v]);
    }
    compute_gate(u, OUTPUT_GATE, FUNCTION_F, gate);
    activate(u, FUNCTION_H, h);
    FOR_UNIT_VECTORS(v, u)
    h[v] *= gate[v];
}

INLINE void update_gru(const units *u, floats h[GROUP])
{
    const cell_row *row = u->row;
    floats update[GROUP] = {0}, reset[GROUP] = {0};
    if (u->kind != PHASE_GRU_HIDDEN) {
        compute_gate(u, RESET_GATE, FUNCTION_F, reset);
        compute_gate(u, UPDATE_GATE, FUNCTION_F, update);
    }
    FOR_UNIT_VECTORS(v, u)
    {
        const floats bias = own(u, u->phase->reset_bias, v);
        if (u->kind == PHASE_GRU) {
            h[v] = mul_add(reset[v], from_state(u, HIDDEN_GATE, v, bias),
                           from_input(u, HIDDEN_GATE, v));
        } else if (u->kind == PHASE_GRU_HIDDEN) {
            h[v] = from_state(u, 0, v, from_input(u, HIDDEN_GATE, v) + bias);
            update[v] = own(u, row->update, v);
        } else {
            set_own(u, row->c, v, reset[v] * own(u, row->h, v));
            set_own(u, row->update, v, update[v]);
        }
    }
    if (u->kind == PHASE_GRU_GATES)
        return;
    activate(u, FUNCTION_G, h);
    FOR_UNIT_VECTORS(v, u)
    h[v] = mul_add(update[v], own(u, row->h, v) - h[v], h[v]);
}

INLINE void update_units(units u, size_t vectors, size_t count, const sink *y)
{
    u.vectors = vectors;
    u.count = count;
    floats h[GROUP] = {0};
    if (u.kind == PHASE_LSTM)
        update_lstm(&u, h);
    else if (u.kind == PHASE_RNN)
        compute_gate(&u, 0, FUNCTION_F, h);
    else
        update_gru(&u, h);
    if (u.kind == PHASE_GRU_GATES)
        return;
    FOR_UNIT_VECTORS(v, &u)
    set_own(&u, u.row->next_h, v, h[v]);
    FOR_UNIT_VECTORS(v, &u)
    emit(y, u.row->row, u.row->column + u.at + v * LANES, count, h[v]);
}

/* Works on copies, which the compiler need not read again after each store. */
INLINE void update_rows(phase_kind kind, cell_style style, units all, size_t count, const sink *y)
{
    const cell_phase phase = *all.phase;
    const sink to = *y;
    const size_t stride = larger(phase.byte_rows, 1) * SUMS_STRIDE;
    const size_t end = smaller(all.first + BLOCK_UNITS, phase.size);
    for (size_t r = 0; r < count; r++) {
        const cell_row row = all.row[r];
        units u = {kind, style, 0, &phase, &row, all.sums + r * stride, all.first, all.first, 0};
        for (; style != CELL_GENERAL && u.at + GROUP_LANES <= end; u.at += GROUP_LANES)
            update_units(u, GROUP, LANES, &to);
        for (; u.at < end; u.at += LANES)
            update_units(u, 1, smaller(end - u.at, LANES), &to);
    }
}

INLINE void update_in_style(cell_style style, units u, size_t count, const sink *y)
{
    if (u.kind == PHASE_LSTM)
        update_rows(PHASE_LSTM, style, u, count, y);
    else if (u.kind == PHASE_GRU)
        update_rows(PHASE_GRU, style, u, count, y);
    else if (u.kind == PHASE_GRU_GATES)
        update_rows(PHASE_GRU_GATES, style, u, count, y);
    else if (u.kind == PHASE_GRU_HIDDEN)
        update_rows(PHASE_GRU_HIDDEN, style, u, count, y);
    else
        update_rows(PHASE_RNN, style, u, count, y);
}

static void update_cells(const cell_phase *p, const cell_row *rows, size_t count,
                         const int32_t *sums, size_t first, const sink *y)
{
    const units u = {.kind = p->kind, .phase = p, .row = rows, .sums = sums, .first = first};
    if (p->style == CELL_ROUGH)
        update_in_style(CELL_ROUGH, u, count, y);
    else if (p->style == CELL_PLAIN)
        update_in_style(CELL_PLAIN, u, count, y);
    else
        update_rows(p->kind, CELL_GENERAL, u, count, y);
}

#endif
