/* Finds the nodes that a tail can take, and turns them into links. */
#include "steps/pixels/links.h"
#include "steps/pixels/pixel_map.h"
#include "steps/tensor/channels.h"

#include <math.h>

/* ---- Sources ---- */

/* Whether the axes of `v` from `axis` up to its last, exclusive, all have the extent 1. */
static bool has_unit_axes(const qrt_operand *v, size_t axis)
{
    for (; axis + 1 < v->rank; axis++)
        if (v->shape[axis] != 1)
            return false;
    return true;
}

/* Whether `v` is not repeated to fill `y`. An extent that varies never is, even if the two have
 * different formulas. */
static bool has_all_elements(const qrt_operand *v, const qrt_operand *y)
{
    for (size_t back = 1; back <= y->rank; back++)
        if (y->shape[y->rank - back] != 1 && (back > v->rank || v->shape[v->rank - back] == 1))
            return false;
    return true;
}

static bool is_written(const lowering *l, const qrt_operand *v)
{
    const qrt_partition *part = l->program->partition;
    return v->buffer < (int32_t)part->input_count || part->buffers[v->buffer]->first_node < l->node;
}

/* Where a node finds `v`, which it broadcasts to the shape of `y`. */
static link_source source_of(const lowering *l, const tail *t, const qrt_operand *v,
                             const qrt_operand *y)
{
    const size_t width = fixed_width(y);
    const bool whole = has_all_elements(v, y) && fixed_width(v) == width;
    for (size_t n = 0; v->buffer >= 0 && n < t->length; n++)
        if (t->links[n].result->buffer == v->buffer)
            return (link_source){whole && t->links[n].width == width ? FROM_LINK : FROM_NOWHERE,
                                 .link = n};
    if (t->resize && t->resize->outputs[0]->buffer == v->buffer && whole &&
        fixed_width(t->resize->outputs[0]) == width)
        return (link_source){FROM_RESIZE, .operand = t->resize->inputs[0], .resize = t->resize};
    link_source s = {.operand = v};
    if (v->type != QRT_F32)
        return s;
    if (v->constant && has_unit_axes(v, 0))
        s.kind = FROM_VECTOR;
    else if (is_written(l, v) && whole)
        s.kind = FROM_TENSOR;
    else if (is_written(l, v) && fixed_width(v) == width && has_unit_axes(v, v->rank == y->rank))
        s.kind = FROM_SAMPLES;
    return s;
}

/* Records that a node of the tail reads `s`. */
static link_source taken(tail *t, link_source s)
{
    t->has_samples |= s.kind == FROM_SAMPLES;
    if (s.kind == FROM_LINK)
        t->links[s.link].float_readers--;
    return s;
}

/* ---- Links ---- */

static void set_result(const lowering *l, tail_link *k, const qrt_operand *y)
{
    k->result = y;
    k->width = fixed_width(y);
    k->float_readers = l->demands[y->buffer].float_readers;
}

static tail_link *add_link(tail *t, link_source x, size_t first)
{
    tail_link *k = &t->links[t->length++];
    *k = (tail_link){
        .sources = {x}, .copy = {.least = -INFINITY, .greatest = INFINITY}, .first = first};
    return k;
}

/* Returns the link that applies `stage` to the link `x`. That is `x` itself if it is the latest,
 * has only earlier stages, and has no other reader. */
static tail_link *link_for(const lowering *l, tail *t, link_source x, link_stage stage,
                           const qrt_operand *y)
{
    tail_link *k = &t->links[x.link];
    const demand *d = &l->demands[k->result->buffer];
    if (x.link == 0 || x.link + 1 < t->length || k->stage >= stage || d->float_readers > 1 ||
        d->first.quant)
        k = add_link(t, taken(t, x), k->first);
    k->stage = stage;
    set_result(l, k, y);
    return k;
}

static bool take_binary(const lowering *l, tail *t, const qrt_node *node, const formula *f)
{
    const qrt_operand *y = node->outputs[0];
    link_source a = source_of(l, t, node->inputs[0], y), b = source_of(l, t, node->inputs[1], y);
    const bool commutes = f->binary == BINARY_ADD || f->binary == BINARY_MUL;
    if (commutes && b.kind == FROM_LINK && (a.kind != FROM_LINK || a.link < b.link)) {
        const link_source later = b;
        b = a;
        a = later;
    }
    if (!a.kind || !b.kind || (a.kind != FROM_LINK && b.kind != FROM_LINK))
        return false;
    const size_t first = t->links[a.kind == FROM_LINK ? a.link : b.link].first;
    if (b.kind == FROM_LINK && t->links[b.link].first != first)
        return false;
    if (commutes || (f->binary == BINARY_PRELU && b.kind == FROM_VECTOR)) {
        const link_stage stage = f->binary == BINARY_MUL ? STAGE_SCALE
                                 : commutes              ? STAGE_SHIFT
                                                         : STAGE_SLOPE;
        link_for(l, t, a, stage, y)->sources[SOURCE_SCALES + stage - STAGE_SCALE] = taken(t, b);
        return true;
    }
    tail_link *k = add_link(t, taken(t, a), first);
    k->sources[SOURCE_SECOND] = taken(t, b);
    k->stage = STAGE_FORMULA;
    k->formula = *f;
    set_result(l, k, y);
    return true;
}

