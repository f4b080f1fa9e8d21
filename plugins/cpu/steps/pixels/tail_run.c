/* Passes a block through a tail's links. A result that is not stored as FP32 is kept in a
 * "register", which is an array on the stack.
 *
 * A struct that has just been written is passed by address and read field by field. A wider load,
 * as in a struct's copy, would wait for all the kernels' stores, and take as long as the block. */
#include "steps/pixels/links.h"
#include "steps/pixels/pixel_map.h"

#include <math.h>

typedef struct pass {
    const tail *tail;
    const worker *worker;
    tail_block block;
    float_rows results[TAIL_LINKS]; /* each starts at the link's first column within the block */
    block_memory registers[TAIL_REGISTERS], spares[2];
} pass;

/* The part of the block that a link covers, in the link's own columns. It may have no columns. */
static inline tail_block part_for(const tail_link *k, const tail_block *b)
{
    const size_t first = larger(b->column, k->first);
    const size_t end = larger(smaller(b->column + b->columns, k->first + k->width), first);
    return (tail_block){b->row, b->rows, first - k->first, end - first};
}

static size_t rows_in_a_sample(const worker *w, const tail_link *k, const link_source *s)
{
    return extent(w, k->result->count) / extent(w, s->operand->count);
}

static inline float_rows rows_of(const pass *p, const tail_link *k, const link_source *s,
                                 const tail_block *b)
{
    const float *stored = p->worker->addresses[s->slot];
    switch (s->kind) {
    case FROM_LINK: {
        const size_t start = larger(p->block.column, p->tail->links[s->link].first);
        const float_rows *from = &p->results[s->link];
        return (float_rows){from->first + (k->first + b->column - start), from->stride};
    }
    case FROM_TENSOR:
        return (float_rows){stored + b->row * k->width + b->column, k->width};
    case FROM_SAMPLES:
        return (float_rows){
            stored + b->row / rows_in_a_sample(p->worker, k, s) * k->width + b->column, 0};
    case FROM_VECTOR:
        return (float_rows){s->vector + b->column, 0};
    default:
        return (float_rows){0};
    }
}

static inline void open_block(const worker *w, const step_output *o, const tail_block *b, sink *to)
{
    uint8_t *quantized = w->addresses[o->quantized];
    to->width = o->width;
    to->values = w->addresses[o->values];
    to->quantized = quantized ? quantized + o->quantized_offset : NULL;
    to->quantizer = o->quantizer;
    move_sink(to, b->row, b->column, w->kernels->tiles->quantized_bytes);
}

static void store(const worker *w, float_rows x, const tail_block *b, const sink *to)
{
    if (to->quantizer.per_row) {
        for (size_t r = 0; r < b->rows; r++)
            w->kernels->quantize(&to->quantizer, x.first + r * x.stride, b->columns,
                                 to->quantized + r * to->quantizer.stride);
    } else if (to->values || to->quantized) {
        const channel_copy all = {x.first,    x.stride,           b->rows,
                                  b->columns, .least = -INFINITY, .greatest = INFINITY};
        w->kernels->windows->copy_channels(&all, to, 0, 0);
    }
}

/* ---- The kinds of link ---- */

static const float *contiguous(const worker *w, float_rows x, const tail_block *b, float *spare)
{
    if (x.stride == b->columns || b->rows == 1)
        return x.first;
    store(w, x, b, &(sink){.width = b->columns, .values = spare});
    return spare;
}

static float_rows run_formula(pass *p, const tail_link *k, const tail_block *b, sink *to)
{
    const worker *w = p->worker;
    const void *x[MAX_SOURCES] = {0};
    size_t strides[MAX_SOURCES] = {0};
    for (size_t i = 0; i < 2 && k->sources[i].kind; i++) {
        const link_source *s = &k->sources[i];
        strides[i] = s->kind != FROM_VECTOR || fixed_width(s->operand) > 1;
        x[i] = strides[i] ? contiguous(w, rows_of(p, k, s, b), b, p->spares[i]) : s->vector;
    }
    float *y = p->registers[k->register_index];
    if (to->values && b->columns == to->width) {
        y = to->values;
        to->values = NULL;
    }
    apply_vector_formula(&k->formula, w->kernels, x, strides, b->rows * b->columns, y);
    store(w, (float_rows){y, b->columns}, b, to);
    return (float_rows){y, b->columns};
}

static float_rows gather_pixels(pass *p, const link_source *s, const tail_block *b)
{
    const size_t width = fixed_width(s->operand), columns = b->columns;
    const float *x = (const float *)p->worker->addresses[s->slot] + b->column;
    const size_t *list = (const size_t *)p->worker->addresses[s->list] + b->row;
    for (size_t r = 0; r < b->rows; r++)
        copy_pixel(p->spares[0] + r * columns, x + list[r] * width, columns * sizeof *x);
    return (float_rows){p->spares[0], columns};
}

