/* Running a chain. */
#include "steps/tensor/chain.h"

#include "steps/row_step.h"
#include "steps/tensor/elements.h"
#include "steps/tensor/walk.h"

enum {
    CHUNK = 1024, /* elements in a register */
    GRAIN = 64    /* threads divide the elements at multiples of this */
};

/* The padding keeps the registers from competing for the same sets of the cache. */
typedef struct chunk_register {
    _Alignas(CACHE_LINE) char bytes[CHUNK * sizeof(int64_t) + 5 * CACHE_LINE];
} chunk_register;

/* A source that broadcasts. A short FP32 row that repeats, such as a bias, is laid out end to end
 * in `pattern`, once for all the chunks that need it. */
typedef struct broadcast {
    walk walk;
    size_t pattern_row; /* the offset of the row in `pattern`, or SIZE_MAX */
    chunk_register pattern;
} broadcast;

/* A thread's scratch: this, and then the arrays that it points to. */
typedef struct workspace {
    chunk_register fetched[MAX_SOURCES], unconverted;
    chunk_register *registers;
    broadcast *broadcasts;
    float *rows; /* the last link's results, before they are quantized */
} workspace;

typedef struct chunk {
    worker *worker;
    size_t index, count;
    const void *results[MAX_LINKS];
} chunk;

/* Returns the chunk's elements from the pattern, or NULL if they do not all repeat one short row.
 */
static const float *from_pattern(const chunk *p, broadcast *b, const float *x)
{
    const walk *k = &b->walk;
    const size_t width = k->lengths[0];
    if (k->rank < 2 || k->strides[1] != 0 || width > CHUNK)
        return NULL;
    const size_t run = width * k->lengths[1], within = p->index < run ? p->index : p->index % run;
    if (within + p->count > run)
        return NULL;
    const size_t row = locate(k, p->index - within);
    if (b->pattern_row != row)
        gather_walk(k, sizeof *x, x, p->index - within, smaller(run, CHUNK + width),
                    b->pattern.bytes);
    b->pattern_row = row;
    return (const float *)b->pattern.bytes + within % width;
}

/* Returns the chunk's elements of a source that broadcasts, in their own type. */
static const void *fetch_broadcast(const chunk *p, const source *s, const char *x, void *spare,
                                   size_t *stride)
{
    broadcast *b = &((workspace *)p->worker->scratch)->broadcasts[s->broadcast];
    const walk *k = &b->walk;
    const size_t bytes = element_bytes(s->operand);
    if (k->rank < 2 || p->index % k->lengths[0] + p->count <= k->lengths[0]) {
        *stride = k->strides[0];
        return x + (k->rank < 2 ? p->index * *stride : locate(k, p->index)) * bytes;
    }
    const float *repeated =
        s->operand->type == QRT_F32 ? from_pattern(p, b, (const float *)x) : NULL;
    if (repeated)
        return repeated;
    gather_walk(k, bytes, x, p->index, p->count, spare);
    return spare;
}

/* Returns a source's elements for this chunk, as in a register. Sets `stride` to 0 if one repeats.
 */
static const void *fetch(const chunk *p, const source *s, void *spare, size_t *stride)
{
    if (!s->operand || s->link >= 0)
        return s->operand ? p->results[s->link] : NULL;
    workspace *space = p->worker->scratch;
    const char *start = p->worker->addresses[s->slot];
    const bool ready = is_register_type(s->operand->type);
    const void *x = s->broadcast < 0
                        ? start + p->index * element_bytes(s->operand)
                        : fetch_broadcast(p, s, start, ready ? spare : &space->unconverted, stride);
    if (ready)
        return x;
    load_register(s->operand->type, x, *stride ? p->count : 1, spare);
    return spare;
}

/* If `last` is not NULL, the last link writes its FP32 result there. */
static void run_chunk(const chain *c, chunk *p, float *last)
{
    workspace *space = p->worker->scratch;
    for (size_t n = 0; n < c->length; n++) {
        const chain_link *k = &c->links[n];
        const void *x[MAX_SOURCES] = {0};
        size_t strides[MAX_SOURCES] = {1, 1, 1};
        for (size_t i = 0; i < k->formula.source_count; i++)
            x[i] = fetch(p, &k->sources[i], &space->fetched[i], &strides[i]);
        char *stored = p->worker->addresses[k->stored];
        stored = stored ? stored + p->index * element_bytes(k->result) : NULL;
        const bool direct = stored && is_register_type(k->result->type);
        void *y = direct ? stored : space->registers[k->register_index].bytes;
        if (last && n + 1 == c->length)
            y = last;
        apply_formula(&k->formula, p->worker, x, strides, p->count, y);
        p->results[n] = y;
        if (stored && !direct)
            store_register(k->result->type, y, p->count, stored);
    }
}

static void run_elements(const chain *c, worker *w, size_t first, size_t count, float *last)
{
    chunk p;
    p.worker = w;
    for (size_t done = 0; done < count; done += p.count) {
        p.index = first + done;
        p.count = smaller(count - done, CHUNK);
        run_chunk(c, &p, last ? last + done : NULL);
    }
}

static size_t rows_at_once(const chain *c)
{
    return larger(CHUNK / c->output.width, 1);
}

static void run_rows(const chain *c, worker *w, size_t row, size_t end)
{
    const sink to = open_output(w, &c->output);
    for (size_t rows; row < end; row += rows) {
        rows = smaller(rows_at_once(c), end - row);
        float *y = to.values ? to.values + row * to.width : ((workspace *)w->scratch)->rows;
        run_elements(c, w, row * to.width, rows * to.width, y);
        quantize_rows(w, to, y, row, rows);
    }
}

static void prepare_workspace(const chain *c, const worker *w)
{
    workspace *space = w->scratch;
    space->registers = (chunk_register *)(space + 1);
    space->broadcasts = (broadcast *)(space->registers + c->register_count);
    space->rows = (float *)(space->broadcasts + c->broadcast_count);
    for (const chain_link *k = c->links; k < c->links + c->length; k++) {
        for (const source *s = k->sources; s < k->sources + k->formula.source_count; s++) {
            if (s->broadcast < 0)
                continue;
            broadcast_walk(&space->broadcasts[s->broadcast].walk, s->operand, k->result, w);
            space->broadcasts[s->broadcast].pattern_row = SIZE_MAX;
        }
    }
}

void run_chain(const step *s, worker *w)
{
    const chain *c = s->data;
    const size_t count = extent(w, c->links[0].result->count);
    if (!count)
        return;
    prepare_workspace(c, w);
    const size_t width = c->output.quantized ? c->output.width : GRAIN;
    for (size_t first, end;
         take_span(w, divide_up(count, width), width * sizeof(float), &first, &end);) {
        if (c->output.quantized)
            run_rows(c, w, first, end);
        else
            run_elements(c, w, first * width, smaller(end * width, count) - first * width, NULL);
    }
}

size_t chain_scratch(const step *s, const kernel_set *kernels, const int64_t *capacity)
{
    (void)kernels;
    (void)capacity;
    const chain *c = s->data;
    return sizeof(workspace) + c->register_count * sizeof(chunk_register) +
           c->broadcast_count * sizeof(broadcast) + larger(CHUNK, c->output.width) * sizeof(float);
}
