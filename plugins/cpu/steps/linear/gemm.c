/* Runs a GEMM step. An item of work is one strip of the weights for one block of rows. While a
 * thread multiplies by one k-block it prefetches the next, which may belong to the next GEMM. */
#include "steps/linear/gemm.h"

enum {
    BLOCK_ROWS = 24 * TILE_ROWS, /* at most, so that a block's input stays in the L2 cache */
    OWN_ROWS = 2 * TILE_ROWS,    /* see fewest_blocks */
    FINISH_ROWS = TILE_ROWS + 1, /* enough to pay for starting the epilogue */
    FETCH_ROWS = 8,              /* fetching a strip takes about as long as multiplying these */
    WIDEN_ROWS = 3 * TILE_ROWS,  /* above this, convert int8 weights once, not in each tile */
    AHEAD_BYTES = 256 << 10,     /* of the next GEMM's weights, prefetched while waiting */
    EXTRA_BLOCKS = 8             /* larger block counts to try, for an even load */
};

typedef struct work_split {
    size_t rows, blocks, items;
} work_split;

/* The fewest row blocks to use. Splitting by rows lets a thread read only activations that it
 * wrote, but every thread must then fetch all the weights, so more threads need more rows each.
 * Attention is split by heads, so the Q, K and V layers that feed it are best split by columns. */
static size_t fewest_blocks(const gemm *p, size_t rows, size_t threads)
{
    const size_t blocks = larger(divide_up(rows, BLOCK_ROWS), 1);
    if (rows / threads < threads * OWN_ROWS || (p->interleaved && blocks == 1))
        return blocks;
    return round_up(blocks, threads);
}

static work_split divide_work(const gemm *p, const worker *w)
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
    return (work_split){rows, best, rows ? best * p->strips : 0};
}

typedef struct k_block {
    const char *weights;
    size_t bytes;
} k_block;

static k_block k_block_at(const gemm *p, size_t strip, size_t first_step)
{
    return (k_block){p->weights + strip * strip_bytes(p) + first_step * p->step_bytes,
                     smaller(p->block_steps, p->steps - first_step) * p->step_bytes};
}

/* Returns the k-block with which this thread will start the next GEMM. If that GEMM reads its
 * weights only once, also sets w->ahead, to prefetch the weights after that k-block while
 * waiting. */
static k_block plan_prefetch(const gemm *p, worker *w)
{
    w->ahead_bytes = 0;
    const gemm *next = p->next;
    if (!next)
        return (k_block){p->weights, 0};
    const work_split d = divide_work(next, w);
    const size_t first = part_start(d.items, w->threads, w->thread);
    const size_t share = part_start(d.items, w->threads, w->thread + 1) - first;
    const k_block start = k_block_at(next, first % next->strips, 0);
    if (d.blocks == 1 && share) {
        w->ahead = start.weights + start.bytes;
        w->ahead_bytes = smaller(share * strip_bytes(next) - start.bytes, AHEAD_BYTES);
    }
    return start;
}

/* ---- One item ---- */

typedef struct scratch {
    int32_t sums[BLOCK_ROWS * STRIP_COLUMNS];
    int32_t zero_point_delta[FINISH_ROWS + TILE_ROWS]; /* dynamic minus packed zero point */
    int32_t row_sums[BLOCK_ROWS];         /* of the quantized input minus its zero point */
    _Alignas(CACHE_LINE) char optional[]; /* a k-block as floats, then a fused step's rows */
} scratch;

static size_t widened_bytes(const gemm *p)
{
    return p->kind == TILE_WIDENED ? p->block_steps * p->step_bytes * sizeof(float) : 0;
}

typedef struct item {
    const gemm *gemm;
    const worker *worker;
    const char *input; /* row 0 of the whole input */
    size_t row, rows;
    int32_t zero_point; /* of the input */
    bool has_row_sums;
    bool new_rows; /* this thread has not read them yet, so they are in a far cache */
    const layer *layer;
    size_t column;
} item;

static void choose_strip(item *it, size_t strip)
{
    const gemm *p = it->gemm;
    if (p->interleaved) {
        it->layer = &p->layers[strip % p->layer_count];
        it->column = strip / p->layer_count * STRIP_COLUMNS;
        return;
    }
    it->layer = &p->layers[p->layer_count - 1];
    while (it->layer->first_strip > strip)
        it->layer--;
    it->column = (strip - it->layer->first_strip) * STRIP_COLUMNS;
}

