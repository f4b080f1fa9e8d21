#include "lower.h"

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
    float *multipliers = lower_floats(l, c->quant->pre_scale, c->width, 1);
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

/* Conv and the pools need dense rows: an image may have very few channels, and their kernels read
 * neighbouring pixels as one contiguous run. */
quantized_form quantized_form_for(const qrt_node *reader, const qrt_operand *input)
{
    const bool dense = strcmp(reader->op, "Conv") == 0 || strstr(reader->op, "Pool");
    return (quantized_form){
        .quant = input->quant, .width = fixed_width(input), .count = input->count, .dense = dense};
}

static bool serves(const quantized_form *c, const qrt_operand *input)
{
    return c->slot && c->quant == input->quant && c->width == fixed_width(input);
}

quantized_form lower_quantized(lowering *l, const qrt_operand *input)
{
    demand unshared = {0};
    demand *d = input->buffer < 0 ? &unshared : &l->demands[input->buffer];
    quantized_form *c = serves(&d->first, input) ? &d->first : &d->latest;
    if (!serves(c, input)) {
        *c = quantized_form_for(l->program->partition->nodes[l->node], input);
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
    const quantized_form *from = &l->demands[input->buffer].first;
    quantized_form *to = &l->demands[output->buffer].first;
    if (serves(from, input) && from->dense && to->dense && to->width == from->width)
        to->slot = from->slot;
}

step_output lower_output(lowering *l, const qrt_operand *output, size_t width, bool whole_rows)
{
    demand *d = &l->demands[output->buffer];
    step_output o = {.width = width};
    if (d->first.quant && d->first.width == width && d->first.quant->granularity != QRT_PER_RUN &&
        (whole_rows || d->first.quant->granularity != QRT_PER_ROW)) {
        quantized_form *whole = d->first.within ? d->first.within : &d->first;
        allocate_form(l, whole);
        o.quantized = d->first.slot = whole->slot;
        o.quantized_offset =
            d->first.column * l->program->device->isa.kernels->tiles->quantized_bytes;
        o.quantizer = whole->quantizer;
        /* An input of a Concat uses the multipliers of its own columns. */
        if (o.quantizer.multipliers)
            o.quantizer.multipliers += d->first.column;
    }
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

void lower_fp32_step(lowering *l, void (*run)(const step *, worker *), const void *data,
                     const char *kernel)
{
    lower_step(
        l,
        (step){.run = run, .data = data, .node_count = 1, .kernel = kernel, .precision = "fp32"});
}
