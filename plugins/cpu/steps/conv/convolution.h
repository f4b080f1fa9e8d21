/* A Conv as one step, in the terms of kernels/windows.h.
 *
 * A pixel's runs are its taps, each as long as a group has channels. Where that would be a few
 * bytes, as in a first layer, a whole row of taps is one run. Each group's weights are cut into
 * strips of STRIP_COLUMNS columns; a depthwise layer counts as one group. If it reads codes it is
 * `stacked`, and a run of its weights is a column of taps.
 *
 * Integer weights less their zero point may not fit a byte. They are then the sum of two or three
 * that do, and the runs are repeated for each such pass. */
#ifndef QRT_CPU_STEPS_CONV_CONVOLUTION_H
#define QRT_CPU_STEPS_CONV_CONVOLUTION_H

#include "steps/conv/window.h"

typedef struct convolution {
    window window;
    const qrt_operand *weight;
    pixels input;
    const char *padding; /* a run of elements that stand for zero */
    bool depthwise, merged, stacked;
    size_t groups, group_inputs, group_outputs;

    size_t passes, runs; /* `runs` is over all passes */
    size_t run_length, run_steps;
    size_t step_depth; /* the elements in a step */
    size_t lanes, group_strips;
    char *weights;
    int32_t *start;   /* for each packed column, what takes the input's zero point out of its sum */
    float sum_factor; /* into the epilogue's unit; float weights are packed with it */

    size_t block_rows; /* the most pixels in an item of work */
    slot_id residual;
    window_epilogue epilogue; /* without its addresses */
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

/* ---- convolution_pack.c ---- */

/* How many bytes each of these integer weights must be split into. */
size_t weight_passes(const qrt_operand *weight);

/* ---- convolution_sources.c ---- */

/* What the table of sources takes for each pixel, with what it may point to. */
size_t source_bytes_per_pixel(const convolution *c);

/* Fills `table`, whose runs are `stride` apart, for `count` pixels from `first` on, and gives the
 * TILE_ROWS after them harmless sources. The table has `stride` pixels' worth of room. */
void find_sources(const convolution *c, const window *opened, const char *input, size_t first,
                  size_t count, const char **table, size_t stride);

/* ---- convolution_lines.c: a stacked layer has these in place of a table of sources ---- */

size_t lines_scratch_bytes(const convolution *c);

/* All but the parts that differ from item to item. */
depthwise_line start_lines(const convolution *c, const window *opened, void *scratch);

/* Gives `t.sums` a strip's sums for at least `least` and at most `most` pixels from `first` on. It
 * stops at the end of a line where it can, and returns how many it has done. */
size_t multiply_lines(depthwise_line t, const worker *w, const window *opened, const char *input,
                      size_t first, size_t least, size_t most);

/* ---- convolution_run.c ---- */

size_t convolution_block_rows(const convolution *c);
void run_convolution(const step *s, worker *w);
size_t convolution_scratch(const step *s, const kernel_set *kernels, const int64_t *capacity);

#endif
