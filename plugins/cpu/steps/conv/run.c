/* Runs a convolution. An item of work is one strip of the weights for one block of output pixels. A
 * strip is cut along its depth into k-blocks that fit the cache. While a thread multiplies by one
 * k-block it prefetches the next, which may belong to the next layer. */
#include "steps/conv/convolution.h"

enum {
    BLOCK_ROWS = 34 * TILE_ROWS, /* at most */
    TABLE_BYTES = 128 << 10,     /* limit on a block's indirection buffer, above one tile */
    K_BLOCK_BYTES = 192 << 10,   /* at most */
    BATCH_ROWS = 4 * TILE_ROWS,  /* rows per epilogue call, so that their sums stay in L1 */
    FETCH_ROWS = 8,              /* fetching a strip takes about as long as multiplying these */
    EXTRA_BLOCKS = 8             /* larger block counts to try, for an even load */
};

size_t convolution_block_rows(const convolution *c)
{
    if (c->stacked)
        return BLOCK_ROWS;
    const size_t tiles = larger(TABLE_BYTES / indirection_bytes(c) / TILE_ROWS, 1);
    return smaller(tiles * TILE_ROWS, BLOCK_ROWS);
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
    (void)kernels;
    (void)capacity;
    const convolution *c = s->data;
    return sums_bytes(c) +
           (c->stacked ? lines_scratch_bytes(c) : table_stride(c) * indirection_bytes(c));
}

/* ---- Sharing the work ---- */

typedef struct work_split {
    size_t rows, strips, blocks, items;
} work_split;

static work_split divide_work(const convolution *c, const worker *w)
{
    const size_t rows = extent(w, c->window.y->count) / c->output.width;
    const size_t strips = c->groups * c->group_strips, fewest = divide_up(rows, c->block_rows);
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
    const work_split next = divide_work(c->next, w);
    return first_k_block(c->next, part_start(next.items, w->threads, w->thread) % next.strips);
}

/* ---- An item ---- */

typedef struct item {
    const convolution *layer;
    const kernel_set *kernels;
    window_epilogue epilogue;
    size_t row, rows;
    strip strip;
    int32_t *sums;
    const char **table;
} item;

/* Prefetches the quantized output that the epilogue will write. A narrow tensor's rows are
 * consecutive cache lines, which the hardware prefetcher handles. */
static void prefetch_epilogue(const item *it, size_t row, size_t rows)
{
    const window_epilogue *e = &it->epilogue;
    const size_t stride = e->sink.quantizer.stride;
    if (!e->sink.quantized || stride <= CACHE_LINE)
        return;
    const uint8_t *quantized =
        e->sink.quantized + it->strip.column * it->kernels->tiles->quantized_bytes;
    for (size_t r = row; r < row + rows; r++)
        __builtin_prefetch(quantized + r * stride);
}

/* Multiplies the rows by one k-block, and applies the epilogue after the last. The final batch of
 * rows includes the remainder, so that it has enough tiles to spread the odd rows over. */
static void multiply_k_block(const item *it, indirect_gemm t, bool last, k_block next)
{
    const window_kernels *k = it->kernels->windows;
    void (*const multiply)(const indirect_gemm *) =
        it->layer->depthwise ? k->multiply_depthwise : k->multiply;
    const size_t tile_steps =
        t.runs * t.steps * divide_up(t.columns, it->kernels->tiles->panel_columns);
    const size_t all_steps = larger(divide_up(it->rows, TILE_ROWS) * tile_steps, 1);
    const bool resumes = t.first_step > 0;
    t.prefetch = (uintptr_t)next.weights;
    t.prefetch_stride = smaller(divide_up(next.bytes, all_steps), CACHE_LINE);
    t.start_stride = resumes ? STRIP_COLUMNS : 0;
    for (size_t done = 0; done < it->rows; done += t.rows) {
        t.rows = it->rows - done < 2 * BATCH_ROWS ? it->rows - done : BATCH_ROWS;
        t.sums = it->sums + (last && !resumes ? 0 : done * STRIP_COLUMNS);
        t.start = resumes ? t.sums : it->strip.start;
        if (last)
            prefetch_epilogue(it, it->row + done, t.rows);
        multiply(&t);
        if (last)
            k->finish(&it->epilogue, t.sums, it->row + done, t.rows, it->strip.column, t.columns);
        t.sources += t.rows;
        t.prefetch += BATCH_ROWS / TILE_ROWS * tile_steps * t.prefetch_stride;
    }
}

