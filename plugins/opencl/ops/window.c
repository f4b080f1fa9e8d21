#include "ops/window.h"

#include "ops/product.h"

/* The axes that are not spatial: the batch and the channels. */
enum { OTHER_AXES = 2 };

/* With spans and taps up to this, the kernels' coordinates fit in 32 bits. */
enum { MAX_SPAN = 1 << 24 };

static int64_t listed(const qrt_node *node, const char *name, size_t index, int64_t absent)
{
    const qrt_attribute *list = qrt_node_attribute(node, name);
    return list ? list->ints[index] : absent;
}

static size_t spatial_axes(const qrt_node *node)
{
    return node->inputs[0]->rank - OTHER_AXES;
}

static int64_t size_along(const qrt_node *node, size_t axis)
{
    const qrt_operand *weight = qrt_node_input(node, PRODUCT_WEIGHT);
    return weight ? weight->shape[OTHER_AXES + axis] : listed(node, "kernel_shape", axis, 1);
}

bool has_fixed_scale(const qrt_operand *operand)
{
    const qrt_quant *quant = operand ? operand->quant : NULL;
    return !quant || (quant->granularity == QRT_PER_TENSOR && quant->scales[0] > 0);
}

/* A global pool treats the whole image as one line of pixels. */
static bool is_global(const qrt_node *node)
{
    return !qrt_node_input(node, PRODUCT_WEIGHT) && !qrt_node_attribute(node, "kernel_shape");
}

const char *window_claim(const qrt_node *node)
{
    if (spatial_axes(node) > WINDOW_AXES)
        return "no kernel for more than three spatial axes";
    int64_t taps = 1;
    for (size_t axis = 0; axis < spatial_axes(node); axis++) {
        taps *= size_along(node, axis);
        if (taps > MAX_SPAN ||
            size_along(node, axis) * listed(node, "dilations", axis, 1) > MAX_SPAN)
            return "the window is too large";
    }
    return has_fixed_scale(node->inputs[0]) ? NULL : "the input must have one fixed scale";
}

static window_axis axis_along(const dispatch *d, const qrt_node *node, size_t axis)
{
    window_axis a = {.input = (int)extent_of(d, node->inputs[0], 1 + axis),
                     .output = (int)extent_of(d, node->outputs[0], 1 + axis),
                     .size = (int)size_along(node, axis),
                     .stride = (int)listed(node, "strides", axis, 1),
                     .dilation = (int)listed(node, "dilations", axis, 1),
                     .before = (int)listed(node, "pads", axis, 0),
                     .after = (int)listed(node, "pads", spatial_axes(node) + axis, 0)};
    const char *padding = qrt_node_text(node, "auto_pad", "");
    const bool lower = strcmp(padding, "SAME_LOWER") == 0;
    const int missing = (a.output - 1) * a.stride + (a.size - 1) * a.dilation + 1 - a.input;
    if (missing > 0 && (lower || strcmp(padding, "SAME_UPPER") == 0)) {
        a.before = (missing + lower) / 2;
        a.after = missing - a.before;
    }
    return a;
}

sliding_window window_of(const dispatch *d, const qrt_node *node)
{
    static const window_axis point = {
        .input = 1, .output = 1, .size = 1, .stride = 1, .dilation = 1};
    sliding_window w = {1, {point, point, point}};
    window_axis *last = &w.axes[WINDOW_AXES - 1];
    for (size_t axis = 0; axis < spatial_axes(node); axis++) {
        const window_axis a = axis_along(d, node, axis);
        if (is_global(node))
            last->size = last->input *= a.input;
        else
            w.axes[WINDOW_AXES - spatial_axes(node) + axis] = a;
    }
    for (size_t axis = 0; axis < WINDOW_AXES; axis++)
        w.taps *= w.axes[axis].size;
    return w;
}

qrt_status slide_enqueue(dispatch *d, const step *s, slide_arguments a, location weights,
                         location scales)
{
    a.window = window_of(d, s->node);
    a.x_qdq = qdq_of(s->node->inputs[0]);
    a.shares_taps = is_global(s->node);
    const size_t vectors =
        a.result.rows * divide_up(a.result.columns, d->device->hardware->vector_width);
    const size_t sharers = a.shares_taps ? d->device->kernels[KERNEL_SLIDE].bands : 1;
    const location tensors[] = {input_at(d, s, 0),
                                derived_at(s, PRE_SCALE),
                                weights,
                                scales,
                                input_at(d, s, PRODUCT_BIAS),
                                input_at(d, s, PRODUCT_RESIDUAL),
                                output_at(d, s, 0)};
    return launch(d, KERNEL_SLIDE, groups_for(d, KERNEL_SLIDE, vectors * sharers), &a, tensors);
}