static void sum_rows(item *it)
{
    const gemm *p = it->gemm;
    scratch *space = it->worker->scratch;
    const uint8_t *quantized = (const uint8_t *)it->input + it->row * p->quantizer.stride;
    for (size_t r = 0; r < it->rows; r++, quantized += p->quantizer.stride)
        space->row_sums[r] = it->worker->kernels->sum_quantized(quantized, p->depth) -
                             (int32_t)p->depth * it->zero_point;
    it->has_row_sums = true;
}

/* Also prefetches the strip's constants, which the weights have evicted. */
static epilogue open_epilogue(const item *it)
{
    const layer *y = it->layer;
    const quantizer *q = &it->gemm->quantizer;
    const float *const constants[] = {(const float *)y->offsets, y->scales, y->bias,
                                      y->output.quantizer.multipliers};
    for (size_t i = 0; i < sizeof constants / sizeof *constants; i++)
        if (constants[i])
            prefetch_l1(constants[i] + it->column, STRIP_COLUMNS * sizeof(float));
    const uint8_t *row_end = (const uint8_t *)it->input + q->stride;
    return (epilogue){.offsets = y->offsets,
                      .scales = y->scales,
                      .bias = y->bias,
                      .row_scales = q->per_row ? row_end - sizeof(float) : NULL,
                      .row_scale_stride = q->stride,
                      .activation = y->activation,
                      .residual = it->worker->addresses[y->residual],
                      .sink = open_output(it->worker, &y->output)};
}

/* Also multiplies the tile `next`, unless that is NULL. */
static void finish_rows(const item *it, const epilogue *e, int32_t *sums, size_t row, size_t rows,
                        const tile *next)
{
    const worker *w = it->worker;
    const layer *y = it->layer;
    if (y->offsets && y->zero_points)
        w->kernels->correct_sums(sums, rows,
                                 ((const scratch *)w->scratch)->row_sums + (row - it->row),
                                 y->zero_points + it->column);
    if (it->gemm->quantizer.per_run)
        w->kernels->correct_sums(sums, rows, ((const scratch *)w->scratch)->zero_point_delta,
                                 y->offsets + it->column);
    if (next)
        w->kernels->finish_and_multiply(e, sums, row, rows, it->column, next);
    else
        w->kernels->finish(e, sums, row, rows, it->column);
    if (!y->stats)
        return;
    const size_t width = e->sink.width, strips = divide_up(width, STRIP_COLUMNS);
    softmax_stats *stats = w->addresses[y->stats];
    w->kernels->compute_stats(e->sink.values + row * width + it->column, width, rows,
                              smaller(width - it->column, STRIP_COLUMNS),
                              stats + row * strips + it->column / STRIP_COLUMNS, strips);
}

/* Converts int8 weights to floats where needed or faster. Returns the kind to multiply. */
static tile_kind ready_weights(const item *it, tile *t)
{
    static const int32_t none[STRIP_COLUMNS];
    const int32_t *zero_points = it->layer->zero_points;
    if (it->gemm->kind != TILE_WIDENED || (!zero_points && it->rows <= WIDEN_ROWS))
        return it->gemm->kind;
    const tile_set *tiles = it->worker->kernels->tiles;
    float *widened = (float *)((scratch *)it->worker->scratch)->optional;
    for (size_t c = 0; c < STRIP_COLUMNS; c += tiles->panel_columns)
        tiles->widen((const int8_t *)t->b + c * t->steps, t->steps,
                     zero_points ? zero_points + it->column + c : none, widened + c * t->steps);
    t->b = widened;
    return TILE_FLOATS;
}

/* Prefetches rows `first` up to `end`, counted from the tile's first. */
static void prefetch_input(const tile *t, size_t first, size_t end)
{
    for (size_t r = first; r < end; r++)
        prefetch_l1((const char *)t->a + r * t->a_stride, t->steps * STEP_BYTES);
}

/* Multiplies the rows by one k-block, in tiles of nearly equal height since a short tile is slow.
 * Unless `e` is NULL, applies the epilogue every few tiles, while their sums are in the L1
 * cache. */
