/* Resize. Each result is a weighted sum over a few neighbours along every resized axis. */
#include "core/ops/kernel.h"
#include "core/ops/rule.h"

#include <math.h>

typedef enum resize_mode { NEAREST, LINEAR, CUBIC } resize_mode;
typedef enum rounding { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL } rounding;
typedef enum mapping {
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    TF_HALF_PIXEL,
    CROP
} mapping;

typedef struct method {
    int mode, rounding, mapping;
} method;

static qrt_status read_method(const node *n, method *m, qrt_error *error)
{
    static const char *const modes[] = {"nearest", "linear", "cubic", NULL};
    static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor",
                                            "ceil", NULL};
    static const char *const mappings[] = {
        "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
        "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize", NULL};
    static const char *const policies[] = {"stretch", NULL};
    int policy;
    TRY(read_word(n, "keep_aspect_ratio_policy", policies, &policy, error));
    TRY(read_word(n, "mode", modes, &m->mode, error));
    TRY(read_word(n, "nearest_mode", roundings, &m->rounding, error));
    return read_word(n, "coordinate_transformation_mode", mappings, &m->mapping, error);
}

/* ---- The shape rule ---- */

/* floor(extent * scale). For a symbolic extent, `scale` becomes the simplest equal fraction. */
static const dim *scaled_extent(const dim *extent, float scale)
{
    enum { SIMPLE = 4096, FINEST = 1 << 24 };
    dim_table *table = extent->table;
    if (extent->kind == DIM_CONSTANT)
        return dim_constant(table, (int64_t)((float)extent->value * scale));
    int64_t below = 1;
    while (below < SIMPLE && (float)(rint((double)scale * below) / (double)below) != scale)
        below++;
    below = below < SIMPLE ? below : FINEST;
    return dim_div(dim_mul(extent, dim_constant(table, llrint((double)scale * (double)below))),
                   dim_constant(table, below));
}

static qrt_status scale_shape(const value *scales, dim_shape *shape, qrt_error *error)
{
    const double greatest = 1 << 20;
    TRY(require_type(scales, TYPE_SET(QRT_F32), error));
    if (!scales->data)
        return FAIL(error, QRT_UNSUPPORTED,
                    "input \"%s\" sets the output's shape but depends on tensor data",
                    scales->name);
    for (int i = 0; i < shape->rank; i++) {
        const double scale = element_real(scales->data, scales->type, i);
        if (!(scale >= 1 / greatest && scale <= greatest))
            return FAIL(error, QRT_INVALID, "the scale %g is out of range", scale);
        shape->dims[i] = scaled_extent(dim_resolve(shape->dims[i]), (float)scale);
    }
    return QRT_OK;
}

/* Older opsets have an empty tensor for an absent input. */
static const value *given_input(const node *n, int slot)
{
    const value *v = node_input(n, slot);
    return v && value_fixed_count(v) != 0 ? v : NULL;
}

static qrt_status infer_resize(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[RESIZE_X], *roi = given_input(n, RESIZE_ROI);
    const value *scales = given_input(n, RESIZE_SCALES), *sizes = given_input(n, RESIZE_SIZES);
    method m;
    TRY(read_method(n, &m, error));
    TRY(require_type(x, m.mode == NEAREST ? NUMBER_TYPES : FLOAT_TYPES, error));
    TRY(require_type(roi, FLOAT_TYPES, error));
    if (!scales == !sizes)
        return FAIL(error, QRT_INVALID, "needs either scales or sizes");
    if (value_fixed_count(scales ? scales : sizes) != x->rank)
        return FAIL(error, QRT_INVALID, "needs a scale or a size for each of %d axes", x->rank);
    if (m.mapping == CROP && (!roi || value_fixed_count(roi) != 2 * x->rank))
        return FAIL(error, QRT_INVALID, "needs a roi of %d numbers", 2 * x->rank);
    dim_shape shape = shape_of(x);
    /* With scales that are computed, this attribute holds the shape that they give. */
    const attribute *scaled = resolve_dims_attribute(g, n, "values");
    for (int i = 0; scaled && i < shape.rank; i++) {
        shape.dims[i] = ((const dim *const *)scaled->data)[i];
        TRY(require_at_least(n, shape.dims[i], 0, "an extent", error));
    }
    if (!scaled)
        TRY(scales ? scale_shape(scales, &shape, error) : read_shape(g, n, sizes, &shape, error));
    set_output(n, 0, x->type, &shape);
    return QRT_OK;
}

/* ---- The kernel ---- */

typedef struct resizing {
    const tensor *x, *y, *roi;
    method method;
    bool by_scales, antialias, exclude_outside;
    double cubic_coefficient;
    float scales[QRT_MAX_RANK];
    float sources[QRT_MAX_RANK]; /* the current output element's coordinates in x */
} resizing;

/* Maps an output index to a coordinate in x. Uses FP32, so ties fall as in other runtimes. */
static float source_of(const resizing *r, int axis, int64_t index)
{
    const float at = (float)index, scale = r->scales[axis];
    const float from = (float)r->x->shape[axis], to = (float)r->y->shape[axis];
    const float centred = (at + 0.5F) / scale - 0.5F;
    switch (r->method.mapping) {
    case HALF_PIXEL_SYMMETRIC:
        return from / 2 * (1 - to / (scale * from)) + centred;
    case PYTORCH_HALF_PIXEL:
        return to > 1 ? centred : 0;
    case ALIGN_CORNERS: /* ONNX's tests do not round the output length down, but runtimes do */
        return to > 1 ? at * (from - 1) / (to - 1) : 0;
    case ASYMMETRIC:
        return at / scale;
    case TF_HALF_PIXEL:
        return (at + 0.5F) / scale;
    case CROP: {
        const float start = (float)real_at(r->roi, axis);
        const float end = (float)real_at(r->roi, r->x->rank + axis);
        return to > 1 ? start * (from - 1) + at * (end - start) * (from - 1) / (to - 1)
                      : (start + end) * (from - 1) / 2;
    }
    default:
        return centred;
    }
}

