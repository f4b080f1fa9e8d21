/* Runs a product. An item of work is one strip of the weights for one block of the rows. While a
 * thread multiplies by one slab it prefetches the next, which may be the next product's. */
#include "steps/product.h"

enum {
    BLOCK_ROWS = 24 * TILE_ROWS, /* at most; a block's inputs stay in the second-level cache */
    OWN_ROWS = 2 * TILE_ROWS,    /* see fewest_blocks */
    FINISH_ROWS = TILE_ROWS + 1, /* enough to pay for starting the epilogue */
    FETCH_ROWS = 8,              /* fetching a strip takes about as long as multiplying these */
    EXTRA_BLOCKS = 8             /* the most that are tried, to give every thread as much to do */
};

typedef struct division {
    size_t rows, blocks, items;
} division;

/* A thread that has rows of its own reads back only what it wrote itself, but fetches all the
 * weights: the more threads do that, the more rows each needs for it to pay. Attention is shared
 * out by heads, so the layers that feed it are best split by columns. */
static size_t fewest_blocks(const product *p, size_t rows, size_t threads)
{
    const size_t blocks = larger(divide_up(rows, BLOCK_ROWS), 1);
    if (rows / threads < threads * OWN_ROWS || (p->abreast && blocks == 1))
        return blocks;
    return round_up(blocks, threads);
}

static division divide_work(const product *p, const worker *w)
{
    const size_t rows = extent(w, p->count) / p->depth, fewest = fewest_blocks(p, rows, w->threads);
    size_t best = fewest, least_cost = SIZE_MAX;
    for (size_t blocks = fewest; blocks < fewest + EXTRA_BLOCKS && blocks <= rows; blocks++) {
        const size_t items = blocks * p->strips;
        const size_t cost = divide_up(items, w->threads) * (divide_up(rows, blocks) + FETCH_ROWS);
        if (cost < least_cost) {
            least_cost = cost;
            best = blocks;
        }
        if (items % w->threads == 0)
            break;
    }
    return (division){rows, best, rows ? best * p->strips : 0};
}

static size_t strip_of_item(const product *p, size_t item)
{
    const size_t turn = item % p->strips;
    return p->abreast ? p->layers[turn % p->layer_count].first_strip + turn / p->layer_count : turn;
}

typedef struct slab {
    const char *weights;
    size_t bytes;
} slab;

static slab slab_at(const product *p, size_t strip, size_t first_step)
{
    return (slab){p->weights + strip * strip_bytes(p) + first_step * p->step_bytes,
                  smaller(p->slab_steps, p->steps - first_step) * p->step_bytes};
}

/* The slab that this thread will most likely start on after `item`. */
static slab slab_after(const product *p, const worker *w, const division *d, size_t item)
{
    if (item >= part_start(d->items, w->threads, w->thread) &&
        item + 1 < part_start(d->items, w->threads, w->thread + 1))
        return slab_at(p, strip_of_item(p, item + 1), 0);
    if (!p->next)
        return (slab){p->weights, 0};
    const size_t first = part_start(divide_work(p->next, w).items, w->threads, w->thread);
    return slab_at(p->next, strip_of_item(p->next, first), 0);
}

static epilogue open_epilogue(const product *p, const layer *y, const worker *w)
{
    const uint8_t *codes = w->addresses[p->input];
    const size_t stride = p->quantizer.stride;
    return (epilogue){.offsets = y->offsets,
                      .scales = y->scales,
                      .bias = y->bias,
                      .row_scales = p->quantizer.per_row ? codes + stride - sizeof(float) : NULL,
                      .row_scale_stride = stride,
                      .activation = y->activation,
                      .residual = w->addresses[y->residual],
                      .sink = open_outlet(w, &y->outlet)};
}

/* An item's part of its layer's result. */
typedef struct item_place {
    size_t row, rows, column;
} item_place;

/* Multiplies the rows, dealt evenly among tiles: one of few rows cannot keep the multipliers busy.
 * Finishes them too, unless `e` is NULL, a few tiles at a time while their sums are near. */
static void multiply_slab(const product *p, const worker *w, tile t, const item_place *at,
                          const epilogue *e, slab next)
{
    const kernel_set *k = w->kernels;
    const size_t tiles = larger(divide_up(at->rows, TILE_ROWS), 1);
    const size_t height = at->rows / tiles, taller = at->rows % tiles;
    const size_t tile_steps = t.steps * (STRIP_COLUMNS / k->tiles->panel_columns);
    t.prefetch = (uintptr_t)next.weights;
    t.prefetch_stride =
        smaller(divide_up(next.bytes, tiles * tile_steps), k->tiles->prefetch_bytes);
    int32_t *unfinished = t.sums;
    for (size_t i = 0, row = at->row, finished = row; i < tiles; i++) {
        t.rows = height + (i < taller);
        if (e)
            k->anticipate(e, row, t.rows, at->column);
        k->tiles->multiply[p->kind](&t);
        row += t.rows;
        t.a = (const char *)t.a + t.rows * t.a_stride;
        t.sums = (int32_t *)t.sums + t.rows * STRIP_COLUMNS;
        t.prefetch += tile_steps * t.prefetch_stride;
        if (e && (row - finished >= FINISH_ROWS || i + 1 == tiles)) {
            k->finish(e, unfinished, finished, row - finished, at->column);
            finished = row;
            /* Unless earlier slabs left sums further on, the same memory serves again. */
            if (t.resume)
                unfinished = t.sums;
            else
                t.sums = unfinished;
        }
    }
}

static void multiply_strip(const product *p, const worker *w, size_t strip, size_t row, size_t rows,
                           slab after)
{
    const layer *y = &p->layers[p->layer_count - 1];
    while (y->first_strip > strip)
        y--;
    const epilogue e = open_epilogue(p, y, w);
    const item_place at = {row, rows, (strip - y->first_strip) * STRIP_COLUMNS};
    const char *input = (const char *)w->addresses[p->input] + row * p->quantizer.stride;
    for (size_t first = 0; first < p->steps; first += p->slab_steps) {
        const tile t = {.columns = STRIP_COLUMNS,
                        .steps = smaller(p->slab_steps, p->steps - first),
                        .a = input + first * STEP_BYTES,
                        .a_stride = p->quantizer.stride,
                        .b = slab_at(p, strip, first).weights,
                        .sums = w->scratch,
                        .sums_stride = STRIP_COLUMNS,
                        .resume = first > 0};
        if (first + t.steps < p->steps)
            multiply_slab(p, w, t, &at, NULL, slab_at(p, strip, first + t.steps));
        else
            multiply_slab(p, w, t, &at, &e, after);
    }
}

void run_product(const step *s, worker *w)
{
    const product *p = s->data;
    const division d = divide_work(p, w);
    for (size_t item; take_item(w, d.items, &item);) {
        const size_t block = item / p->strips, first_row = part_start(d.rows, d.blocks, block);
        multiply_strip(p, w, strip_of_item(p, item), first_row,
                       part_start(d.rows, d.blocks, block + 1) - first_row,
                       slab_after(p, w, &d, item));
    }
}

size_t product_scratch(const step *s, const kernel_set *kernels, const int64_t *capacity)
{
    (void)s;
    (void)kernels;
    (void)capacity;
    return (size_t)BLOCK_ROWS * STRIP_COLUMNS * sizeof(int32_t);
}
