/* The kernels of Recurrence. They are pure, like those of kernels.h.
 *
 * A time step has one phase, or two in a GRU that resets its state before the product. A phase
 * multiplies a vector by the weights of some gates, and then updates the units from the sums.
 * The columns of that product are ordered [group of CELL_GROUP units][gate][unit], so that any run
 * of groups is a run of columns. */
#ifndef QRT_CPU_CELLS_H
#define QRT_CPU_CELLS_H

#include "kernels/kernels.h"

/* A block of units has a strip of columns for each gate. */
enum { CELL_GROUP = 16, BLOCK_UNITS = STRIP_COLUMNS, MOST_GATES = 4 };

/* A tile this short has too few sums to keep the multipliers busy. */
enum { FEW_ROWS = 2 };

/* The order of ONNX's gates, and of its activations f, g and h. */
enum { INPUT_GATE, OUTPUT_GATE, FORGET_GATE, CELL_GATE, LSTM_GATES };
enum { UPDATE_GATE, RESET_GATE, HIDDEN_GATE, GRU_GATES };
enum { FUNCTION_F, FUNCTION_G, FUNCTION_H, CELL_FUNCTIONS };

typedef enum phase_kind {
    PHASE_RNN,
    PHASE_LSTM,
    PHASE_GRU,       /* with `linear_before_reset` */
    PHASE_GRU_GATES, /* without: the update and reset gates... */
    PHASE_GRU_HIDDEN /* ...and then the hidden gate, from the state times the reset gate */
} phase_kind;

static inline size_t phase_gates(phase_kind kind)
{
    if (kind == PHASE_LSTM || kind == PHASE_GRU)
        return kind == PHASE_LSTM ? LSTM_GATES : GRU_GATES;
    return kind == PHASE_GRU_GATES ? HIDDEN_GATE : 1;
}

static inline size_t phase_column(size_t gates, size_t gate, size_t unit)
{
    return (unit / CELL_GROUP * gates + gate) * CELL_GROUP + unit % CELL_GROUP;
}

typedef enum function_kind {
    FUNCTION_SIGMOID,
    FUNCTION_TANH,
    FUNCTION_RELU,
    FUNCTION_HARD_SIGMOID,
    FUNCTION_KINDS
} function_kind;

typedef struct gate_function {
    function_kind kind;
    float alpha, beta;
} gate_function;

/* The first two are for the default activations, with no clip, peepholes or coupled gates. The
 * second approximates them, and needs one row of bytes and weights without zero points. */
typedef enum cell_style { CELL_PLAIN, CELL_ROUGH, CELL_GENERAL } cell_style;

/* The constants of one phase of one direction. */
typedef struct cell_phase {
    phase_kind kind;
    cell_style style;
    size_t size; /* the number of units */
    /* With 8-bit weights, the vector is multiplied as one row of bytes, or as two rows that hold
     * its high and low parts. 0 for floats. */
    size_t byte_rows;
    /* By column, for 8-bit weights: a product is (sum - offset) * scale * the vector's scale, plus
     * shift * the vector's total. `shifts` is NULL if the weights have no zero points. */
    const int32_t *offsets;
    const float *scales, *shifts;
    const float *reset_bias; /* padded; for a GRU */
    const float *peepholes;  /* padded, [gate][unit]; or NULL */
    gate_function functions[CELL_FUNCTIONS];
    float clip;
    bool coupled; /* the forget gate is 1 minus the input gate */
} cell_phase;

/* One sample at one time step. The arrays but `x` have room for whole groups of units. */
typedef struct cell_row {
    const float *x; /* the input's part of each gate, as [gate][unit] */
    const float *h;
    float *next_h;
    float *c;           /* an LSTM's cell state, or a GRU's state times its reset gate */
    float *update;      /* a GRU's update gate, between its two phases */
    float scale, total; /* of the vector that was multiplied, if it was quantized */
    size_t row, column; /* of the first unit in the sink */
} cell_row;

typedef struct cell_kernels {
    /* Like tile_set.multiply, with the same sums, for up to FEW_ROWS rows and whole strips of
     * TILE_BYTES or TILE_FLOATS. Neither resumes nor prefetches. */
    void (*multiply_few)(tile_kind kind, const tile *t);
    /* Writes `vector` as the phase's rows of bytes, `stride` apart and padded to whole groups. Sets
     * the scale and the total of `row`. The zero point is SIGNED_QUANTIZED_OFFSET. */
    void (*quantize)(const cell_phase *p, const float *vector, uint8_t *to, size_t stride,
                     cell_row *row);
    /* Updates the block of units from `first` on. `sums` has MOST_GATES strips for each row of the
     * product. If the phase ends a time step, the new state also goes to the sink. */
    void (*update)(const cell_phase *p, const cell_row *rows, size_t count, const int32_t *sums,
                   size_t first, const sink *y);
} cell_kernels;

extern const cell_kernels cells_portable, cells_avx2, cells_avx_vnni, cells_avx512,
    cells_avx512_vnni, cells_neon_dot;

#endif
