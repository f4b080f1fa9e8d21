/* A Conv as one step, computed by the indirect GEMM of kernels/windows.h.
 *
 * An output pixel has one run per tap, as long as a group has input channels. If that is only a few
 * bytes, as in a first layer, a whole row of taps is `merged` into one run. Each group's weights
 * are cut into strips of STRIP_COLUMNS columns; a depthwise layer counts as one group. An INT8
 * depthwise layer is `stacked` (see depthwise_line), and a run of its weights is a column of taps.
 *
 * An integer weight minus its zero point may not fit int8. It is then split into a sum of two or
 * three int8 terms, and all the runs are repeated for each term: one "pass" per term. */
#ifndef QRT_CPU_STEPS_CONV_CONVOLUTION_H
#define QRT_CPU_STEPS_CONV_CONVOLUTION_H

#include "steps/conv/window.h"

typedef struct convolution {
    window window;
    const qrt_operand *weight;
    image_view input;
    const char *padding; /* one run of zeros, or of the input's zero point */
    bool depthwise, merged, stacked;
    size_t groups, group_inputs, group_outputs;

    size_t passes, runs; /* `runs` is over all passes */
    size_t run_length, run_steps;
    size_t step_depth; /* the elements in a k-step */
    size_t lanes, group_strips;
    char *weights;
    int32_t *start;   /* per packed column: the initial sum, which cancels x's zero point */
    float sum_factor; /* converts to the epilogue's units; folded into FP32 weights */

    size_t block_rows; /* the most pixels in an item of work */
    slot_id residual;
    window_epilogue epilogue; /* the sink and the residual's address are set in each run */
    step_output output;
    struct convolution *next; /* in the program */
} convolution;

typedef struct strip {
    size_t group;
    size_t column, columns; /* among the result's channels */
    char *weights;
    size_t bytes;
    int32_t *start;
} strip;

static inline size_t column_bytes(const convolution *c)
{
    return c->runs * c->run_steps * (c->input.is_quantized ? c->step_depth : sizeof(float));
}

static inline size_t packed_columns(const convolution *c)
{
    return c->groups * round_up(c->group_outputs, c->lanes);
}

static inline strip strip_at(const convolution *c, size_t index)
{
    const size_t group = index / c->group_strips, first = index % c->group_strips * STRIP_COLUMNS;
    const size_t columns = smaller(c->group_outputs - first, STRIP_COLUMNS);
    const size_t packed = group * round_up(c->group_outputs, c->lanes) + first;
    return (strip){.group = group,
                   .column = group * c->group_outputs + first,
                   .columns = columns,
                   .weights = c->weights + packed * column_bytes(c),
                   .bytes = round_up(columns, c->lanes) * column_bytes(c),
                   .start = c->start + packed};
}

static inline float weight_scale(const qrt_operand *weight, size_t column)
{
    return weight->quant->scales[weight->quant->granularity == QRT_PER_CHANNEL ? column : 0];
}

/* ---- pack.c ---- */

/* Returns the number of passes that these integer weights need. */
size_t weight_passes(const lowering *l, const qrt_operand *weight);

/* ---- indirection.c ---- */

/* The bytes of indirection buffer per output pixel, including its border patches. */
size_t indirection_bytes(const convolution *c);

/* Fills the indirection buffer `table` for `count` pixels from `first` on, and points the next
 * TILE_ROWS entries at the padding. `table` has room for `stride` pixels; runs are `stride`
 * apart. */
void fill_indirection(const convolution *c, const window *opened, const char *input, size_t first,
                      size_t count, const char **table, size_t stride);

/* ---- depthwise.c: a stacked layer works line by line, with no indirection buffer ---- */

size_t lines_scratch_bytes(const convolution *c);

/* Fills in the fields that are the same for every item. */
depthwise_line start_lines(const convolution *c, const window *opened, void *scratch);

/* Computes a strip's sums into `t.sums` for `least` to `most` pixels from `first` on, stopping at
 * the end of a line if possible. Returns the number of pixels computed. */
size_t multiply_lines(depthwise_line t, const worker *w, const window *opened, const char *input,
                      size_t first, size_t least, size_t most);

/* ---- run.c ---- */

size_t convolution_block_rows(const convolution *c);
void run_convolution(const step *s, worker *w);
size_t convolution_scratch(const step *s, const kernel_set *kernels, const int64_t *capacity);

#endif
