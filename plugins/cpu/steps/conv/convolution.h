/* A Conv as one step, computed by the indirect GEMM of kernels/windows.h.
 *
 * An output pixel has one run per tap, as long as a group has input channels. If that is only a few
 * bytes, as in a first layer, a whole row of taps is `merged` into one run. Each group's weights
 * are cut into strips of STRIP_COLUMNS columns; a depthwise layer counts as one group, or as one
 * for each phase of its interleaving. An INT8 depthwise layer is `stacked` (see depthwise_line),
 * and a run of its weights is a column of taps.
 *
 * Groups that would leave half a vector of columns empty are "gathered": they are packed side by
 * side as one group, and each column reads its own part of the run.
 *
 * An INT8 layer with that few columns in all is "folded": one row of the GEMM gives several
 * neighbouring pixels, from a window that covers all of theirs. They are stored as phases,
 * which multiply any that the layer already has along a line.
 *
 * An integer weight minus its zero point may not fit int8. It is then split into a sum of two or
 * three int8 terms, and all the runs are repeated for each term: one "pass" per term.
 *
 * Long stretches of k-steps whose weights are all zero are skipped. They make up most of any later
 * pass, and the taps that a phase of a ConvTranspose lacks. */
#ifndef QRT_CPU_STEPS_CONV_CONVOLUTION_H
#define QRT_CPU_STEPS_CONV_CONVOLUTION_H

#include "steps/conv/window.h"
#include "steps/pixels/tail.h"

enum conv_input { X, WEIGHT, BIAS, RESIDUAL };

/* A Transpose, and perhaps Slices, after the Conv, which turn groups of its channels into
 * neighbouring pixels. That is how a ConvTranspose or a DepthToSpace reaches the plugin. Each group
 * is a "phase". The columns are packed phase by phase, and stored straight to their final places.
 */
typedef struct interleaving {
    size_t node_count; /* 0 if there is none */
    size_t factors[IMAGE_AXES], phases;
    bool phase_is_minor;          /* the file orders the columns by channel, and then by phase */
    const qrt_operand *uncropped; /* the first Slice's input, or NULL */
    const qrt_operand *result;
    bool joined; /* the phases along a line are adjacent in memory, and are stored as one */
    size_t starts[IMAGE_AXES]; /* of the Slices */
} interleaving;

/* What is known only in a run: a step before the Conv's own writes it to a slot. */
typedef struct run_operands {
    slot_id x, weight, bias; /* the nodes' operands, or 0 if they need no such step */
    slot_id scaling;         /* what depends on x's per-run scale and zero point */
    slot_id parameters;      /* the bias and the packed weights */
} run_operands;

typedef struct convolution {
    window window;
    const qrt_operand *weight;
    image_view input;
    const char *padding; /* one run of zeros, or of the input's zero point */
    bool depthwise, merged, stacked;
    bool suits_winograd; /* from packing on, this also covers the weights' values */
    size_t groups, group_inputs, group_outputs;
    const int32_t *column_steps; /* as in indirect_gemm if the layer is gathered; else NULL */
    size_t fold;                 /* the pixels in a row of the GEMM */
    interleaving interleaving;
    run_operands late;

    size_t passes, runs; /* `runs` is over all passes */
    size_t run_length, run_steps;
    size_t step_depth; /* the elements in a k-step */
    size_t lanes, group_strips;
    char *weights;
    index_range *live; /* per run of each strip: the k-steps that are not skipped */
    int32_t *start;    /* per packed column: the initial sum, which cancels x's zero point */
    float sum_factor;  /* converts to the epilogue's units; folded into FP32 weights */

    size_t block_rows; /* the most pixels in an item of work */
    slot_id residual;
    window_epilogue epilogue; /* the sink and the residual's address are set in each run */
    step_output output;
    const tail *tail;         /* or NULL */
    struct convolution *next; /* in the program */
} convolution;

typedef struct strip {
    size_t group;
    size_t column, columns; /* among the GEMM's columns */
    char *weights;
    size_t bytes;
    index_range *live;
    int32_t *start;
} strip;

/* The packed bytes of one k-step of one column. */
static inline size_t lane_bytes(const convolution *c)
{
    return c->input.is_quantized ? c->step_depth : sizeof(float);
}

static inline size_t column_bytes(const convolution *c)
{
    return c->runs * c->run_steps * lane_bytes(c);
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
                   .live = c->live + index * c->runs,
                   .start = c->start + packed};
}

