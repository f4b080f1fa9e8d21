#include "core/ops/nn/window.h"

#include "core/ops/kernel.h"

static int64_t listed(const node *n, const char *name, int index, int64_t absent)
{
    const attribute *list = node_attribute(n, name, ATTRIBUTE_INTS);
    return list ? ((const int64_t *)list->data)[index] : absent;
}

static bool auto_pad_is(const node *n, const char *word)
{
    return strcmp(node_text(n, "auto_pad", "NOTSET"), word) == 0;
}

bool pads_automatically(const node *n)
{
    return auto_pad_is(n, "SAME_UPPER") || auto_pad_is(n, "SAME_LOWER");
}

static bool is_global(const node *n)
{
    return n->op != OP_CONV && !node_attribute(n, "kernel_shape", ATTRIBUTE_INTS);
}

/* One axis of the window as the attributes and weights give it, before `auto_pad` is applied. */
static window_axis stated_axis(const node *n, int axis, int rank)
{
    const int64_t size = n->op == OP_CONV ? dim_fixed(n->inputs[CONV_WEIGHT]->shape[2 + axis])
                                          : listed(n, "kernel_shape", axis, 0);
    return (window_axis){size, listed(n, "strides", axis, 1), listed(n, "dilations", axis, 1),
                         listed(n, "pads", axis, 0), listed(n, "pads", rank + axis, 0)};
}

/* ---- Shapes ---- */

qrt_status check_window_list(const attribute *list, int count, int64_t least, qrt_error *error)
{
    if (!list)
        return QRT_OK;
    if (list->kind != ATTRIBUTE_INTS || list->count != (size_t)count)
        return FAIL(error, QRT_INVALID, "attribute \"%s\" must be a list of %d integers",
                    list->name, count);
    for (int i = 0; i < count; i++) {
        const int64_t number = ((const int64_t *)list->data)[i];
        if (number < least || number > MAX_WINDOW_EXTENT)
            return FAIL(error, QRT_INVALID,
                        "attribute \"%s\" holds %lld, but must be from %lld to %lld", list->name,
                        (long long)number, (long long)least, (long long)MAX_WINDOW_EXTENT);
    }
    return QRT_OK;
}

static qrt_status check_attributes(const node *n, int rank, qrt_error *error)
{
    static const char *const positive[] = {"kernel_shape", "strides", "dilations"};
    for (size_t i = 0; i < COUNT_OF(positive); i++)
        TRY(check_window_list(node_attribute(n, positive[i], ATTRIBUTE_INTS), rank, 1, error));
    TRY(check_window_list(node_attribute(n, "pads", ATTRIBUTE_INTS), 2 * rank, 0, error));
    if (is_global(n) && n->attributes.count)
        return FAIL(error, QRT_INVALID, "attribute \"kernel_shape\" is missing");
    if (auto_pad_is(n, "NOTSET"))
        return QRT_OK;
    if (!pads_automatically(n) && !auto_pad_is(n, "VALID"))
        return FAIL(error, QRT_INVALID, "unknown auto_pad \"%s\"", node_text(n, "auto_pad", ""));
    for (int i = 0; i < 2 * rank; i++)
        if (listed(n, "pads", i, 0) != 0)
            return FAIL(error, QRT_INVALID, "has both \"pads\" and \"auto_pad\"");
    return QRT_OK;
}

/* floor((extent + offset) / stride) */
static const dim *strided(const dim *extent, int64_t offset, int64_t stride)
{
    dim_table *table = extent->table;
    return dim_div(dim_add(extent, dim_constant(table, offset)), dim_constant(table, stride));
}

static const dim *positions(const node *n, const window_axis *a, const dim *extent)
{
    if (pads_automatically(n))
        return strided(extent, a->stride - 1, a->stride);
    const int64_t slack = a->before + a->after - window_span(a) + a->stride;
    if (!node_int(n, "ceil_mode", 0))
        return strided(extent, slack, a->stride);
    /* A window may reach past the padding, but not start after the input. */
    return strided(extent, least_int(slack, a->before) + a->stride - 1, a->stride);
}

qrt_status infer_window(const node *n, dim_shape *shape, qrt_error *error)
{
    const value *x = n->inputs[0];
    const int rank = x->rank - 2;
    TRY(require_rank(x, 3, 2 + MAX_SPATIAL_AXES, error));
    TRY(check_attributes(n, rank, error));
    *shape = shape_of(x);
    for (int i = 0; i < rank; i++) {
        const dim *extent = dim_resolve(x->shape[1 + i]), *one = dim_constant(extent->table, 1);
        shape->dims[1 + i] = one;
        if (is_global(n))
            continue;
        const window_axis axis = stated_axis(n, i, rank);
        if (axis.size < 1 || axis.size > MAX_WINDOW_EXTENT ||
            axis.size != listed(n, "kernel_shape", i, axis.size))
            return FAIL(error, QRT_INVALID,
                        "the kernel's size must be fixed, above 0, and equal to kernel_shape");
        shape->dims[1 + i] = positions(n, &axis, extent);
        if (!dim_require_at_most(dim_min(extent, one), shape->dims[1 + i], n->name))
            return FAIL(error, QRT_INVALID,
                        "a kernel spanning %lld does not fit an axis of size %s",
                        (long long)window_span(&axis), extent_text(extent).text);
    }
    return QRT_OK;
}

/* ---- Running ---- */

window window_between(const node *n, const tensor *x, const tensor *y)
{
    window w = {.rank = x->rank - 2};
    for (int i = 0; i < w.rank; i++) {
        window_axis *a = &w.axes[i];
        *a = stated_axis(n, i, w.rank);
        if (is_global(n))
            a->size = x->shape[1 + i];
        if (!pads_automatically(n))
            continue;
        const int64_t total =
            greatest_int((y->shape[1 + i] - 1) * a->stride + window_span(a) - x->shape[1 + i], 0);
        a->before = (total + auto_pad_is(n, "SAME_LOWER")) / 2;
        a->after = total - a->before;
    }
    return w;
}

int64_t window_taps(const window *w)
{
    int64_t taps = 1;
    for (int i = 0; i < w->rank; i++)
        taps *= w->axes[i].size;
    return taps;
}

int64_t window_pixel(const window *w, const tensor *x, const tensor *y, int64_t pixel, int64_t tap)
{
    int64_t found = 0, stride = 1;
    bool padding = false;
    for (int i = w->rank - 1; i >= 0; i--) {
        const window_axis *a = &w->axes[i];
        const int64_t extent = x->shape[1 + i];
        const int64_t at =
            pixel % y->shape[1 + i] * a->stride + tap % a->size * a->dilation - a->before;
        if (at >= extent + a->after)
            return PAST_PADDING;
        padding = padding || at < 0 || at >= extent;
        found += padding ? 0 : at * stride;
        stride *= extent;
        pixel /= y->shape[1 + i];
        tap /= a->size;
    }
    return padding ? IN_PADDING : found + pixel * stride;
}
