/* Runs a 3 x 3 Conv as kernels/winograd.h describes. An item of work is one strip of columns for
 * one block of squares.
 *
 * Transformed weights would take four to eight times the memory, so a layer has only its usual
 * packed weights, and each item transforms them, a slab at a time, into the thread's scratch. A run
 * can therefore choose between this and the indirect GEMM by the size of its image. A window with
 * three axes is a sum of 3 x 3 windows, so each of its planes adds slabs.
 *
 * With a dilation of d, an axis holds d separate images, each of every d-th pixel, and a square
 * lies in one of them. */
#include "steps/conv/convolution.h"

enum {
    LEAST_CHANNELS = 8,
    BLOCK_SQUARES = 60,      /* at most */
    INPUT_BYTES = 2 << 20,   /* limit on a block's transformed input, above one tile */
    KEPT_BYTES = 320 << 10,  /* a thread transforms weights of up to this size once in a run */
    KEPT_BLOCK_SQUARES = 24, /* at most, for such a layer */
    BATCH_SQUARES = 8,       /* for each call of the epilogue */
    BATCH_PIXELS = BATCH_SQUARES * SQUARE_SIDE,
    EXTRA_BLOCKS = 8 /* larger block counts to try, for an even load */
};

/* What the transforms of one vector cost, in multiplications of vectors. */
enum { INPUT_COST = 200, FILTER_COST = 200, RESULT_COST = 200 };

bool has_winograd_shape(const convolution *c, const kernel_set *kernels)
{
    for (const window_axis *s = &c->window.axes[DOWN]; s < c->window.axes + IMAGE_AXES; s++)
        if (s->size != FILTER_SIDE || s->stride != 1 || (s->dilation != 1 && !is_stored_plainly(c)))
            return false;
    return (!c->input.is_quantized || kernels->windows->winograd->has_integers) && c->groups == 1 &&
           c->fold == 1 && c->group_inputs >= LEAST_CHANNELS &&
           c->group_inputs % c->step_depth == 0;
}

/* ---- Sizes ---- */

/* The k-steps of one plane of the window. */
static size_t plane_steps(const convolution *c)
{
    return c->input.is_quantized ? c->group_inputs / 2 : c->group_inputs;
}

static size_t plane_slabs(const convolution *c)
{
    return divide_up(plane_steps(c), SLAB_STEPS);
}

static size_t all_slabs(const convolution *c)
{
    return c->window.axes[DEEP].size * plane_slabs(c);
}

static size_t band_columns(const convolution *c)
{
    return BAND_VECTORS * c->lanes;
}

/* The division of a thread's scratch, which holds these parts in order. */
typedef struct scratch_plan {
    bool keeps_filters;
    size_t squares; /* the most in a block */
    size_t filter_bytes, sum_bytes, result_bytes, input_bytes;
} scratch_plan;

/* An odd number of rows keeps the terms in different sets of the cache. */
static size_t term_bytes(size_t squares)
{
    return (squares | 1) * SLAB_ROW_BYTES;
}

static scratch_plan plan_scratch(const convolution *c, const winograd_kernels *k, size_t squares)
{
    const size_t filters = divide_up(c->group_outputs, band_columns(c)) * all_slabs(c);
    const size_t fitting = INPUT_BYTES / (all_slabs(c) * TERMS * SLAB_ROW_BYTES);
    scratch_plan p = {.keeps_filters = filters * k->filter_bytes <= KEPT_BYTES};
    p.squares = smaller(p.keeps_filters ? KEPT_BLOCK_SQUARES : BLOCK_SQUARES,
                        smaller(larger(fitting, k->tile_rows), squares));
    p.filter_bytes = round_up((p.keeps_filters ? filters : 1) * k->filter_bytes, CACHE_LINE);
    p.sum_bytes = p.squares * TERMS * band_columns(c) * sizeof(int32_t);
    p.result_bytes = (SQUARE_SIDE * BATCH_PIXELS + 1) * STRIP_COLUMNS * sizeof(int32_t);
    /* The tiles prefetch past their last row. */
    p.input_bytes = all_slabs(c) * TERMS * term_bytes(p.squares) + k->tile_rows * SLAB_ROW_BYTES;
    return p;
}

