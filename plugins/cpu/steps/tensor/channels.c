#include "steps/tensor/channels.h"

#include "kernels/windows.h"
#include "steps/tensor/formula.h"

#include <math.h>

/* All runs are copied for this many pixels at a time, while their output is in the cache. */
enum { BLOCK_PIXELS = 16 };

/* Up to three nodes: a Mul, an Add, and a Relu or a Clip. */
typedef struct scaling {
    size_t node_count;
    const qrt_operand *x, *y;
    const qrt_operand *scales, *shifts; /* either may be NULL */
    float least, greatest;
} scaling;

typedef struct channel_step {
    qrt_dim count;
    channel_copy arithmetic;
    slot_id gate; /* run-time scales with a row per sample (squeeze-and-excite), or 0 */
    qrt_dim gate_count;
    step_output output;
    size_t run_count;
    struct {
        slot_id slot;
        channel_run run;
    } runs[];
} channel_step;

/* ---- Matching ---- */

/* Whether `v` is a per-channel constant for `y` or, with `or_samples`, per sample and channel. */
static bool follows_channels(const qrt_operand *v, const qrt_operand *y, bool or_samples)
{
    const bool by_sample = or_samples && !v->constant && v->rank > 2 && v->rank == y->rank;
    for (size_t axis = by_sample; axis + 1 < v->rank; axis++)
        if (v->shape[axis] != 1)
            return false;
    return (v->constant || by_sample) && fixed_width(v) == fixed_width(y);
}

/* Returns which input of the next node is the scaling's result so far, or -1 if none can be
 * fused. */
static int continuing_input(const lowering *l, const scaling *s, size_t first, formula *f)
{
    const qrt_partition *part = l->program->partition;
    const size_t index = first + s->node_count;
    if (index >= part->node_count || read_formula(part->nodes[index], f) ||
        (index > l->node && !dies_at(l, s->y, index)))
        return -1;
    const qrt_node *node = part->nodes[index];
    const int sources = f->kind == FORMULA_BINARY ? 2 : 1;
    if (node->outputs[0]->count != s->y->count || s->y->buffer < 0 ||
        fixed_width(node->outputs[0]) != fixed_width(s->y) ||
        (sources == 2 && node->inputs[0]->buffer == node->inputs[1]->buffer))
        return -1;
    for (int i = 0; i < sources; i++)
        if (node->inputs[i]->buffer == s->y->buffer)
            return i;
    return -1;
}

static const qrt_operand *take_binary(const lowering *l, scaling *s, size_t first, binary_op op)
{
    formula f;
    const int input = continuing_input(l, s, first, &f);
    if (input < 0 || f.kind != FORMULA_BINARY || f.binary != op)
        return NULL;
    const qrt_node *node = l->program->partition->nodes[first + s->node_count];
    if (!follows_channels(node->inputs[!input], node->outputs[0], op == BINARY_MUL))
        return NULL;
    s->y = node->outputs[0];
    s->node_count++;
    return node->inputs[!input];
}

/* Matches the longest scaling of `x` among the nodes from `first` on. */
static scaling scaling_from(const lowering *l, size_t first, const qrt_operand *x)
{
    scaling s = {.x = x, .y = x, .least = -INFINITY, .greatest = INFINITY};
    s.scales = take_binary(l, &s, first, BINARY_MUL);
    s.shifts = take_binary(l, &s, first, BINARY_ADD);
    formula f;
    if (continuing_input(l, &s, first, &f) < 0)
        return s;
    const qrt_node *node = l->program->partition->nodes[first + s.node_count];
    const bool clips = strcmp(node->op, "Clip") == 0 && f.kind == FORMULA_AFFINE;
    if (clips || strcmp(node->op, "Relu") == 0) {
        s.least = clips ? f.affine.low : 0;
        s.greatest = clips ? f.affine.high : INFINITY;
        s.y = node->outputs[0];
        s.node_count++;
    }
    return s;
}

