#include "steps/axis/coordinates.h"

#include "kernels/kernels.h"

#include <math.h>

const char *read_resize_method(const qrt_node *node, resize_method *m)
{
    static const char *const modes[] = {"nearest", "linear", "cubic"};
    static const char *const mappings[] = {"half_pixel",         "half_pixel_symmetric",
                                           "pytorch_half_pixel", "align_corners",
                                           "asymmetric",         "tf_half_pixel_for_nn"};
    static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor",
                                            "ceil"};
    *m = (resize_method){text_choice(node, "mode", modes, RESIZE_MODES),
                         text_choice(node, "coordinate_transformation_mode", mappings, MAPPINGS),
                         text_choice(node, "nearest_mode", roundings, ROUNDINGS),
                         qrt_node_int(node, "antialias", 0),
                         qrt_node_int(node, "exclude_outside", 0),
                         qrt_node_float(node, "cubic_coeff_a", -0.75F)};
    const bool stretches =
        strcmp(qrt_node_text(node, "keep_aspect_ratio_policy", "stretch"), "stretch") == 0;
    return m->mode == RESIZE_MODES || m->mapping == MAPPINGS || m->rounding == ROUNDINGS ||
                   !stretches
               ? "no kernel for this Resize mode or coordinate transformation"
               : NULL;
}

const qrt_operand *resize_scales(const qrt_node *node)
{
    const qrt_operand *scales = qrt_node_input(node, 2);
    return scales && scales->rank == 1 && scales->shape[0] > 0 ? scales : NULL;
}

float source_coordinate(const resize_method *m, resized_axis axis, size_t index)
{
    const float at = (float)index, from = (float)axis.from, to = (float)axis.to, scale = axis.scale;
    if (scale == 1 || m->mapping == ASYMMETRIC)
        return at / scale;
    if (m->mapping == ALIGN_CORNERS)
        return to > 1 ? at * (from - 1) / (to - 1) : 0;
    if (m->mapping == TF_HALF_PIXEL)
        return (at + 0.5F) / scale;
    const float centred = (at + 0.5F) / scale - 0.5F;
    if (m->mapping == HALF_PIXEL_SYMMETRIC)
        return from / 2 * (1 - to / (scale * from)) + centred;
    return m->mapping == PYTORCH_HALF_PIXEL && to <= 1 ? 0 : centred;
}

static size_t clamp_index(int64_t index, resized_axis axis)
{
    return index < 0 ? 0 : smaller((size_t)index, axis.from - 1);
}

static int64_t round_down(double x)
{
    return (int64_t)x - ((double)(int64_t)x > x);
}

size_t nearest_source(const resize_method *m, resized_axis axis, size_t index)
{
    const float tie = 1e-6F; /* as in ONNX Runtime, this near a half counts as a half */
    const float at = source_coordinate(m, axis, index);
    const int64_t below = round_down(at);
    const float fraction = at - (float)below;
    const bool up[] = {[PREFER_FLOOR] = fraction > 0.5F + tie,
                       [PREFER_CEIL] = fraction >= 0.5F - tie,
                       [FLOOR] = false,
                       [CEIL] = fraction > 0};
    return clamp_index(below + up[m->rounding], axis);
}

/* Antialiasing stretches the filter by the inverse of this. */
static double narrowing(const resize_method *m, resized_axis axis)
{
    return m->antialias && axis.scale < 1 ? axis.scale : 1;
}

static double reach(const resize_method *m, resized_axis axis)
{
    return (m->mode == LINEAR ? 1 : 2) / narrowing(m, axis);
}

size_t most_sources(const resize_method *m, resized_axis axis)
{
    return m->mode == NEAREST ? 1 : smaller((size_t)(2 * reach(m, axis)) + 2, axis.from);
}

static double filter_at(const resize_method *m, double distance)
{
    const double a = m->cubic_coefficient, d = fabs(distance);
    if (m->mode == LINEAR)
        return d < 1 ? 1 - d : 0;
    if (d <= 1)
        return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? ((a * d - 5 * a) * d + 8 * a) * d - 4 * a : 0;
}

static size_t weigh_by_filter(const resize_method *m, resized_axis axis, double at, size_t *first,
                              float *weights)
{
    const double narrow = narrowing(m, axis);
    const int64_t low = round_down(at - reach(m, axis)) + 1;
    const int64_t high = -round_down(-(at + reach(m, axis))) - 1;
    *first = clamp_index(low, axis);
    const size_t count = clamp_index(high, axis) - *first + 1;
    memset(weights, 0, count * sizeof *weights);
    double total = 0;
    /* A position outside the input adds its weight to the nearest edge. */
    for (int64_t i = low; i <= high; i++) {
        const size_t inside = clamp_index(i, axis);
        const bool counts = (int64_t)inside == i || !m->exclude_outside;
        const double weight = counts ? filter_at(m, ((double)i - at) * narrow) : 0;
        weights[inside - *first] += (float)weight;
        total += weight;
    }
    for (size_t i = 0; i < count; i++)
        weights[i] /= (float)total;
    return count;
}

size_t weigh_sources(const resize_method *m, resized_axis axis, size_t index, size_t *first,
                     float *weights)
{
    weights[0] = 1;
    if (m->mode == NEAREST) {
        *first = nearest_source(m, axis, index);
        return 1;
    }
    const float at = source_coordinate(m, axis, index);
    *first = clamp_index((int64_t)at, axis);
    if (narrowing(m, axis) < 1 || (m->mode == CUBIC && at != (float)*first))
        return weigh_by_filter(m, axis, at, first, weights);
    if (at <= (float)*first || *first + 1 == axis.from)
        return 1;
    weights[1] = at - (float)*first;
    weights[0] = 1 - weights[1];
    return 2;
}
