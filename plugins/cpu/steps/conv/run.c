/* Runs a convolution. An item of work is one strip of the weights for one block of output pixels. A
 * strip is cut along its depth into k-blocks that fit the cache. While a thread multiplies by one
 * k-block it prefetches the next, which may belong to the next layer. */
#include "steps/conv/convolution.h"

enum {
    BLOCK_ROWS = 34 * TILE_ROWS, /* at most, in a layer of full strips */
    K_BLOCK_BYTES = 192 << 10,   /* at most */
    BATCH_ROWS = 4 * TILE_ROWS,  /* rows per epilogue call, so that their sums stay in L1 */
    FETCH_ROWS = 8,              /* fetching a strip takes about as long as multiplying these */
    FEW_RUNS = 3,                /* with more, a longer block's indirection buffer would leave L1 */
    EXTRA_BLOCKS = 8             /* larger block counts to try, for an even load */
};

/* Fewer columns leave room in the cache for more rows, which spreads the cost of each call. */
static size_t narrowness(size_t columns)
{
    return larger(STRIP_COLUMNS / round_up(columns, CACHE_LINE / sizeof(int32_t)), 1);
}

size_t convolution_block_rows(const convolution *c)
{
    const size_t rows = BLOCK_ROWS * (c->runs <= FEW_RUNS ? narrowness(c->group_outputs) : 1);
    return c->stacked ? rows : smaller(indirection_rows(c), rows);
}

static size_t sums_bytes(const convolution *c)
{
    return (c->block_rows + TILE_ROWS) * STRIP_COLUMNS * sizeof(int32_t);
}

static size_t table_stride(const convolution *c)
{
    return c->block_rows + TILE_ROWS;
}

size_t convolution_scratch(const step *s, const kernel_set *kernels, const int64_t *capacity)
{
    const convolution *c = s->data;
    const size_t table =
        c->stacked ? lines_scratch_bytes(c) : table_stride(c) * indirection_bytes(c);
    return larger(sums_bytes(c) + table, winograd_scratch(c, kernels, capacity));
}

/* A 1 x 1 Conv with no stride or padding treats the whole batch as one line. */
static window as_long_lines(window opened)
{
    for (const window_axis *s = opened.axes; s < opened.axes + IMAGE_AXES; s++)
        if (s->size != 1 || s->stride != 1 || s->before || s->after)
            return opened;
    opened.axes[ACROSS].input = opened.axes[ACROSS].output = output_pixels(&opened);
    opened.samples = 1;
    for (window_axis *s = opened.axes; s < opened.axes + ACROSS; s++)
        s->input = s->output = 1;
    return opened;
}

/* The window whose output pixels are the rows of the GEMM. */
static window open_rows(const convolution *c, const worker *w, size_t *line_pixels)
{
    window opened = open_window(&c->window, w);
    if (!c->interleaving.node_count)
        opened = as_long_lines(opened);
    window_axis *across = &opened.axes[ACROSS];
    *line_pixels = across->output * (c->interleaving.factors[ACROSS] / c->fold);
    *across = folded_axis(c, *across);
    return opened;
}

/* ---- Sharing the work ---- */

typedef struct work_split {
    size_t rows, strips, blocks, items;
} work_split;

/* If the pixels take more bytes than the weights, each thread gets whole blocks of them. It then
 * reads mostly the pixels that it wrote in the layer before, which are in its own cache. */
static bool divides_by_pixels(const convolution *c, size_t rows, size_t threads)
{
    const size_t result_bytes = all_columns(c) * (c->output.values ? sizeof(float) : 1);
    return rows >= threads * 2 * BATCH_ROWS &&
           rows * (c->input.stride + result_bytes) > packed_bytes(c);
}

static work_split divide_work(const convolution *c, const worker *w, size_t rows)
{
    const size_t strips = c->groups * c->group_strips, fewest = divide_up(rows, c->block_rows);
    if (divides_by_pixels(c, rows, w->threads)) {
        const size_t blocks = round_up(fewest, w->threads);
        return (work_split){rows, strips, blocks, blocks * strips};
    }
    size_t best = fewest, least_cost = SIZE_MAX;
    for (size_t blocks = fewest; rows && blocks <= smaller(fewest + EXTRA_BLOCKS, rows); blocks++) {
        const size_t cost =
            divide_up(blocks * strips, w->threads) * (divide_up(rows, blocks) + FETCH_ROWS);
        if (cost < least_cost) {
            least_cost = cost;
            best = blocks;
        }
        if (blocks * strips % w->threads == 0)
            break;
    }
    return (work_split){rows, strips, best, best * strips};
}