static bool take_unary(const lowering *l, tail *t, const qrt_node *node, const formula *f)
{
    const qrt_operand *y = node->outputs[0];
    const link_source x = source_of(l, t, node->inputs[0], y);
    if (x.kind != FROM_LINK)
        return false;
    if (is_op(node, "Clip") || is_op(node, "Relu")) {
        channel_copy *copy = &link_for(l, t, x, STAGE_CLAMP, y)->copy;
        copy->least = is_op(node, "Clip") ? f->affine.low : 0;
        copy->greatest = is_op(node, "Clip") ? f->affine.high : INFINITY;
        return true;
    }
    tail_link *k = add_link(t, taken(t, x), t->links[x.link].first);
    k->stage = STAGE_FORMULA;
    k->formula = *f;
    set_result(l, k, y);
    return true;
}

/* Takes the QuantizeLinear at `index` if the next node undoes it, and is its only reader. */
static bool take_qdq(const lowering *l, tail *t, size_t index, const affine *rounding)
{
    const qrt_partition *part = l->program->partition;
    const qrt_operand *codes = part->nodes[index]->outputs[0];
    const link_source x = source_of(l, t, part->nodes[index]->inputs[0], codes);
    if (x.kind != FROM_LINK || !dies_at(l, codes, index + 1))
        return false;
    const qrt_node *next = part->nodes[index + 1];
    formula undoing;
    if (!is_op(next, "DequantizeLinear") || read_formula(next, &undoing) ||
        undoing.affine.shift != -rounding->offset ||
        fixed_width(next->outputs[0]) != fixed_width(codes))
        return false;
    channel_copy *copy = &link_for(l, t, x, STAGE_QDQ, next->outputs[0])->copy;
    copy->qdq_inverse = rounding->slope;
    copy->qdq_min = rounding->low - rounding->offset;
    copy->qdq_max = rounding->high - rounding->offset;
    copy->qdq_scale = undoing.affine.slope;
    return true;
}

static bool take_parts(const lowering *l, tail *t, const qrt_node *node)
{
    const link_source x = source_of(l, t, node->inputs[0], node->inputs[0]);
    channel_run runs[TAIL_LINKS];
    if (x.kind != FROM_LINK || moves_pixels(node) || t->length + node->output_count > TAIL_LINKS)
        return false;
    for (size_t i = 0; i < node->output_count; i++)
        if (!slices_channels(node, i, &runs[i]))
            return false;
    taken(t, x);
    for (size_t i = 0; i < node->output_count; i++)
        set_result(l, add_link(t, x, t->links[x.link].first + runs[i].first), node->outputs[i]);
    return true;
}

/* Takes a Resize of an earlier tensor if the next node, its only reader, adds it to a link. */
static bool take_resize(const lowering *l, tail *t, size_t index)
{
    const qrt_node *const *nodes = l->program->partition->nodes + index;
    formula f;
    if (!is_written(l, nodes[0]->inputs[0]) || !dies_at(l, nodes[0]->outputs[0], index + 1) ||
        !is_op(nodes[1], "Add") || read_formula(nodes[1], &f))
        return false;
    t->resize = nodes[0];
    const bool added = take_binary(l, t, nodes[1], &f);
    t->resize = NULL;
    return added;
}

/* Returns how many nodes from `index` on were taken, which may be none. */
static size_t take_nodes(const lowering *l, tail *t, size_t index)
{
    const qrt_node *node = l->program->partition->nodes[index];
    formula f;
    if (t->length == TAIL_LINKS || !node->outputs[0] || !fixed_width(node->outputs[0]))
        return 0;
    if (is_op(node, "Split") || is_op(node, "Slice"))
        return take_parts(l, t, node);
    if (moves_pixels(node) && is_nearest_resize(node))
        return take_resize(l, t, index) ? 2 : 0;
    if (read_formula(node, &f))
        return 0;
    if (is_op(node, "QuantizeLinear"))
        return take_qdq(l, t, index, &f.affine) ? 2 : 0;
    if (node->outputs[0]->type != QRT_F32)
        return 0;
    if (f.kind == FORMULA_BINARY)
        return take_binary(l, t, node, &f);
    return (f.kind == FORMULA_UNARY || f.kind == FORMULA_AFFINE) && take_unary(l, t, node, &f);
}

/* ---- Registers ---- */

/* A link with no stage is a view of its source, and needs no register. Returns false if there are
 * too few registers. */
static bool assign_registers(tail *t)
{
    for (size_t n = t->length; n--;) {
        const tail_link *k = &t->links[n];
        for (const link_source *s = k->sources; s < k->sources + LINK_SOURCES; s++) {
            size_t *last_use = &t->links[s->link].last_use;
            if (s->kind == FROM_LINK)
                *last_use = larger(*last_use, k->stage ? n : larger(n, k->last_use));
        }
    }
    size_t busy_until[TAIL_REGISTERS] = {0};
    for (size_t n = 1; n < t->length; n++) {
        tail_link *k = &t->links[n];
        if (!k->stage)
            continue;
        while (busy_until[k->register_index] >= n)
            if (++k->register_index == TAIL_REGISTERS)
                return false;
        busy_until[k->register_index] = k->last_use;
    }
    return true;
}

static void take_up_to(const lowering *l, head h, size_t most_nodes, tail *t)
{
    *t = (tail){.head = h};
    set_result(l, add_link(t, (link_source){0}, 0), h.y);
    t->links[0].width = h.width;
    const size_t end = l->program->partition->node_count;
    for (size_t count = 1;
         count && h.next_node < end - t->node_count && t->node_count < most_nodes;) {
        count = take_nodes(l, t, h.next_node + t->node_count);
        t->node_count += count;
    }
}

void match_tail(const lowering *l, head h, tail *t)
{
    take_up_to(l, h, SIZE_MAX, t);
    for (size_t most_nodes = t->node_count; !assign_registers(t);)
        take_up_to(l, h, --most_nodes, t);
}
