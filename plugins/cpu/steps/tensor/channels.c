#include "steps/tensor/channels.h"

#include "steps/pixels/tail.h"

/* All runs are taken for this many pixels at a time, while their output is in the cache. */
enum { BLOCK_PIXELS = 64 };

enum { LEAST_WIDTH = 8 };

typedef struct channel_step {
    qrt_dim count;
    size_t width;
    const tail *tail;
    size_t run_count;
    struct {
        slot_id slot;
        channel_run run;
    } runs[];
} channel_step;

static void take_pixels(const channel_step *c, const worker *w, size_t row, size_t rows)
{
    for (size_t i = 0; i < c->run_count; i++) {
        const channel_run *run = &c->runs[i].run;
        const size_t stride = fixed_width(run->x);
        const float *x = (const float *)w->addresses[c->runs[i].slot] + row * stride + run->first;
        for (size_t done = 0; done < run->count; done += TAIL_BLOCK)
            run_tail(c->tail, w, (float_rows){x + done, stride},
                     &(tail_block){row, rows, run->column + done,
                                   smaller(run->count - done, TAIL_BLOCK)});
    }
}

static void run_channels(const step *s, worker *w)
{
    const channel_step *c = s->data;
    const size_t width = c->width;
    const size_t rows = c->run_count ? extent(w, c->count) / width : 0;
    const size_t most = c->run_count > 1 ? BLOCK_PIXELS : rows;
    for (size_t row, end; take_span(w, rows, width * sizeof(float), &row, &end);)
        for (; row < end; row += most)
            take_pixels(c, w, row, smaller(end - row, most));
}

static bool add_channel_step(lowering *l, const channel_run *runs, size_t count, head h,
                             size_t own_nodes, const char *kernel)
{
    channel_step *c = lower_alloc(l, sizeof *c + count * sizeof *c->runs);
    if (!c)
        return false;
    for (; c->run_count < count; c->run_count++, runs++) {
        c->runs[c->run_count].slot = lower_values(l, runs->x);
        c->runs[c->run_count].run = *runs;
    }
    c->count = h.y->count;
    c->width = h.width;
    c->tail = lower_tail(l, h);
    lower_step(l, (step){.run = run_channels,
                         .data = c,
                         .sized_by = h.y,
                         .node_count = own_nodes + tail_nodes(c->tail),
                         .kernel = kernel,
                         .precision = count ? "fp32" : "int8"});
    return true;
}

bool lower_channels(lowering *l, const channel_run *runs, size_t count, const qrt_operand *y,
                    bool ends_node, const char *kernel)
{
    const head h = {HEAD_PASSES, y, fixed_width(y), ends_node ? l->node + 1 : SIZE_MAX, false};
    return add_channel_step(l, runs, count, h, ends_node, kernel);
}

/* The head is the next node's input that is as large as its output. */
static head head_of_next_node(const lowering *l)
{
    const qrt_node *node = l->program->partition->nodes[l->node];
    const qrt_operand *x = node->inputs[0], *second = qrt_node_input(node, 1);
    if (second && (x->constant || x->count != node->outputs[0]->count))
        x = second;
    return (head){HEAD_IS_READ, x, fixed_width(x), l->node, fixed_width(x) <= TAIL_BLOCK};
}

bool prefers_lone_tail(const lowering *l, size_t count)
{
    const head h = head_of_next_node(l);
    if (h.y->buffer < 0 || h.y->type != QRT_F32 || !h.width)
        return false;
    const tail_summary s = summarize_tail(l, h);
    /* A tail fills its vectors from one row, and shares whole rows among the threads. */
    const bool suits_rows = h.width >= LEAST_WIDTH && h.width <= TAIL_BLOCK;
    return s.nodes >= count && !s.misses_a_form &&
           (s.feeds_images || (s.follows_channels && suits_rows));
}

bool lower_lone_tail(lowering *l)
{
    const head h = head_of_next_node(l);
    return add_channel_step(l, &(channel_run){h.y, .count = h.width}, 1, h, 0, "pixelwise");
}
