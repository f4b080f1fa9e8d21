#include "lower.h"

#include "demands.h"
#include "steps/steps.h"

void *lower_alloc(lowering *l, size_t bytes)
{
    program *p = l->program;
    void **link = p->device->host->alloc(CACHE_LINE + bytes);
    if (!link) {
        l->out_of_memory = true;
        return NULL;
    }
    *link = p->allocations;
    p->allocations = link;
    return memset((char *)link + CACHE_LINE, 0, bytes);
}

float *lower_floats(lowering *l, const void *from, size_t count, float absent)
{
    float *copy = lower_alloc(l, (count + STRIP_COLUMNS) * sizeof *copy);
    if (copy && from)
        memcpy(copy, from, count * sizeof *copy);
    for (size_t i = 0; copy && !from && i < count; i++)
        copy[i] = absent;
    return copy;
}

static slot_id add_slot(lowering *l, slot s)
{
    l->program->slots[l->program->slot_count] = s;
    return l->program->slot_count++;
}

static slot_id use_slot(lowering *l, slot_id id)
{
    slot *s = &l->program->slots[id];
    if (!s->used)
        s->first_step = l->program->step_count;
    s->last_step = l->program->step_count;
    s->used = true;
    return id;
}

void lower_keep_alive(lowering *l, slot_id id)
{
    if (id)
        use_slot(l, id);
}

slot_id lower_temporary(lowering *l, slot s)
{
    s.used = true;
    s.first_step = l->program->step_count - 1;
    return use_slot(l, add_slot(l, s));
}

/* Returns a constant's elements, copying them if they are unaligned. */
static const void *aligned_constant(lowering *l, const qrt_operand *operand)
{
    size_t bytes = element_bytes(operand);
    if ((uintptr_t)operand->constant % bytes == 0)
        return operand->constant;
    for (size_t axis = 0; axis < operand->rank; axis++)
        bytes *= (size_t)operand->shape[axis];
    void *copy = lower_alloc(l, bytes);
    return copy ? memcpy(copy, operand->constant, bytes) : NULL;
}

slot_id lower_values(lowering *l, const qrt_operand *operand)
{
    if (!operand)
        return 0;
    if (operand->buffer < 0)
        return add_slot(l, (slot){.constant = aligned_constant(l, operand)});
    return use_slot(l, l->demands[operand->buffer].slot);
}

/* Gives a quantized form its quantizer and a slot, which the step about to be added writes. */
static void allocate_form(lowering *l, quantized_form *c)
{
    const tile_set *tiles = l->program->device->isa.kernels->tiles;
    const size_t quantized_bytes = tiles->quantized_bytes;
    const float *factors = c->quant->pre_scale ? c->quant->pre_scale + c->first_channel : NULL;
    float *multipliers = lower_floats(l, factors, c->width, 1);
    for (size_t i = 0; multipliers && i < c->width; i++)
        multipliers[i] /= fixed_scale(c->quant);
    const bool per_run = c->quant->granularity == QRT_PER_RUN;
    /* The room for a row's scale also keeps rows of 2^n bytes from mapping to one cache set. */
    c->quantizer = (quantizer){
        .multipliers = multipliers,
        .zero_point = per_run ? tiles->quantized_offset + 1 : quantized_zero_point(c->quant),
        .per_row = per_run || c->quant->granularity == QRT_PER_ROW,
        .per_run = per_run,
        .stride = round_up(c->width * quantized_bytes + sizeof(float) + per_run, CACHE_LINE)};
    if (c->dense)
        c->quantizer.stride = c->width * quantized_bytes;
    const slot quantized = {.count = c->count, .unit = c->width, .unit_bytes = c->quantizer.stride};
    c->slot = use_slot(l, c->slot ? c->slot : add_slot(l, quantized));
}

quantized_form lower_quantized(lowering *l, const qrt_operand *input)
{
    quantized_form wanted = quantized_form_for(l->program->partition->nodes[l->node], input);
    quantized_form *c = find_form(l, input, &wanted);
    c = c ? c : &wanted;
    if (!c->slot) {
        allocate_form(l, c);
        (c->quantizer.per_run ? lower_quantize_run : lower_quantize)(l, input, c);
    }
    use_slot(l, c->slot);
    return *c;
}

bool dies_at(const lowering *l, const qrt_operand *operand, size_t node)
{
    const qrt_partition *part = l->program->partition;
    return operand->buffer >= (int32_t)(part->input_count + part->output_count) &&
           part->buffers[operand->buffer]->last_node == node;
}

void lower_in_place(lowering *l, const qrt_operand *input, const qrt_operand *output)
{
    const qrt_partition *part = l->program->partition;
    const int32_t supplied = (int32_t)(part->input_count + part->output_count);
    if (dies_at(l, input, l->node) && output->buffer >= supplied && input->count == output->count)
        l->demands[output->buffer].slot = l->demands[input->buffer].slot;
}

void lower_quantized_in_place(lowering *l, const qrt_operand *input, const qrt_operand *output)
{
    if (input->buffer < 0 || l->program->partition->buffers[input->buffer]->last_node != l->node)
        return;
    const quantized_form wanted = quantized_form_for(l->program->partition->nodes[l->node], input);
    const quantized_form *from = find_form(l, input, &wanted);
    quantized_form *to = &l->demands[output->buffer].first;
    if (from->dense && to->dense && to->width == from->width)
        to->slot = from->slot;
}

bool can_write_form(const quantized_form *form, size_t width, bool whole_rows)
{
    return form->quant && form->width == width && form->quant->granularity != QRT_PER_RUN &&
           (whole_rows || form->quant->granularity != QRT_PER_ROW);
}

step_output lower_form(lowering *l, quantized_form *form)
{
    quantized_form *whole = form->within ? form->within : form;
    allocate_form(l, whole);
    form->slot = whole->slot;
    step_output o = {.width = form->width,
                     .quantized = whole->slot,
                     .quantized_offset =
                         form->column * l->program->device->isa.kernels->tiles->quantized_bytes,
                     .quantizer = whole->quantizer};
    /* An input of a Concat uses the multipliers of its own columns. */
    if (o.quantizer.multipliers)
        o.quantizer.multipliers += form->column;
    return o;
}

step_output lower_output(lowering *l, const qrt_operand *output, size_t width, bool whole_rows)
{
    demand *d = &l->demands[output->buffer];
    step_output o = can_write_form(&d->first, width, whole_rows) ? lower_form(l, &d->first)
                                                                 : (step_output){.width = width};
    if (d->values || !o.quantized)
        o.values = lower_values(l, output);
    return o;
}

void lower_step(lowering *l, step s)
{
    l->fusable = NULL;
    s.first_node = l->node;
    l->node += s.node_count;
    l->program->steps[l->program->step_count++] = s;
}

void lower_earlier_step(lowering *l, step s)
{
    program *p = l->program;
    for (slot *each = p->slots; each < p->slots + p->slot_count; each++)
        each->last_step += each->used && each->last_step == p->step_count;
    lower_step(l, s);
}

void lower_fp32_step(lowering *l, void (*run)(const step *, worker *), const void *data,
                     const char *kernel)
{
    lower_step(
        l,
        (step){.run = run, .data = data, .node_count = 1, .kernel = kernel, .precision = "fp32"});
}