/* A k-block is several whole runs, or part of one run. A depthwise strip is a single k-block. */
static void multiply_strip(const item *it, k_block after)
{
    const convolution *c = it->layer;
    const size_t strip_steps = c->runs * c->run_steps, step_bytes = it->strip.bytes / strip_steps;
    const size_t k_blocks = c->depthwise ? 1 : divide_up(it->strip.bytes, K_BLOCK_BYTES);
    const size_t block_runs = divide_up(c->runs, k_blocks);
    const size_t block_steps = divide_up(c->run_steps, divide_up(k_blocks, c->runs));
    const size_t first_input = c->depthwise ? it->strip.column : it->strip.group * c->group_inputs;
    indirect_gemm t = {.integers = c->input.is_quantized,
                       .columns = it->strip.columns,
                       .source_stride = table_stride(c),
                       .strip = it->strip.weights,
                       .strip_steps = strip_steps};
    while (t.first_step < strip_steps) {
        const size_t run = t.first_step / c->run_steps, within = t.first_step % c->run_steps;
        t.sources = it->table + run * t.source_stride;
        t.offset = first_input * c->input.element_bytes + within * STEP_BYTES;
        t.runs = smaller(block_runs, c->runs - run);
        t.steps = smaller(block_steps, c->run_steps - within);
        const size_t end = t.first_step + t.runs * t.steps;
        const k_block following = {t.strip + end * step_bytes,
                                   smaller(t.runs * t.steps, strip_steps - end) * step_bytes};
        multiply_k_block(it, t, end == strip_steps, end == strip_steps ? after : following);
        t.first_step = end;
    }
}

static void multiply_stacked(const item *it, const worker *w, const window *opened,
                             depthwise_line t)
{
    const image_view *x = &it->layer->input;
    const char *input = (const char *)w->addresses[x->slot] + it->strip.column * x->element_bytes;
    t.columns = it->strip.columns;
    t.strip = it->strip.weights;
    t.start = it->strip.start;
    t.sums = it->sums;
    for (size_t row = it->row, end = row + it->rows, rows; row < end; row += rows) {
        const size_t least = smaller(end - row, BATCH_ROWS);
        prefetch_epilogue(it, row, least);
        rows = multiply_lines(t, w, opened, input, row, least, end - row);
        it->kernels->windows->finish(&it->epilogue, t.sums, row, rows, it->strip.column, t.columns);
    }
}

/* Opens the window. A 1 x 1 Conv with no stride or padding treats the whole batch as one line. */
static window open_lines(const convolution *c, const worker *w)
{
    window opened = open_window(&c->window, w);
    for (const window_axis *s = opened.axes; s < opened.axes + IMAGE_AXES; s++)
        if (s->size != 1 || s->stride != 1 || s->before || s->after)
            return opened;
    opened.axes[ACROSS].input = opened.axes[ACROSS].output = output_pixels(&opened);
    opened.samples = opened.axes[DOWN].input = opened.axes[DOWN].output = 1;
    return opened;
}

void run_convolution(const step *s, worker *w)
{
    const convolution *c = s->data;
    const work_split d = divide_work(c, w);
    const window opened = open_lines(c, w);
    item it = {.layer = c,
               .kernels = w->kernels,
               .epilogue = c->epilogue,
               .sums = w->scratch,
               .table = (const char **)((char *)w->scratch + sums_bytes(c))};
    it.epilogue.residual = w->addresses[c->residual];
    it.epilogue.sink = open_output(w, &c->output);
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
    }
}
