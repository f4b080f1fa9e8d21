/* Fuses consecutive elementwise nodes with outputs of one size into one step: a chain, with a link
 * per node. A chunk of elements passes through all the links in "registers" (scratch arrays that
 * stay in the L1 cache), and only results that are read outside the chain are stored. */
#include "steps/row_step.h"
#include "steps/steps.h"
#include "steps/tensor/channels.h"
#include "steps/tensor/formula.h"
#include "steps/tensor/walk.h"

enum {
    MAX_LINKS = 24,
    MAX_SOURCES = 2,
    CHUNK = 512, /* elements in a register */
    REGISTERS = MAX_LINKS + MAX_SOURCES
};

typedef struct source {
    const qrt_operand *operand;
    int link;     /* the link that computes it, or -1 */
    slot_id slot; /* used if `link` is -1 */
} source;

typedef struct chain_link {
    formula formula;
    size_t source_count;
    source sources[MAX_SOURCES];
    const qrt_operand *result;
    slot_id stored; /* where the result is stored, or 0 */
    size_t register_index;
} chain_link;

typedef struct chain {
    size_t length;
    chain_link links[MAX_LINKS];
    step_output output; /* the last link's, if quantized; else only `width` is set, to 1 */
} chain;

/* ---- Running ---- */

typedef struct workspace {
    float registers[REGISTERS][CHUNK]; /* the last two hold gathered or converted sources */
    walk walks[MAX_LINKS][MAX_SOURCES];
    float rows[]; /* the last link's results, before they are quantized */
} workspace;

typedef struct chunk {
    const worker *worker;
    size_t index, count;
    const float *results[MAX_LINKS];
} chunk;

static walk broadcast_walk(const qrt_operand *x, const qrt_operand *y, const worker *w)
{
    walk k = START_OF_WALK;
    for (size_t back = 1, inner = 1; back <= y->rank; back++) {
        const size_t length = back <= x->rank ? extent(w, x->dims[x->rank - back]) : 1;
        add_axis(&k, extent(w, y->dims[y->rank - back]), length == 1 ? 0 : inner);
        inner *= length;
    }
    return k;
}

/* Flipping the top bit of a signed byte adds 128 to it, which lets one loop serve both types. */
static int32_t flip_of(const qrt_operand *bytes)
{
    return bytes->type == QRT_I8 ? SIGNED_QUANTIZED_OFFSET : 0;
}

/* Returns a source's elements for this chunk. If `stride` is given, sets it to 0 for a
 * broadcast. */
static const float *fetch(const chunk *p, const source *s, const walk *k, float *spare,
                          size_t *stride)
{
    if (s->link >= 0)
        return p->results[s->link];
    const void *x = p->worker->addresses[s->slot];
    if (s->operand->type != QRT_F32) {
        const int32_t flip = flip_of(s->operand);
        for (size_t i = 0; i < p->count; i++)
            spare[i] = (float)((((const uint8_t *)x)[p->index + i] ^ flip) - flip);
        return spare;
    }
    if (!stride)
        return (const float *)x + p->index;
    size_t at;
    if (locate(k, p->index, &at) >= p->count) {
        *stride = k->strides[0];
        return (const float *)x + at;
    }
    gather_walk(k, x, p->index, p->count, spare);
    return spare;
}

static void run_link(const chunk *p, const chain_link *k, const walk *walks, float *y)
{
    const kernel_set *kernels = p->worker->kernels;
    workspace *space = p->worker->scratch;
    const float *x[MAX_SOURCES] = {0};
    size_t strides[MAX_SOURCES] = {1, 1};
    for (size_t i = 0; i < k->source_count; i++)
        x[i] = fetch(p, &k->sources[i], &walks[i], space->registers[MAX_LINKS + i],
                     k->source_count > 1 ? &strides[i] : NULL);
    if (k->formula.kind == FORMULA_BINARY)
        kernels->binary(k->formula.binary, x[0], strides[0], x[1], strides[1], p->count, y);
    else if (k->formula.kind == FORMULA_AFFINE)
        kernels->affine(&k->formula.affine, x[0], p->count, y);
    else
        kernels->unary(k->formula.unary, x[0], p->count, y);
}

/* If `last` is not NULL, the last link writes its FP32 result there. */
static void run_chunk(const chain *c, chunk *p, float *last)
{
    workspace *space = p->worker->scratch;
    for (size_t n = 0; n < c->length; n++) {
        const chain_link *k = &c->links[n];
        void *stored = p->worker->addresses[k->stored];
        const bool floats = k->result->type == QRT_F32;
        float *y =
            stored && floats ? (float *)stored + p->index : space->registers[k->register_index];
        if (last && n + 1 == c->length)
            y = last;
        run_link(p, k, space->walks[n], y);
        p->results[n] = y;
        for (size_t i = 0; stored && !floats && i < p->count; i++)
            ((uint8_t *)stored)[p->index + i] = (uint8_t)(int32_t)y[i];
    }
}