static int64_t nearest_index(const resizing *r, int axis)
{
    const float tie = 1e-6F; /* as in ONNX Runtime, this near a half counts as a half */
    const float below = floorf(r->sources[axis]), fraction = r->sources[axis] - below;
    const bool up[] = {[PREFER_FLOOR] = fraction > 0.5F + tie,
                       [PREFER_CEIL] = fraction >= 0.5F - tie,
                       [FLOOR] = false,
                       [CEIL] = fraction > 0};
    return least_int(greatest_int((int64_t)below + up[r->method.rounding], 0),
                     r->x->shape[axis] - 1);
}

static double weight_at(const resizing *r, double distance)
{
    const double a = r->cubic_coefficient, d = fabs(distance);
    if (r->method.mode == LINEAR)
        return fmax(1 - d, 0);
    if (d <= 1)
        return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? ((a * d - 5 * a) * d + 8 * a) * d - 4 * a : 0;
}

/* Interpolates over the axes from `axis` on. `part` is the flat index over the earlier axes. */
static double interpolate(const resizing *r, int axis, int64_t part)
{
    if (axis == r->x->rank)
        return real_at(r->x, part);
    const int64_t extent = r->x->shape[axis];
    const double at = r->sources[axis];
    const double narrowing = r->antialias ? fmin(r->scales[axis], 1) : 1;
    if (narrowing == 1 && at == floor(at) && at >= 0 && at < (double)extent)
        return interpolate(r, axis + 1, part * extent + (int64_t)at);
    const double reach = (r->method.mode == LINEAR ? 1 : 2) / narrowing;
    double sum = 0, total = 0;
    for (int64_t i = (int64_t)floor(at - reach) + 1; (double)i < at + reach; i++) {
        const int64_t inside = least_int(greatest_int(i, 0), extent - 1);
        if (inside != i && r->exclude_outside)
            continue;
        const double weight = weight_at(r, ((double)i - at) * narrowing);
        sum += weight * interpolate(r, axis + 1, part * extent + inside);
        total += weight;
    }
    return sum / total;
}

static void store_result(const resizing *r, int64_t at, double outside)
{
    const int rank = r->x->rank;
    for (int axis = 0; r->method.mapping == CROP && axis < rank; axis++) {
        if (!(r->sources[axis] >= 0 && r->sources[axis] <= (float)(r->x->shape[axis] - 1))) {
            set_real(r->y, at, outside);
            return;
        }
    }
    if (r->method.mode != NEAREST) {
        set_real(r->y, at, interpolate(r, 0, 0));
        return;
    }
    int64_t from = 0;
    for (int axis = 0; axis < rank; axis++)
        from = from * r->x->shape[axis] + nearest_index(r, axis);
    copy_elements(r->y, at, r->x, from, 1);
}

static qrt_status run_resize(const kernel_call *call)
{
    const node *n = call->node;
    resizing r = {.x = &call->inputs[RESIZE_X],
                  .y = call->outputs,
                  .roi = optional_input(call, RESIZE_ROI),
                  .by_scales = given_input(n, RESIZE_SCALES) != NULL,
                  .antialias = node_int(n, "antialias", 0) != 0,
                  .exclude_outside = node_int(n, "exclude_outside", 0) != 0,
                  .cubic_coefficient = node_float(n, "cubic_coeff_a", -0.75F)};
    const int64_t count = tensor_count(r.y);
    if (count == 0)
        return QRT_OK;
    if (tensor_count(r.x) == 0)
        return FAIL(call->error, QRT_INVALID, "cannot enlarge an empty tensor");
    TRY(read_method(n, &r.method, call->error));
    for (int axis = 0; axis < r.x->rank; axis++) {
        r.scales[axis] = r.by_scales ? (float)real_at(&call->inputs[RESIZE_SCALES], axis)
                                     : (float)r.y->shape[axis] / (float)r.x->shape[axis];
        if (!(r.scales[axis] > 0))
            return FAIL(call->error, QRT_INVALID, "the scale %g is out of range", r.scales[axis]);
    }
    const double outside = node_float(n, "extrapolation_value", 0);
    for (int64_t at = 0; at < count; at++) {
        int64_t rest = at;
        for (int axis = r.x->rank - 1; axis >= 0; rest /= r.y->shape[axis--]) {
            const int64_t index = rest % r.y->shape[axis];
            const bool kept = r.scales[axis] == 1 && r.method.mapping != CROP;
            r.sources[axis] = kept ? (float)index : source_of(&r, axis, index);
        }
        store_result(&r, at, outside);
    }
    return QRT_OK;
}

static uint32_t resize_version(const node *n)
{
    return node_attribute(n, "values", ATTRIBUTE_DIMS) ? 2 : 1;
}

const op_row op_resize = {
    "Resize",
    0,
    1,
    RESIZE_INPUTS,
    1,
    "antialias coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
    "keep_aspect_ratio_policy mode nearest_mode values",
    infer_resize,
    run_resize,
    resize_version,
};
