/* The common forms of Pad and Resize, as strided copies. */
#include "ops/ops.h"
#include "ops/walk.h"

enum { TO, FROM };
enum { PAD_X, PAD_AMOUNTS, PAD_FILLING };
enum { RESIZE_X, RESIZE_ROI, RESIZE_SCALES };

static bool text_is(const qrt_node *node, const char *name, const char *absent, const char *word)
{
    return strcmp(qrt_node_text(node, name, absent), word) == 0;
}

/* ---- Pad ---- */

static const char *claim_pad(const qrt_node *node)
{
    const qrt_operand *amounts = node->inputs[PAD_AMOUNTS];
    bool plain = amounts->constant && text_is(node, "mode", "constant", "constant");
    for (size_t i = 0; plain && i < constant_count(amounts); i++)
        plain = constant_integer(amounts, i) >= 0;
    return plain ? NULL : "a Pad must have constant mode and constant, non-negative pads";
}

static qrt_status prepare_pad(preparation *p, step *s)
{
    static const int32_t zero_of_any_type[2];
    TRY(derive_constant(p, s, 0, zero_of_any_type, COUNT_OF(zero_of_any_type)));
    return walk_prepare(p, s);
}

static qrt_status enqueue_pad(dispatch *d, const step *s)
{
    const qrt_operand *x = s->node->inputs[PAD_X];
    const walk whole = walk_over(d, s->node->outputs[0]);
    const bool filled = qrt_node_input(s->node, PAD_FILLING);
    location to = output_at(d, s, 0);
    TRY(walk_copy(d, s, &whole, to, filled ? input_at(d, s, PAD_FILLING) : derived_at(s, 0)));

    walk inner = whole;
    broadcast_strides(d, x, inner.rank, inner.strides[FROM]);
    for (size_t axis = 0; axis < inner.rank; axis++) {
        inner.extents[axis] = extent_of(d, x, axis);
        to.offset += constant_integer(s->node->inputs[PAD_AMOUNTS], axis) * whole.strides[TO][axis];
    }
    return walk_copy(d, s, &inner, to, input_at(d, s, PAD_X));
}

/* ---- Resize ---- */

/* Whether, for an integer scale, output index i reads input index i / scale. */
static bool repeats_elements(const qrt_node *node)
{
    const char *mapping = qrt_node_text(node, "coordinate_transformation_mode", "half_pixel");
    const char *rounding = qrt_node_text(node, "nearest_mode", "round_prefer_floor");
    if (!text_is(node, "mode", "nearest", "nearest"))
        return false;
    if (strcmp(mapping, "asymmetric") == 0 || strcmp(mapping, "tf_half_pixel_for_nn") == 0)
        return strcmp(rounding, "floor") == 0;
    return strstr(mapping, "half_pixel") && strstr(rounding, "round_prefer");
}

static bool has_integer_scale(const qrt_node *node, size_t axis)
{
    const qrt_operand *x = node->inputs[RESIZE_X];
    const qrt_operand *y = node->outputs[0];
    const qrt_operand *scales = qrt_node_input(node, RESIZE_SCALES);
    if (!scales || constant_count(scales) == 0)
        return x->dims[axis] == y->dims[axis] ||
               (x->shape[axis] > 0 && y->shape[axis] > 0 && y->shape[axis] % x->shape[axis] == 0);
    float scale = 0;
    if (scales->constant)
        memcpy(&scale, (const char *)scales->constant + axis * sizeof scale, sizeof scale);
    return scale >= 1 && scale <= INT16_MAX && scale == (float)(int)scale;
}

static const char *claim_resize(const qrt_node *node)
{
    bool plain = repeats_elements(node) && 2 * node->inputs[RESIZE_X]->rank <= MAX_AXES;
    for (size_t axis = 0; plain && axis < node->inputs[RESIZE_X]->rank; axis++)
        plain = has_integer_scale(node, axis);
    return plain ? NULL : "a Resize must repeat each element a whole number of times";
}

/* Splits each output axis in two: the input's axis, and the repeats of each element. */
static qrt_status enqueue_resize(dispatch *d, const step *s)
{
    const walk x = walk_over(d, s->node->inputs[RESIZE_X]);
    const walk y = walk_over(d, s->node->outputs[0]);
    walk w = {.rank = 2 * x.rank};
    for (size_t axis = 0; axis < x.rank; axis++) {
        const size_t repeats = y.extents[axis] / x.extents[axis];
        w.extents[2 * axis] = x.extents[axis];
        w.strides[FROM][2 * axis] = x.strides[0][axis];
        w.strides[TO][2 * axis] = y.strides[0][axis] * (int64_t)repeats;
        w.extents[2 * axis + 1] = repeats;
        w.strides[TO][2 * axis + 1] = y.strides[0][axis];
    }
    return walk_copy(d, s, &w, output_at(d, s, 0), input_at(d, s, RESIZE_X));
}

const op pad_resize_ops[] = {
    {.name = "Pad", claim_pad, prepare_pad, enqueue_pad},
    {.name = "Resize", claim_resize, walk_prepare, enqueue_resize},
    {0},
};