static void run_elements(const chain *c, const worker *w, size_t first, size_t count, float *last)
{
    chunk p = {.worker = w};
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

static void run_rows(const chain *c, const worker *w, size_t row, size_t end)
{
    const sink to = open_output(w, &c->output);
    for (size_t rows; row < end; row += rows) {
        rows = smaller(rows_at_once(c), end - row);
        float *y = to.values ? to.values + row * to.width : ((workspace *)w->scratch)->rows;
        run_elements(c, w, row * to.width, rows * to.width, y);
        quantize_rows(w, to, y, row, rows);
    }
}

static void run_chain(const step *s, worker *w)
{
    const chain *c = s->data;
    workspace *space = w->scratch;
    for (size_t n = 0; n < c->length; n++)
        for (size_t i = 0; i < c->links[n].source_count; i++)
            space->walks[n][i] =
                broadcast_walk(c->links[n].sources[i].operand, c->links[n].result, w);
    const size_t width = c->output.width, rows = extent(w, c->links[0].result->count) / width;
    for (size_t first, end; take_span(w, rows, width * sizeof(float), &first, &end);) {
        if (c->output.quantized)
            run_rows(c, w, first, end);
        else
            run_elements(c, w, first, end - first, NULL);
    }
}

static size_t chain_scratch(const step *s, const kernel_set *kernels, const int64_t *capacity)
{
    (void)kernels;
    (void)capacity;
    const chain *c = s->data;
    return sizeof(workspace) + rows_at_once(c) * c->output.width * sizeof(float);
}

/* ---- Lowering ---- */

static void gather_links(const lowering *l, chain *c)
{
    const qrt_partition *part = l->program->partition;
    for (; c->length < MAX_LINKS && l->node + c->length < part->node_count; c->length++) {
        const qrt_node *node = part->nodes[l->node + c->length];
        chain_link *k = &c->links[c->length];
        k->result = node->outputs[0];
        if (read_formula(node, &k->formula) || k->result->count != c->links[0].result->count)
            return;
        k->source_count = k->formula.kind == FORMULA_BINARY ? 2 : 1;
        for (size_t i = 0; i < k->source_count; i++) {
            k->sources[i] = (source){node->inputs[i], .link = (int)c->length - 1};
            while (k->sources[i].link >= 0 &&
                   c->links[k->sources[i].link].result->buffer != node->inputs[i]->buffer)
                k->sources[i].link--;
        }
    }
}

/* The last node that reads a link's result, counted from the chain's first. */
static size_t last_reader(const lowering *l, const chain_link *k)
{
    const qrt_partition *part = l->program->partition;
    const size_t buffer = (size_t)k->result->buffer;
    return buffer < part->input_count + part->output_count
               ? SIZE_MAX
               : part->buffers[buffer]->last_node - l->node;
}

/* A link may reuse the register of a result whose last reader it is. */
static void assign_registers(const lowering *l, chain *c)
{
    size_t busy_until[MAX_LINKS] = {0};
    for (size_t n = 0; n < c->length; n++) {
        chain_link *k = &c->links[n];
        while (busy_until[k->register_index] > n)
            k->register_index++;
        busy_until[k->register_index] = last_reader(l, k);
    }
}

bool lower_elementwise(lowering *l, const qrt_node *node)
{
    (void)node;
    chain *c = lower_alloc(l, sizeof *c);
    if (!c)
        return false;
    gather_links(l, c);
    if (only_scales_channels(l, c->length))
        return lower_channel_scaling(l);
    assign_registers(l, c);
    c->output.width = 1;
    for (size_t n = 0; n < c->length; n++) {
        chain_link *k = &c->links[n];
        for (size_t i = 0; i < k->source_count; i++)
            if (k->sources[i].link < 0)
                k->sources[i].slot = lower_values(l, k->sources[i].operand);
        if (n + 1 == c->length && fixed_width(k->result)) {
            const step_output wanted = lower_output(l, k->result, fixed_width(k->result), true);
            k->stored = wanted.values;
            c->output = wanted.quantized ? wanted : c->output;
        } else if (last_reader(l, k) >= c->length) {
            k->stored = lower_values(l, k->result);
        }
    }
    lower_step(l, (step){.run = run_chain,
                         .scratch_bytes = chain_scratch,
                         .data = c,
                         .node_count = c->length,
                         .kernel = "elementwise",
                         .precision = "fp32"});
    return true;
}
