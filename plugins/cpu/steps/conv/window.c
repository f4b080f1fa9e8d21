#include "steps/conv/window.h"

const char *claim_quantized_image(const qrt_quant *quant)
{
    if (quant && quant->granularity != QRT_PER_TENSOR)
        return "a quantized image must have one scale";
    if (quant && (quantized_zero_point(quant) < 0 || quantized_zero_point(quant) > QUANTIZED_MAX))
        return "a zero point is outside its type's range";
    return NULL;
}

const char *claim_window(const qrt_node *node)
{
    const qrt_operand *x = node->inputs[0];
    if (x->type != QRT_F32 || !fixed_width(x) || !fixed_width(node->outputs[0]))
        return "the input must be FP32, with a fixed number of channels";
    return NULL;
}

static size_t listed(const qrt_node *node, const char *name, size_t index, size_t absent)
{
    const qrt_attribute *list = qrt_node_attribute(node, name);
    return list ? (size_t)list->ints[index] : absent;
}

window window_of(const qrt_node *node, const int64_t *sizes)
{
    const char *auto_pad = qrt_node_text(node, "auto_pad", "NOTSET");
    const bool lower = strcmp(auto_pad, "SAME_LOWER") == 0;
    const size_t rank = node->inputs[0]->rank - 2;
    window made = {.x = node->inputs[0],
                   .y = node->outputs[0],
                   .global = !sizes,
                   .same = lower || strcmp(auto_pad, "SAME_UPPER") == 0,
                   .lower = lower};
    for (size_t i = 0; i + rank < IMAGE_AXES; i++)
        made.axes[i] =
            (window_axis){.size = 1, .stride = 1, .dilation = 1, .input = 1, .output = 1};
    for (size_t i = 0; i < rank; i++)
        made.axes[IMAGE_AXES - rank + i] =
            (window_axis){.size = sizes ? (size_t)sizes[i] : 0,
                          .stride = listed(node, "strides", i, 1),
                          .dilation = listed(node, "dilations", i, 1),
                          .before = listed(node, "pads", i, 0),
                          .after = listed(node, "pads", rank + i, 0)};
    return made;
}

window open_window(const window *stated, const worker *w)
{
    window opened = *stated;
    const size_t rank = stated->x->rank - 2;
    opened.samples = extent(w, stated->x->dims[0]);
    for (size_t i = 0; i < rank; i++) {
        window_axis *s = &opened.axes[IMAGE_AXES - rank + i];
        s->input = extent(w, stated->x->dims[1 + i]);
        s->output = extent(w, stated->y->dims[1 + i]);
        if (stated->global)
            s->size = s->input;
        if (!stated->same || !s->output)
            continue;
        const size_t reach = (s->output - 1) * s->stride + (s->size - 1) * s->dilation + 1;
        const size_t total = larger(reach, s->input) - s->input;
        s->before = (total + stated->lower) / 2;
        s->after = total - s->before;
    }
    return opened;
}

static size_t steps_to_cover(ptrdiff_t distance, size_t pitch)
{
    if (distance <= 0)
        return 0;
    return pitch == 1 ? (size_t)distance : divide_up((size_t)distance, pitch);
}

index_range indices_within(ptrdiff_t start, size_t pitch, size_t count, ptrdiff_t end)
{
    const size_t first = smaller(steps_to_cover(-start, pitch), count);
    return (index_range){first, larger(smaller(steps_to_cover(end - start, pitch), count), first)};
}

image_view lower_image(lowering *l, const qrt_operand *operand)
{
    if (!operand)
        return (image_view){0};
    if (!operand->quant)
        return (image_view){.slot = lower_values(l, operand),
                            .stride = fixed_width(operand) * sizeof(float),
                            .element_bytes = sizeof(float),
                            .scale = 1};
    const quantized_form quantized = lower_quantized(l, operand);
    return (image_view){.slot = quantized.slot,
                        .stride = quantized.quantizer.stride,
                        .element_bytes = l->program->device->isa.kernels->tiles->quantized_bytes,
                        .is_quantized = true,
                        .zero_point = quantized.quantizer.zero_point,
                        .scale = fixed_scale(operand->quant)};
}