typedef struct k_block {
    const char *weights;
    size_t bytes;
} k_block;

static k_block first_k_block(const convolution *c, size_t index)
{
    const strip s = strip_at(c, index);
    return (k_block){s.weights, smaller(s.bytes, K_BLOCK_BYTES)};
}

/* The k-block that this thread will probably need after `item`, for prefetching. */
static k_block k_block_after(const convolution *c, const worker *w, const work_split *d,
                             size_t item)
{
    const size_t first = part_start(d->items, w->threads, w->thread);
    if (item >= first && item + 1 < part_start(d->items, w->threads, w->thread + 1))
        return first_k_block(c, (item + 1) % d->strips);
    if (!c->next)
        return (k_block){c->weights, 0};
    const size_t rows = extent(w, c->next->window.y->count) / all_columns(c->next);
    const work_split next = divide_work(c->next, w, rows);
    return first_k_block(c->next, part_start(next.items, w->threads, w->thread) % next.strips);
}

/* ---- An item ---- */

typedef struct item {
    const convolution *layer;
    const kernel_set *kernels;
    conv_output output;
    size_t row, rows;
    strip strip;
    int32_t *sums;
    const char **table;
} item;

/* The bytes of each input pixel that come before the first channel that the strip reads. */
static size_t input_offset(const item *it)
{
    const convolution *c = it->layer;
    const size_t channel =
        c->depthwise ? it->strip.column % c->group_outputs : it->strip.group * c->group_inputs;
    return channel * c->input.element_bytes;
}

/* Multiplies the rows by one k-block, and applies the epilogue after the last. The final batch of
 * rows includes the remainder, so that it has enough tiles to spread the odd rows over. */
static void multiply_k_block(const item *it, indirect_gemm t, bool resumes, bool last, k_block next)
{
    const window_kernels *k = it->kernels->windows;
    void (*const multiply)(const indirect_gemm *) = it->layer->depthwise ? k->multiply_depthwise
                                                    : t.column_steps     ? k->multiply_gathered
                                                                         : k->multiply;
    const size_t tile_steps =
        t.runs * t.steps * divide_up(t.columns, it->kernels->tiles->panel_columns);
    const size_t all_steps = larger(divide_up(it->rows, TILE_ROWS) * tile_steps, 1);
    const size_t batch = BATCH_ROWS * narrowness(t.columns);
    t.prefetch = (uintptr_t)next.weights;
    t.prefetch_stride = smaller(divide_up(next.bytes, all_steps), CACHE_LINE);
    t.start_stride = resumes ? STRIP_COLUMNS : 0;
    for (size_t done = 0; done < it->rows; done += t.rows) {
        t.rows = it->rows - done < batch + BATCH_ROWS ? it->rows - done : batch;
        t.sums = it->sums + (last && !resumes ? 0 : done * STRIP_COLUMNS);
        t.start = resumes ? t.sums : it->strip.start;
        multiply(&t);
        if (last)
            store_sums(&it->output, t.sums, it->row + done, t.rows, it->strip.column, t.columns);
        t.sources += t.rows;
        t.prefetch += batch / TILE_ROWS * tile_steps * t.prefetch_stride;
    }
}

static bool is_whole_run(const item *it, size_t run)
{
    return it->strip.live[run].end - it->strip.live[run].first == it->layer->run_steps;
}

/* Returns the k-steps of the first k-block from step `from` on, or an empty range after the last. A
 * k-block is up to `most_runs` whole runs, or up to `most_steps` of one run. */
static index_range next_k_block(const item *it, size_t from, size_t most_runs, size_t most_steps)
{
    const size_t runs = it->layer->runs, steps = it->layer->run_steps;
    for (size_t run = from / steps; run < runs; run++) {
        const size_t first = larger(from, run * steps + it->strip.live[run].first);
        size_t end = smaller(first + most_steps, run * steps + it->strip.live[run].end);
        if (first >= end)
            continue;
        const bool whole = end - first == steps;
        for (size_t i = run + 1; whole && i < smaller(run + most_runs, runs) && is_whole_run(it, i);
             i++)
            end += steps;
        return (index_range){first, end};
    }
    return (index_range){0, 0};
}

