/* Gives a matched tail its slots and constants, and decides which link writes which form. */
#include "steps/pixels/links.h"
#include "steps/steps.h"

static bool has_vector_or_samples(const tail_link *k)
{
    for (const link_source *s = k->sources; s < k->sources + LINK_SOURCES; s++)
        if (s->kind == FROM_SAMPLES || (s->kind == FROM_VECTOR && fixed_width(s->operand) > 1))
            return true;
    return false;
}

tail_summary summarize_tail(const lowering *l, head h)
{
    tail t;
    match_tail(l, h, &t);
    tail_summary s = {.nodes = t.node_count};
    for (const tail_link *k = t.links + 1; k < t.links + t.length; k++) {
        s.follows_channels |= has_vector_or_samples(k);
        for (const quantized_form *f = &l->demands[k->result->buffer].first; f && f->quant;
             f = f->next) {
            s.feeds_images |= f->dense || f->within;
            s.misses_a_form |= !can_write_form(f, k->width, h.whole_rows);
        }
    }
    return s;
}

static void lower_source(lowering *l, link_source *s, size_t width)
{
    if (s->kind == FROM_RESIZE)
        s->list = lower_resized_pixels(l, s->resize);
    if (s->kind == FROM_TENSOR || s->kind == FROM_SAMPLES || s->kind == FROM_RESIZE)
        s->slot = lower_values(l, s->operand);
    if (s->kind != FROM_VECTOR)
        return;
    float scalar;
    memcpy(&scalar, s->operand->constant, sizeof scalar);
    s->vector = lower_floats(l, fixed_width(s->operand) == width ? s->operand->constant : NULL,
                             width, scalar);
}

/* The link's own kernel writes the FP32 form and one form with a fixed scale. */
static void lower_stores(lowering *l, tail_link *k, bool whole_rows)
{
    quantized_form *forms = &l->demands[k->result->buffer].first;
    size_t count = 0;
    for (const quantized_form *f = forms; f && f->quant; f = f->next)
        count++;
    k->output.width = k->width;
    k->extras = count ? lower_alloc(l, count * sizeof *k->extras) : NULL;
    bool needs_floats = k->float_readers;
    for (quantized_form *f = k->extras ? forms : NULL; f && f->quant; f = f->next) {
        if (!can_write_form(f, k->width, whole_rows))
            needs_floats = true;
        else if (k->output.quantized || f->quant->granularity == QRT_PER_ROW)
            k->extras[k->extra_count++] = lower_form(l, f);
        else
            k->output = lower_form(l, f);
    }
    if (needs_floats)
        k->output.values = lower_values(l, k->result);
}

static const tail *lower_matched(lowering *l, const tail *matched)
{
    tail *t = lower_alloc(l, sizeof *t);
    if (!t)
        return NULL;
    *t = *matched;
    for (size_t n = t->head.kind == HEAD_IS_READ; n < t->length; n++) {
        tail_link *k = &t->links[n];
        for (size_t i = 0; i < LINK_SOURCES; i++)
            lower_source(l, &k->sources[i], k->width);
        lower_stores(l, k, t->head.whole_rows);
    }
    const tail_link *last = &t->links[t->length - 1];
    t->is_one_pass = t->length <= 2 && last->stage != STAGE_FORMULA && !last->extra_count &&
                     !last->sources[SOURCE_SHIFTS].resize;
    return t;
}

const tail *lower_tail(lowering *l, head h)
{
    tail t;
    match_tail(l, h, &t);
    return lower_matched(l, &t);
}

step_output lower_output_and_tail(lowering *l, const qrt_operand *y, const tail **made)
{
    tail t;
    match_tail(l, (head){HEAD_STORES, y, fixed_width(y), l->node + 1, false}, &t);
    *made = t.node_count || l->demands[y->buffer].first.next ? lower_matched(l, &t) : NULL;
    return *made ? (*made)->links[0].output : lower_output(l, y, fixed_width(y), false);
}

size_t tail_nodes(const tail *t)
{
    return t ? t->node_count : 0;
}

bool tail_stores_floats(const tail *t)
{
    for (size_t n = 0; t && n < t->length; n++)
        if (t->links[n].output.values)
            return true;
    return false;
}