/* Matches a scaling that starts at the next node, on the input that is as large as its output. */
static scaling next_scaling(const lowering *l)
{
    const qrt_node *node = l->program->partition->nodes[l->node];
    const qrt_operand *second = qrt_node_input(node, 1);
    const bool swapped = second && node->inputs[0]->count != node->outputs[0]->count;
    return scaling_from(l, l->node, swapped ? second : node->inputs[0]);
}

bool only_scales_channels(const lowering *l, size_t count)
{
    const scaling s = next_scaling(l);
    const qrt_quant *wanted = s.node_count ? l->demands[s.y->buffer].first.quant : NULL;
    return s.node_count == count && s.scales && fixed_width(s.y) &&
           (!wanted || wanted->granularity != QRT_PER_ROW);
}

/* ---- Running ---- */

static void copy_pixels(const channel_step *c, const worker *w, channel_copy p, size_t row)
{
    const sink to = open_output(w, &c->output);
    for (size_t i = 0; i < c->run_count; i++) {
        const channel_run *run = &c->runs[i].run;
        p.stride = fixed_width(run->x);
        p.x = (const float *)w->addresses[c->runs[i].slot] + row * p.stride + run->first;
        p.columns = run->count;
        w->kernels->windows->copy_channels(&p, &to, row, run->column);
    }
}

static void run_channels(const step *s, worker *w)
{
    const channel_step *c = s->data;
    const size_t width = c->output.width, rows = c->run_count ? extent(w, c->count) / width : 0;
    channel_copy p = c->arithmetic;
    for (size_t row, end; take_span(w, rows, width * sizeof(float), &row, &end);) {
        for (; row < end; row += p.rows) {
            p.rows = c->run_count > 1 ? smaller(end - row, BLOCK_PIXELS) : end - row;
            if (c->gate) {
                const size_t area = extent(w, c->count) / extent(w, c->gate_count);
                p.scales = (const float *)w->addresses[c->gate] + row / area * width;
                p.rows = smaller(p.rows, area - row % area);
            }
            copy_pixels(c, w, p, row);
        }
    }
}

/* ---- Lowering ---- */

static void lower_arithmetic(lowering *l, channel_step *c, const scaling *s)
{
    const size_t width = fixed_width(s->y);
    c->arithmetic = (channel_copy){.least = s->least, .greatest = s->greatest};
    if (!s->scales && !s->shifts)
        return;
    c->arithmetic.shifts = lower_floats(l, s->shifts ? s->shifts->constant : NULL, width, -0.0F);
    if (!s->scales || s->scales->constant) {
        c->arithmetic.scales = lower_floats(l, s->scales ? s->scales->constant : NULL, width, 1);
        return;
    }
    c->gate = lower_values(l, s->scales);
    c->gate_count = s->scales->count;
}

static bool add_channel_step(lowering *l, const channel_run *runs, size_t count, const scaling *s,
                             size_t own_nodes, const char *kernel)
{
    channel_step *c = lower_alloc(l, sizeof *c + count * sizeof *c->runs);
    if (!c)
        return false;
    for (; c->run_count < count; c->run_count++, runs++) {
        c->runs[c->run_count].slot = lower_values(l, runs->x);
        c->runs[c->run_count].run = *runs;
    }
    lower_arithmetic(l, c, s);
    c->count = s->y->count;
    c->output = lower_output(l, s->y, fixed_width(s->y), false);
    lower_step(l, (step){.run = run_channels,
                         .data = c,
                         .sized_by = s->y,
                         .node_count = own_nodes + s->node_count,
                         .kernel = kernel,
                         .precision = count ? "fp32" : "int8"});
    return true;
}

bool lower_channels(lowering *l, const channel_run *runs, size_t count, const qrt_operand *y,
                    bool ends_node, const char *kernel)
{
    const scaling s = scaling_from(l, ends_node ? l->node + 1 : SIZE_MAX, y);
    return add_channel_step(l, runs, count, &s, ends_node, kernel);
}

bool lower_channel_scaling(lowering *l)
{
    const scaling s = next_scaling(l);
    return add_channel_step(l, &(channel_run){s.x, .count = fixed_width(s.x)}, 1, &s, 0,
                            "channel_scaling");
}