size_t winograd_scratch(const convolution *c, const kernel_set *kernels, const int64_t *capacity)
{
    if (!c->suits_winograd)
        return 0;
    /* This bounds the squares of any image that is large enough for run_winograd. */
    const size_t squares = (size_t)capacity[c->window.y->count] / all_columns(c) / SQUARE_SIDE;
    const scratch_plan p = plan_scratch(c, kernels->windows->winograd, squares);
    return p.filter_bytes + p.sum_bytes + p.result_bytes + p.input_bytes;
}

/* ---- Sharing the work ---- */

typedef struct square_grid {
    size_t high, wide; /* the squares of one plane of the output */
    size_t count;      /* in the batch */
} square_grid;

static size_t squares_along(const window_axis *s)
{
    return smaller(s->dilation, s->output) * divide_up(s->output, s->dilation * SQUARE_SIDE);
}

/* The first output pixel of square `index` along an axis. It may lie past the end. */
static size_t square_start(const window_axis *s, size_t index)
{
    if (s->dilation == 1)
        return index * SQUARE_SIDE;
    const size_t each = divide_up(s->output, s->dilation * SQUARE_SIDE);
    return index / each + index % each * SQUARE_SIDE * s->dilation;
}

/* The cost of transforming the input of `squares`, and multiplying it by `vectors` of columns. */
static size_t block_cost(const convolution *c, const scratch_plan *p, size_t squares,
                         size_t vectors)
{
    const size_t planes = c->window.axes[DEEP].size, steps = planes * plane_steps(c);
    const size_t filters = p->keeps_filters ? 0 : steps * FILTER_COST;
    return squares * planes * divide_up(plane_steps(c), c->lanes) * INPUT_COST +
           vectors * (filters + squares * (steps * TERMS + RESULT_COST));
}

/* FP32 results differ in their last bits from those of the indirect GEMM. So that a sample's do not
 * depend on its batch, an FP32 layer decides as it would for one sample. */
static bool is_faster(const conv_output *o, const winograd_kernels *k, square_grid grid)
{
    const convolution *c = o->layer;
    const size_t share = c->input.is_quantized ? 1 : o->opened->samples;
    const size_t squares = grid.count / share, pixels = output_pixels(o->opened) / share;
    if (squares * SQUARE_SIDE > pixels)
        return false;
    const scratch_plan p = plan_scratch(c, k, squares);
    const size_t vectors = packed_columns(c) / c->lanes, blocks = divide_up(squares, p.squares);
    const size_t steps = c->window.axes[DEEP].size * plane_steps(c);
    const size_t once = p.keeps_filters ? vectors * steps * FILTER_COST : 0;
    const size_t cost = once + blocks * block_cost(c, &p, divide_up(squares, blocks), vectors);
    /* The indirect GEMM is about half as slow again with a single vector of columns. */
    const size_t direct = pixels * c->runs / c->passes * c->run_steps * larger(2 * vectors, 3) / 2;
    return cost + cost / 8 < direct;
}

static size_t choose_blocks(const convolution *c, const scratch_plan *p, size_t squares,
                            size_t threads)
{
    const size_t fewest = divide_up(squares, p->squares), strips = c->group_strips;
    const size_t vectors = packed_columns(c) / c->lanes;
    size_t best = fewest, least_cost = SIZE_MAX;
    for (size_t blocks = fewest; blocks <= smaller(fewest + EXTRA_BLOCKS + threads, squares);
         blocks++) {
        const size_t items = divide_up(blocks * strips, threads), each = divide_up(squares, blocks);
        const size_t rest = divide_up(items % strips * vectors, strips);
        const size_t cost = items / strips * block_cost(c, p, each, vectors) +
                            (rest ? block_cost(c, p, each, rest) : 0);
        if (cost < least_cost) {
            least_cost = cost;
            best = blocks;
        }
        if (blocks % threads == 0)
            break;
    }
    return best;
}

/* ---- An item ---- */

typedef struct square_block {
    const conv_output *output;
    const winograd_kernels *kernels;
    square_grid grid;
    scratch_plan plan;
    size_t first, count;
    char *filters, *sums, *inputs;
    int32_t *results;
    uint64_t kept_strips; /* a bit for each strip whose weights are already transformed */
} square_block;

