/* The scratch holds the quantized rows, then (scale, zero point) pairs of floats: one per row, or
 * one for the tensor. For QRT_PER_RUN, each row's (minimum, maximum) comes last. */
#include "ops/quantized.h"

enum { X };
enum { PAIR_BYTES = 2 * sizeof(float) };

/* Per tensor, a work-item writes at least ITEM_WORDS words. A dynamic per-tensor scale also limits
 * the number of work-groups, because each one reads every row's range. */
enum { ITEM_WORDS = 4, MOST_MEASURING_GROUPS = 256 };

static const qrt_operand *input_of(const step *s)
{
    return s->node->inputs[X];
}

const char *quantized_claim(const qrt_quant *quant)
{
    if (quant->granularity != QRT_PER_TENSOR && quant->granularity != QRT_PER_ROW &&
        quant->granularity != QRT_PER_RUN)
        return "the input must have one scale, or one for each row";
    return quant->type == QRT_U8 || quant->type == QRT_I8
               ? NULL
               : "the input must be quantized to int8 or uint8";
}

/* Returns the first step that quantizes this input with these parameters, which may be `s`. */
static step *find_quantizer(preparation *p, step *s)
{
    const qrt_operand *x = input_of(s);
    if (x->constant)
        return s;
    for (step *owner = p->owners[x->buffer]; owner; owner = owner->next_owner)
        if (input_of(owner)->quant == x->quant && owner->weights.depth == s->weights.depth)
            return owner;
    s->next_owner = p->owners[x->buffer];
    p->owners[x->buffer] = s;
    return s;
}

qrt_status quantized_prepare(preparation *p, step *s)
{
    step *quantizer = find_quantizer(p, s);
    quantizer->scratch_until = s->index;
    s->scratch_owner = quantizer;
    if (quantizer == s)
        TRY(derive_constant(p, s, PRE_SCALE, input_of(s)->quant->pre_scale,
                            s->weights.groups * s->weights.depth));
    return require_kernel(p, KERNEL_QUANTIZE);
}

static quantize_arguments arguments_of(const dispatch *d, const step *s)
{
    const qrt_quant *quant = input_of(s)->quant;
    const size_t words = tap_quads(&s->weights) * QUAD_WORDS;
    return (quantize_arguments){.rows = count_of(d, input_of(s)) / s->weights.depth,
                                .columns = s->weights.depth,
                                .groups = s->weights.groups,
                                .words = words,
                                .span = words,
                                .scaling = quant->granularity == QRT_PER_TENSOR ? SCALING_FIXED
                                           : quant->granularity == QRT_PER_ROW  ? SCALING_PER_ROW
                                                                                : SCALING_PER_RUN,
                                .scale = quant->scales ? quant->scales[0] : 0,
                                .zero_point = signed_zero_point(quant, 0)};
}

size_t quantized_scratch(const dispatch *d, const step *s)
{
    const quantize_arguments a = arguments_of(d, s);
    const size_t pairs = 1 + (a.scaling == SCALING_FIXED ? 0 : a.rows);
    return s->scratch_owner == s ? (size_t)a.rows * a.words * WORD_BYTES + pairs * PAIR_BYTES : 0;
}

static qrt_status quantize(dispatch *d, const step *s, const quantize_arguments *a, location ranges,
                           const quantized *to)
{
    const location tensors[] = {input_at(d, s, X), derived_at(s, PRE_SCALE), ranges, to->words,
                                to->x_params};
    return launch(d, KERNEL_QUANTIZE, divide_up((size_t)a->rows * a->words, a->span), a, tensors);
}

qrt_status quantized_enqueue(dispatch *d, const step *s, quantized *made)
{
    quantize_arguments a = arguments_of(d, s);
    const size_t words = (size_t)a.rows * a.words;
    const qrt_memory scratch = d->scratch[s->scratch_owner->index];
    *made = (quantized){{scratch.handle, scratch.offset / WORD_BYTES},
                        {scratch.handle, (scratch.offset + words * WORD_BYTES) / PAIR_BYTES}};
    if (s->scratch_owner != s)
        return QRT_OK;

    location ranges = {0};
    if (a.scaling == SCALING_PER_RUN) {
        quantize_arguments first = a;
        first.scaling = SCALING_MEASURE;
        const quantized pairs = {.x_params = {scratch.handle, made->x_params.offset + 1}};
        TRY(quantize(d, s, &first, ranges, &pairs));
        ranges = (location){scratch.handle, pairs.x_params.offset * PAIR_BYTES / sizeof(float)};
    }
    if (a.scaling != SCALING_PER_ROW)
        a.span = ITEM_WORDS * d->device->kernels[KERNEL_QUANTIZE].group_size;
    if (a.scaling == SCALING_PER_RUN)
        a.span = larger(a.span, divide_up(words, MOST_MEASURING_GROUPS));
    return quantize(d, s, &a, ranges, made);
}