static float_rows run_stages(pass *p, const tail_link *k, const tail_block *b, sink *to)
{
    const float_rows x = rows_of(p, k, &k->sources[SOURCE_X], b);
    channel_copy copy = k->copy;
    copy.x = x.first;
    copy.stride = x.stride;
    copy.rows = b->rows;
    copy.columns = b->columns;
    copy.scales = rows_of(p, k, &k->sources[SOURCE_SCALES], b);
    const link_source *shifts = &k->sources[SOURCE_SHIFTS];
    copy.shifts = shifts->resize ? gather_pixels(p, shifts, b) : rows_of(p, k, shifts, b);
    copy.slopes = rows_of(p, k, &k->sources[SOURCE_SLOPES], b).first;
    if (!to->values && (k->last_use || k->extra_count)) {
        to->values = p->registers[k->register_index];
        to->width = b->columns;
    }
    p->worker->kernels->windows->copy_channels(&copy, to, 0, 0);
    return (float_rows){to->values, to->width};
}

static void run_link(pass *p, size_t n)
{
    const worker *w = p->worker;
    const tail_link *k = &p->tail->links[n];
    const tail_block b = part_for(k, &p->block);
    if (!b.columns)
        return;
    sink to;
    open_block(w, &k->output, &b, &to);
    if (k->stage == STAGE_FORMULA) {
        p->results[n] = run_formula(p, k, &b, &to);
    } else if (k->stage) {
        p->results[n] = run_stages(p, k, &b, &to);
    } else if (n || p->tail->head.kind == HEAD_PASSES) {
        if (n)
            p->results[n] = rows_of(p, k, &k->sources[SOURCE_X], &b);
        store(w, p->results[n], &b, &to);
    }
    for (size_t i = 0; i < k->extra_count; i++) {
        open_block(w, &k->extras[i], &b, &to);
        store(w, p->results[n], &b, &to);
    }
}

/* ---- Blocks ---- */

/* The rows from `row` on for which every source that has a row for each sample stays the same. */
static size_t rows_to_next_sample(const tail *t, const worker *w, size_t row)
{
    size_t rows = SIZE_MAX;
    for (const tail_link *k = t->links; t->has_samples && k < t->links + t->length; k++) {
        for (const link_source *s = k->sources; s < k->sources + LINK_SOURCES; s++) {
            const size_t area = s->kind == FROM_SAMPLES ? rows_in_a_sample(w, k, s) : 0;
            rows = area ? smaller(rows, area - row % area) : rows;
        }
    }
    return rows;
}

void run_tail(const tail *t, const worker *w, float_rows x, const tail_block *b)
{
    pass p; /* too large to clear */
    p.tail = t;
    p.worker = w;
    p.block.column = b->column;
    p.block.columns = b->columns;
    const bool fits = t->is_one_pass || b->rows * b->columns <= TAIL_BLOCK;
    const size_t most = fits ? b->rows : TAIL_BLOCK / b->columns;
    for (size_t done = 0; done < b->rows; done += p.block.rows) {
        p.block.row = b->row + done;
        p.block.rows =
            smaller(smaller(b->rows - done, most), rows_to_next_sample(t, w, p.block.row));
        p.results[0] = (float_rows){x.first + done * x.stride, x.stride};
        for (size_t n = 0; n < t->length; n++)
            run_link(&p, n);
    }
}

/* ---- After a Conv ---- */

void flush_tail(tail_queue *q)
{
    if (q->waiting.rows)
        run_tail(q->tail, q->worker, q->x, &q->waiting);
    q->waiting.rows = 0;
}

/* Finishes `rows` rows after those that are waiting. The kernel sees them as the corner of its
 * tensors. */
static void finish_into_queue(tail_queue *q, const window_epilogue *e, const int32_t *sums,
                              size_t rows)
{
    const tail_block *b = &q->waiting;
    const kernel_set *kernels = q->worker->kernels;
    const size_t row = b->row + b->rows, quantized_bytes = kernels->tiles->quantized_bytes;
    const size_t residual_bytes = e->residual_is_quantized ? quantized_bytes : sizeof(float);
    window_epilogue moved = *e;
    moved.scales = e->scales ? e->scales + b->column : NULL;
    moved.bias = e->bias + b->column;
    if (e->residual)
        moved.residual = e->residual + row * e->residual_stride + b->column * residual_bytes;
    move_sink(&moved.sink, row, b->column, quantized_bytes);
    if (!moved.sink.values) {
        moved.sink.values = q->unstored + b->rows * b->columns;
        moved.sink.width = b->columns;
    }
    if (!b->rows)
        q->x = (float_rows){moved.sink.values, moved.sink.width};
    q->waiting.rows += rows;
    kernels->windows->finish(&moved, sums, 0, rows, 0, b->columns);
}

void finish_with_tail(tail_queue *q, const window_epilogue *e, const int32_t *sums,
                      const tail_block *b)
{
    if (!q->tail) {
        q->worker->kernels->windows->finish(e, sums, b->row, b->rows, b->column, b->columns);
        return;
    }
    tail_block *waiting = &q->waiting;
    for (size_t done = 0, rows; done < b->rows; done += rows) {
        rows = b->rows - done;
        rows = rows * b->columns <= TAIL_BLOCK ? rows : TAIL_BLOCK / b->columns;
        if ((waiting->rows + rows) * b->columns > TAIL_BLOCK ||
            waiting->row + waiting->rows != b->row + done || waiting->column != b->column)
            flush_tail(q);
        if (!waiting->rows)
            *waiting = (tail_block){b->row + done, 0, b->column, b->columns};
        finish_into_queue(q, e, sums + done * STRIP_COLUMNS, rows);
        if ((waiting->rows + rows) * b->columns > TAIL_BLOCK)
            flush_tail(q);
    }
}