static void point_at_pixels(const convolution *c, const window_axis *across,
                            const char *const lines[TERM_SIDE], size_t left, square_input *s)
{
    const size_t stride = c->input.stride, width = across->input, pitch = across->dilation;
    for (size_t y = 0; y < TERM_SIDE; y++) {
        const char **to = &s->pixels[y * TERM_SIDE], *line = lines[y];
        /* Left of the image, `left` wraps around to a large number. */
        if (line && left < width && width - left > (TERM_SIDE - 1) * pitch)
            for (size_t x = 0; x < TERM_SIDE; x++)
                to[x] = line + (left + x * pitch) * stride;
        else
            for (size_t x = 0; x < TERM_SIDE; x++)
                to[x] = line && left + x * pitch < width ? line + (left + x * pitch) * stride
                                                         : c->padding;
    }
}

static void transform_plane(const square_block *b, size_t plane)
{
    const convolution *c = b->output->layer;
    const window *opened = b->output->opened;
    const window_axis *across = &opened->axes[ACROSS];
    const char *input = b->output->worker->addresses[c->input.slot], *lines[TERM_SIDE];
    square_input s = {.integers = c->input.is_quantized,
                      .steps = plane_steps(c),
                      .term_bytes = term_bytes(b->count)};
    s.to = b->inputs + plane * plane_slabs(c) * TERMS * s.term_bytes;
    size_t column = b->first % b->grid.wide;
    for (size_t done = 0, row = b->first / b->grid.wide; done < b->count; row++, column = 0) {
        output_line top = line_at(opened, row / b->grid.high * opened->axes[DOWN].output);
        top.y = square_start(&opened->axes[DOWN], row % b->grid.high);
        for (size_t y = 0; y < TERM_SIDE; y++)
            lines[y] = source_line(opened, input, across->input * c->input.stride, top, plane, y);
        for (; column < b->grid.wide && done < b->count; column++, done++) {
            point_at_pixels(c, across, lines, square_start(across, column) - across->before, &s);
            b->kernels->transform_input(&s);
            s.to += SLAB_ROW_BYTES;
        }
    }
}

/* The packed weights of one slab of the band that starts at `column`; none past the last band. */
static slab_weights weights_at(const square_block *b, size_t column, size_t slab)
{
    const convolution *c = b->output->layer;
    if (column >= c->group_outputs)
        return (slab_weights){0};
    const size_t panel_columns = b->output->worker->kernels->tiles->panel_columns;
    const size_t panel = column - column % panel_columns;
    const size_t step_bytes = smaller(packed_columns(c) - panel, panel_columns) * lane_bytes(c);
    const size_t tap_steps = c->group_inputs / c->step_depth;
    const size_t slab_steps = SLAB_STEPS * tap_steps / plane_steps(c);
    const size_t first = slab % plane_slabs(c) * slab_steps;
    const size_t skipped = slab / plane_slabs(c) * FILTER_TAPS * tap_steps + first;
    return (slab_weights){.first = c->weights + panel * column_bytes(c) + skipped * step_bytes +
                                   (column - panel) * lane_bytes(c),
                          .step_bytes = step_bytes,
                          .tap_bytes = tap_steps * step_bytes,
                          .pass_bytes = c->runs / c->passes * c->run_steps * step_bytes,
                          .packed_steps = smaller(tap_steps - first, slab_steps),
                          .passes = c->passes};
}

static void multiply_band(const square_block *b, size_t column, size_t vectors, bool transforms)
{
    const convolution *c = b->output->layer;
    const size_t slabs = all_slabs(c);
    slab_product p = {.integers = c->input.is_quantized,
                      .squares = b->count,
                      .vectors = vectors,
                      .term_bytes = term_bytes(b->count),
                      .sums = b->sums};
    if (transforms)
        p.next = weights_at(b, column, 0);
    for (size_t slab = 0; slab < slabs; slab++) {
        const size_t place = b->plan.keeps_filters ? column / band_columns(c) * slabs + slab : 0;
        p.resumes = slab > 0;
        p.steps = smaller(plane_steps(c) - slab % plane_slabs(c) * SLAB_STEPS, SLAB_STEPS);
        p.inputs = b->inputs + slab * TERMS * p.term_bytes;
        p.filters = b->filters + place * b->kernels->filter_bytes;
        if (transforms) {
            b->kernels->transform_weights(&p, &p.next);
            p.next = slab + 1 < slabs ? weights_at(b, column, slab + 1)
                                      : weights_at(b, column + band_columns(c), 0);
        }
        b->kernels->multiply(&p);
    }
}