/* A depthwise or gathered strip is a single k-block. */
static void multiply_strip(const item *it, k_block after)
{
    const convolution *c = it->layer;
    const size_t strip_steps = c->runs * c->run_steps, step_bytes = it->strip.bytes / strip_steps;
    const size_t k_blocks =
        c->depthwise || c->column_steps ? 1 : divide_up(it->strip.bytes, K_BLOCK_BYTES);
    const size_t most_runs = divide_up(c->runs, k_blocks);
    const size_t most_steps = divide_up(c->run_steps, divide_up(k_blocks, c->runs));
    const bool pads_with_zeros =
        !c->input.is_quantized || c->input.zero_point == it->kernels->tiles->quantized_offset;
    indirect_gemm t = {.integers = c->input.is_quantized,
                       .columns = it->strip.columns,
                       .source_stride = table_stride(c),
                       .zeros = pads_with_zeros ? c->padding : NULL,
                       .strip = it->strip.weights,
                       .strip_steps = strip_steps,
                       .column_steps = c->column_steps ? c->column_steps + it->strip.column : NULL,
                       .pixel_steps = fixed_width(c->window.x)};
    index_range now = next_k_block(it, 0, most_runs, most_steps);
    now.end = larger(now.end, 1); /* a strip of zeros still has its epilogue */
    for (bool resumes = false; now.end; resumes = true) {
        const index_range next = next_k_block(it, now.end, most_runs, most_steps);
        const k_block following = {t.strip + next.first * step_bytes,
                                   (next.end - next.first) * step_bytes};
        t.first_step = now.first;
        t.sources = it->table + now.first / c->run_steps * t.source_stride;
        t.offset = input_offset(it) + now.first % c->run_steps * STEP_BYTES;
        t.runs = divide_up(now.end - now.first, c->run_steps);
        t.steps = smaller(now.end - now.first, c->run_steps);
        multiply_k_block(it, t, resumes, !next.end, next.end ? following : after);
        now = next;
    }
}

static void multiply_stacked(const item *it, const worker *w, const window *opened,
                             depthwise_line t)
{
    const char *input = (const char *)w->addresses[it->layer->input.slot] + input_offset(it);
    t.columns = it->strip.columns;
    t.strip = it->strip.weights;
    t.start = it->strip.start;
    t.sums = it->sums;
    for (size_t row = it->row, end = row + it->rows, rows; row < end; row += rows) {
        const size_t least = smaller(end - row, BATCH_ROWS);
        rows = multiply_lines(t, w, opened, input, row, least, end - row);
        store_sums(&it->output, t.sums, row, rows, it->strip.column, t.columns);
    }
}

void run_convolution(const step *s, worker *w)
{
    const convolution layer = with_run_operands(s->data, w), *c = &layer;
    size_t line_pixels;
    const window opened = open_rows(c, w, &line_pixels);
    tail_queue queue;
    start_tail_queue(&queue, c->tail, w);
    item it = {.layer = c,
               .kernels = w->kernels,
               .output = {c, w, &opened, line_pixels, c->epilogue, &queue},
               .sums = w->scratch,
               .table = (const char **)((char *)w->scratch + sums_bytes(c))};
    it.output.epilogue.residual = w->addresses[c->residual];
    it.output.epilogue.sink = open_output(w, &c->output);
    if (run_winograd(&it.output, w))
        return;
    const work_split d = divide_work(c, w, output_pixels(&opened));
    const depthwise_line line =
        c->stacked ? start_lines(c, &opened, it.table) : (depthwise_line){0};
    for (size_t index, known = SIZE_MAX; take_item(w, d.items, &index);) {
        const size_t block = index / d.strips;
        if (block != known) {
            it.row = part_start(d.rows, d.blocks, block);
            it.rows = part_start(d.rows, d.blocks, block + 1) - it.row;
            if (!c->stacked)
                fill_indirection(c, &opened, w->addresses[c->input.slot], it.row, it.rows, it.table,
                                 table_stride(c));
            known = block;
        }
        it.strip = strip_at(c, index % d.strips);
        if (c->stacked)
            multiply_stacked(&it, w, &opened, line);
        else
            multiply_strip(&it, k_block_after(c, w, &d, index));
        flush_tail(&queue);
    }
}
