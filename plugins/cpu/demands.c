#include "demands.h"

#include "steps/pixels/pixel_map.h"
#include "steps/steps.h"

/* Conv and the pools need dense rows: an image may have very few channels, and their kernels read
 * neighbouring pixels as one contiguous run. */
quantized_form quantized_form_for(const qrt_node *reader, const qrt_operand *input)
{
    const bool dense = (is_op(reader, "Conv") || strstr(reader->op, "Pool")) && input->quant &&
                       input->quant->granularity != QRT_PER_RUN;
    return (quantized_form){
        .quant = input->quant, .width = fixed_width(input), .count = input->count, .dense = dense};
}

quantized_form *find_form(const lowering *l, const qrt_operand *x, const quantized_form *wanted)
{
    for (quantized_form *f = x->buffer < 0 ? NULL : &l->demands[x->buffer].first; f; f = f->next)
        if (f->quant == wanted->quant && f->width == wanted->width && f->within == wanted->within &&
            f->column == wanted->column && f->first_channel == wanted->first_channel)
            return f;
    return NULL;
}

/* Notes that `x` is read in this form, or as FP32 if the form has no `quant`. */
static void want(lowering *l, const qrt_operand *x, quantized_form form)
{
    if (!x || x->buffer < 0 || (form.quant && find_form(l, x, &form)))
        return;
    demand *d = &l->demands[x->buffer];
    if (form.quant && !d->first.quant) {
        d->first = form;
        return;
    }
    d->values = true;
    d->float_readers += !form.quant;
    quantized_form *added = form.quant ? lower_alloc(l, sizeof *added) : NULL;
    if (added) {
        *added = form;
        added->next = d->first.next;
        d->first.next = added;
    }
}

/* ---- Carrying a form back ---- */

static bool is_float_max_pool(const qrt_node *node)
{
    return is_op(node, "MaxPool") && !node->inputs[0]->quant;
}

/* The number of leading inputs whose elements the node only moves or picks. */
static size_t moved_inputs(const qrt_node *node)
{
    if (joins_channels(node))
        return node->input_count;
    return is_float_max_pool(node) || moves_pixels(node);
}

/* A negative factor turns a maximum into a minimum. */
static bool keeps_order(const quantized_form *form)
{
    const char *factors = (const char *)form->quant->pre_scale;
    for (size_t i = 0; factors && i < form->width; i++) {
        float factor;
        memcpy(&factor, factors + (form->first_channel + i) * sizeof factor, sizeof factor);
        if (!(factor > 0))
            return false;
    }
    return fixed_scale(form->quant) > 0;
}

/* The form in which a node wants one of its moved inputs. It has no `quant` for FP32. */
static quantized_form form_of_input(const lowering *l, const qrt_node *node, size_t index,
                                    size_t column)
{
    const qrt_operand *x = node->inputs[index], *y = node->outputs[0];
    demand *d = &l->demands[y->buffer];
    quantized_form *to = &d->first;
    if (d->values || !(to->dense || to->within) || to->width != fixed_width(y) ||
        (is_float_max_pool(node) && !keeps_order(to)))
        return (quantized_form){0};
    quantized_form form = {to->quant, fixed_width(x), x->count, .dense = !joins_channels(node),
                           .first_channel = to->quant->pre_scale ? to->first_channel + column : 0};
    if (joins_channels(node)) {
        form.within = to->within ? to->within : to;
        form.column = to->column + column;
    }
    return form;
}

const quantized_form *carried_form(const lowering *l, const qrt_node *node, size_t index,
                                   size_t column)
{
    if (index >= moved_inputs(node))
        return NULL;
    const quantized_form wanted = form_of_input(l, node, index, column);
    const quantized_form *form = wanted.quant ? find_form(l, node->inputs[index], &wanted) : NULL;
    return form && form->slot ? form : NULL;
}

/* The INT8 layers' own forms are noted first, so that each is the first of its buffer if it can be.
 * Going backwards, all the readers of a node's output are known by the time that it is reached. */
void note_demands(lowering *l)
{
    const qrt_partition *part = l->program->partition;
    for (size_t i = 0; i < part->buffer_count; i++) {
        const bool is_output = i >= part->input_count && i < part->input_count + part->output_count;
        l->demands[i] = (demand){is_output, is_output, .slot = slot_of_buffer(i)};
    }
    for (size_t n = 0; n < part->node_count; n++) {
        const qrt_node *node = part->nodes[n];
        for (size_t i = moved_inputs(node); i < node->input_count; i++)
            if (node->inputs[i])
                want(l, node->inputs[i], quantized_form_for(node, node->inputs[i]));
    }
    for (size_t n = part->node_count; n--;) {
        const qrt_node *node = part->nodes[n];
        for (size_t i = 0, count = moved_inputs(node), column = 0; i < count; i++) {
            want(l, node->inputs[i], form_of_input(l, node, i, column));
            column += fixed_width(node->inputs[i]);
        }
    }
}