static void store_band(const square_block *b, size_t column, size_t columns)
{
    const convolution *c = b->output->layer;
    const window_axis *down = &b->output->opened->axes[DOWN], *across = down + 1;
    const size_t width = across->output, pitch = across->dilation;
    const size_t each = divide_up(width, pitch * SQUARE_SIDE); /* squares side by side */
    square_results r = {.integers = c->input.is_quantized,
                        .vectors = divide_up(columns, c->lanes),
                        .start = c->start + column,
                        .to = b->results,
                        .line_pixels = BATCH_PIXELS};
    for (size_t done = 0; done < b->count; done += r.squares) {
        const size_t row = (b->first + done) / b->grid.wide, at = (b->first + done) % b->grid.wide;
        const size_t x = square_start(across, at), y = square_start(down, row % b->grid.high);
        const size_t pixel = (row / b->grid.high * down->output + y) * width + x;
        r.squares = smaller(smaller(each - at % each, b->count - done), BATCH_SQUARES);
        if (x >= width)
            continue;
        const size_t pixels = smaller(divide_up(width - x, pitch), r.squares * SQUARE_SIDE);
        r.sums = b->sums + done * TERMS * band_columns(c) * sizeof(int32_t);
        b->kernels->transform_sums(&r);
        for (size_t line = 0; line < SQUARE_SIDE && y + line * down->dilation < down->output;
             line++) {
            const int32_t *sums = r.to + line * BATCH_PIXELS * STRIP_COLUMNS;
            const size_t first = pixel + line * down->dilation * width;
            if (pitch == 1)
                store_sums(b->output, sums, first, pixels, column, columns);
            else
                store_spaced_sums(b->output, sums, first, pixels, pitch, column, columns);
        }
    }
}

static void multiply_strip(square_block *b, size_t index)
{
    const convolution *c = b->output->layer;
    const uint64_t bit = b->plan.keeps_filters ? UINT64_C(1) << index : 0;
    const size_t end = smaller((index + 1) * STRIP_COLUMNS, c->group_outputs);
    for (size_t column = index * STRIP_COLUMNS; column < end; column += band_columns(c)) {
        const size_t columns = smaller(end - column, band_columns(c));
        multiply_band(b, column, divide_up(columns, c->lanes), !(b->kept_strips & bit));
        store_band(b, column, columns);
    }
    b->kept_strips |= bit;
}

bool run_winograd(const conv_output *o, worker *w)
{
    const convolution *c = o->layer;
    const window_axis *axes = o->opened->axes;
    square_block b = {.output = o, .kernels = w->kernels->windows->winograd};
    if (!c->suits_winograd)
        return false;
    b.grid =
        (square_grid){.high = squares_along(&axes[DOWN]), .wide = squares_along(&axes[ACROSS])};
    b.grid.count = o->opened->samples * axes[DEEP].output * b.grid.high * b.grid.wide;
    if (!b.grid.count || !is_faster(o, b.kernels, b.grid))
        return false;
    b.plan = plan_scratch(c, b.kernels, b.grid.count);
    b.filters = w->scratch;
    b.sums = b.filters + b.plan.filter_bytes;
    b.results = (int32_t *)(b.sums + b.plan.sum_bytes);
    b.inputs = (char *)b.results + b.plan.result_bytes;
    const size_t blocks = choose_blocks(c, &b.plan, b.grid.count, w->threads);
    for (size_t index, known = SIZE_MAX; take_item(w, blocks * c->group_strips, &index);) {
        const size_t block = index / c->group_strips;
        b.first = part_start(b.grid.count, blocks, block);
        b.count = part_start(b.grid.count, blocks, block + 1) - b.first;
        for (size_t plane = 0; block != known && plane < axes[DEEP].size; plane++)
            transform_plane(&b, plane);
        known = block;
        multiply_strip(&b, index % c->group_strips);
        flush_tail(o->queue);
    }
    return true;
}