static inline size_t all_columns(const convolution *c)
{
    return c->groups * c->group_outputs;
}

static inline size_t packed_bytes(const convolution *c)
{
    return round_up(packed_columns(c) * column_bytes(c), CACHE_LINE);
}

/* The elements of the buffer that stands for padding. */
static inline size_t padding_length(const convolution *c)
{
    return larger(fixed_width(c->window.x), c->run_length);
}

static inline float weight_scale(const qrt_operand *weight, size_t column)
{
    return weight->quant->scales[weight->quant->granularity == QRT_PER_CHANNEL ? column : 0];
}

/* The window's last axis as the GEMM slides along it. */
static inline window_axis folded_axis(const convolution *c, window_axis across)
{
    across.size += (c->fold - 1) * across.stride;
    across.stride *= c->fold;
    across.output = c->fold > 1 ? divide_up(across.output, c->fold) : across.output;
    return across;
}

/* The first input channel that the node's output channel `column` reads. */
static inline size_t first_channel(const convolution *c, size_t column)
{
    const size_t groups = fixed_width(c->window.x) / c->group_inputs;
    return column * groups / (size_t)c->weight->shape[0] * c->group_inputs;
}

/* ---- pack.c ---- */

/* Returns the number of passes that these integer weights need. */
size_t weight_passes(const lowering *l, const qrt_operand *weight);

/* `source` is all of the layer's weights. */
void pack_strip(const convolution *c, const void *source, strip s, const tile_set *tiles);

/* `to` has room for padding_length elements. */
void fill_padding(const convolution *c, int32_t zero_point, char *to);

/* Converts the node's bias, which may be unaligned, to the epilogue's order and units. */
void pack_bias(const convolution *c, const void *bias, float *to);

/* ---- interleave.c ---- */

/* Looks for an interleaving among the nodes after `conv`, which is the next node to lower. */
interleaving find_interleaving(const lowering *l, const qrt_node *conv);

/* Sets `joined` if it can, once the layer has its output. */
void join_phases(lowering *l, convolution *c);

/* The node's output channel that is packed as `column`. */
size_t source_column(const convolution *c, size_t column);

/* Which of a folded row's pixels `column` belongs to. */
size_t folded_pixel(const convolution *c, size_t column);

/* Whether row r and column c of the GEMM are pixel r and channel c of the result. */
static inline bool is_stored_plainly(const convolution *c)
{
    return c->interleaving.node_count == 0 && c->fold == 1;
}

/* One thread's access to a layer's output in one run. */
typedef struct conv_output {
    const convolution *layer;
    const worker *worker;
    const window *opened; /* folded */
    size_t line_pixels;   /* of the image that is stored, before any cropping */
    window_epilogue epilogue;
    tail_queue *queue; /* to flush at the end of each item */
} conv_output;

/* Applies the epilogue to the sums of some pixels and packed columns, and stores the results. */
void store_sums(const conv_output *o, const int32_t *sums, size_t row, size_t rows, size_t column,
                size_t columns);

/* Likewise for pixels that are `pitch` apart, of a layer that is stored plainly and has no tail. */
void store_spaced_sums(const conv_output *o, const int32_t *sums, size_t row, size_t rows,
                       size_t pitch, size_t column, size_t columns);

/* ---- run_operands.c ---- */

static inline bool is_per_run(const qrt_operand *x)
{
    return x->quant && x->quant->granularity == QRT_PER_RUN;
}

/* Returns the view of an input that has a per-run annotation, without its slot. */
image_view per_run_image(const lowering *l, const qrt_operand *x);

/* Adds the steps that `c->late` needs. Call it once the layer is laid out. */
void lower_run_operands(lowering *l, convolution *c, const qrt_operand *bias);

/* Returns the layer with the addresses of what those steps wrote. */
convolution with_run_operands(const convolution *c, const worker *w);

/* ---- winograd.c ---- */

bool has_winograd_shape(const convolution *c, const kernel_set *kernels);
size_t winograd_scratch(const convolution *c, const kernel_set *kernels, const int64_t *capacity);

/* Runs the step, unless the indirect GEMM would be faster on this image. Returns whether it did. */
bool run_winograd(const conv_output *o, worker *w);

/* ---- indirection.c ---- */

/* The bytes of indirection buffer per output pixel, including its border patches. */
size_t indirection_bytes(const convolution *c);

/* The most pixels whose indirection buffer should be filled at once. */
size_t indirection_rows(const convolution *c);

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