static void multiply_k_block(const item *it, tile t, const epilogue *e, k_block next)
{
    const kernel_set *k = it->worker->kernels;
    const tile_kind kind = ready_weights(it, &t);
    const size_t tiles = larger(divide_up(it->rows, TILE_ROWS), 1);
    const size_t height = it->rows / tiles, taller = it->rows % tiles;
    const size_t tile_steps = t.steps * (STRIP_COLUMNS / k->tiles->panel_columns);
    t.prefetch = (uintptr_t)next.weights;
    t.prefetch_stride =
        smaller(divide_up(next.bytes, tiles * tile_steps), k->tiles->prefetch_bytes);
    const bool overlaps =
        e && kind == TILE_BYTES && k->finish_and_multiply && it->rows > FINISH_ROWS;
    int32_t *unfinished = t.sums;
    for (size_t i = 0, row = it->row, finished = row; i < tiles; i++) {
        t.rows = height + (i < taller);
        if (it->new_rows)
            prefetch_input(&t, i ? t.rows : 0,
                           smaller(t.rows + height + 1, it->row + it->rows - row));
        if (overlaps) {
            finish_rows(it, e, unfinished, finished, row - finished, &t);
            finished = row;
            unfinished = t.sums;
        } else {
            if (e)
                k->prefetch_epilogue(e, row, t.rows, it->column);
            k->tiles->multiply[kind](&t);
        }
        row += t.rows;
        t.a = (const char *)t.a + t.rows * t.a_stride;
        t.sums = (int32_t *)t.sums + t.rows * STRIP_COLUMNS;
        t.prefetch += tile_steps * t.prefetch_stride;
        if (e && (row - finished >= FINISH_ROWS || i + 1 == tiles)) {
            finish_rows(it, e, unfinished, finished, row - finished, NULL);
            finished = row;
            unfinished = t.resume ? t.sums : unfinished;
        }
        /* Reuse the same memory for the next sums, unless earlier k-blocks left sums there. */
        if (e && !t.resume && (overlaps || finished == row))
            t.sums = unfinished;
    }
}

static void multiply_strip(item *it, size_t strip, k_block after)
{
    const gemm *p = it->gemm;
    choose_strip(it, strip);
    if (it->layer->offsets && it->layer->zero_points && !it->has_row_sums)
        sum_rows(it);
    const epilogue e = open_epilogue(it);
    for (size_t first = 0; first < p->steps; first += p->block_steps) {
        const tile t = {.columns = STRIP_COLUMNS,
                        .steps = smaller(p->block_steps, p->steps - first),
                        .a = it->input + it->row * p->quantizer.stride + first * STEP_BYTES,
                        .a_stride = p->quantizer.stride,
                        .b = k_block_at(p, strip, first).weights,
                        .sums = ((scratch *)it->worker->scratch)->sums,
                        .sums_stride = STRIP_COLUMNS,
                        .resume = first > 0};
        if (first + t.steps < p->steps)
            multiply_k_block(it, t, NULL, k_block_at(p, strip, first + t.steps));
        else
            multiply_k_block(it, t, &e, after);
    }
}

/* ---- The step ---- */

static const char *find_input(const gemm *p, worker *w, size_t rows)
{
    if (!p->fused || rows > p->fused->fused_rows)
        return w->addresses[p->input];
    return make_fused_rows(p->fused, w, rows, ((scratch *)w->scratch)->optional + widened_bytes(p));
}

static void read_zero_point(item *it)
{
    const quantizer *q = &it->gemm->quantizer;
    scratch *space = it->worker->scratch;
    it->zero_point = q->per_run ? (uint8_t)it->input[run_zero_point_at(q, 0)] : q->zero_point;
    for (size_t r = 0;
         q->per_run && r < sizeof space->zero_point_delta / sizeof *space->zero_point_delta; r++)
        space->zero_point_delta[r] = it->zero_point - q->zero_point;
}

void run_gemm(const step *s, worker *w)
{
    const gemm *p = s->data;
    const work_split d = divide_work(p, w);
    const size_t own_first = part_start(d.items, w->threads, w->thread);
    const size_t own_end = part_start(d.items, w->threads, w->thread + 1);
    const k_block next_gemm = plan_prefetch(p, w);
    item it = {.gemm = p, .worker = w};
    for (size_t index; take_item(w, d.items, &index);) {
        if (!it.input) {
            it.input = find_input(p, w, d.rows);
            read_zero_point(&it);
        }
        const size_t block = index / p->strips, row = part_start(d.rows, d.blocks, block);
        it.new_rows = row != it.row || !it.rows;
        it.has_row_sums &= !it.new_rows;
        it.row = row;
        it.rows = part_start(d.rows, d.blocks, block + 1) - row;
        const bool has_more = index >= own_first && index + 1 < own_end;
        multiply_strip(&it, index % p->strips,
                       has_more ? k_block_at(p, (index + 1) % p->strips, 0) : next_gemm);
    }
}

size_t gemm_scratch(const step *s, const kernel_set *kernels, const int64_t *capacity)
{
    (void)kernels;
    (void)capacity;
    const gemm *p = s->data;
    return sizeof(scratch) + widened_bytes(p) + (p->fused ? fused_bytes(p->fused) : 0);
}
