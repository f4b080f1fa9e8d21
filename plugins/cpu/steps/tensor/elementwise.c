/* Lowers consecutive elementwise nodes to a chain (see chain.h). */
#include "steps/steps.h"
#include "steps/tensor/chain.h"
#include "steps/tensor/channels.h"

static void gather_links(const lowering *l, chain *c)
{
    const qrt_partition *part = l->program->partition;
    for (; c->length < MAX_LINKS && l->node + c->length < part->node_count; c->length++) {
        const qrt_node *node = part->nodes[l->node + c->length];
        chain_link *k = &c->links[c->length];
        k->result = node->outputs[0];
        if (read_formula(node, &k->formula) || k->result->count != c->links[0].result->count)
            return;
        for (size_t i = 0; i < k->formula.source_count; i++) {
            source *s = &k->sources[i];
            *s = (source){node->inputs[i], .link = node->inputs[i] ? (int)c->length - 1 : -1};
            while (s->link >= 0 && c->links[s->link].result->buffer != s->operand->buffer)
                s->link--;
        }
    }
}

/* The last node that reads a link's result, counted from the chain's first, or MAX_LINKS if that is
 * outside the partition. */
static size_t last_reader(const lowering *l, const chain_link *k)
{
    const qrt_partition *part = l->program->partition;
    const size_t buffer = (size_t)k->result->buffer;
    return buffer < part->input_count + part->output_count
               ? MAX_LINKS
               : part->buffers[buffer]->last_node - l->node;
}

static bool works_in_place(const formula *f)
{
    return f->kind <= FORMULA_LIBM;
}

/* A link that works in place may reuse the register of a result whose last reader it is. */
static void assign_registers(const lowering *l, chain *c)
{
    size_t free_from[MAX_LINKS] = {0};
    for (size_t n = 0; n < c->length; n++) {
        chain_link *k = &c->links[n];
        while (free_from[k->register_index] > n + works_in_place(&k->formula))
            k->register_index++;
        free_from[k->register_index] = last_reader(l, k) + 1;
        c->register_count = larger(c->register_count, k->register_index + 1);
    }
}

/* Lets the last link overwrite an FP32 source that nothing reads afterwards. */
static void overwrite_a_source(lowering *l, const chain *c)
{
    const chain_link *last = &c->links[c->length - 1];
    if (last->result->type != QRT_F32 || !works_in_place(&last->formula))
        return;
    lowering at_link = *l;
    for (const chain_link *k = c->links; k <= last; k++, at_link.node++)
        for (const source *s = k->sources; s < k->sources + k->formula.source_count; s++)
            if (s->operand && s->link < 0 && s->operand->type == QRT_F32)
                lower_in_place(&at_link, s->operand, last->result);
}

static void lower_sources(lowering *l, chain *c, chain_link *k)
{
    for (source *s = k->sources; s < k->sources + k->formula.source_count; s++) {
        const bool stored = s->operand && s->link < 0;
        if (stored && !s->slot)
            s->slot = lower_values(l, s->operand);
        lower_keep_alive(l, s->slot);
        s->broadcast =
            stored && s->operand->count != k->result->count ? (int)c->broadcast_count++ : -1;
    }
}

static void add_chain_step(lowering *l, chain *c, const char *kernel)
{
    assign_registers(l, c);
    for (size_t n = 0; n < c->length; n++) {
        chain_link *k = &c->links[n];
        lower_sources(l, c, k);
        if (n + 1 == c->length) {
            c->output = lower_output(l, k->result, fixed_width(k->result), true);
            k->stored = c->output.values;
        } else if (last_reader(l, k) >= c->length) {
            k->stored = lower_values(l, k->result);
        }
    }
    const qrt_operand *first = c->links[0].result, *x = c->links[0].sources[0].operand;
    lower_step(l, (step){.run = run_chain,
                         .scratch_bytes = chain_scratch,
                         .data = c,
                         .sized_by = first,
                         .node_count = c->length,
                         .kernel = kernel,
                         .precision = precision_of(x->type == QRT_F32 ? x : first)});
}

bool lower_elementwise(lowering *l, const qrt_node *node)
{
    (void)node;
    chain *c = lower_alloc(l, sizeof *c);
    if (!c)
        return false;
    gather_links(l, c);
    if (prefers_lone_tail(l, c->length))
        return lower_lone_tail(l);
    overwrite_a_source(l, c);
    add_chain_step(l, c, "elementwise");
    return true;
}

bool lower_chain_from(lowering *l, const chain_link *first, const char *kernel)
{
    chain *c = lower_alloc(l, sizeof *c);
    if (!c)
        return false;
    chain_link *k = &c->links[c->length++];
    *k = *first;
    k->result = l->program->partition->nodes[l->node]->outputs[0];
    for (size_t i = 0; i < MAX_SOURCES; i++)
        k->sources[i].link = -1;
    gather_links(l, c);
    if (k->sources[0].operand != k->result)
        overwrite_a_source(l, c);
    add_chain_step(l, c, kernel);
    return true;
}
