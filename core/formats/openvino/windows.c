/* Convolutions and pools, whose padding and rounding differ from ONNX's in several ways. */
#include "core/formats/openvino/layers.h"
#include "core/ops/kernel.h"
#include "core/ops/nn/window.h"

#include <float.h>

enum { SPATIAL_AXES = 2 }; /* the index of the first spatial axis */

typedef enum padding { EXPLICIT, NOT_SET, VALID, SAME_UPPER, SAME_LOWER } padding;

typedef struct layer_window {
    int rank;
    padding padding;
    integers kernel, strides, dilations;
    integers pads; /* before each axis, then after each; 0 unless the padding is explicit */
} layer_window;

/* A list with an entry for each spatial axis. Each is `absent` if the layer has none. */
static integers window_list(source_node *src, const char *name, int rank, int64_t least,
                            int64_t absent)
{
    integers list = layer_ints(src, name);
    if (list.count == 0)
        while (list.count < rank)
            list.of[list.count++] = absent;
    qrt_error why;
    source_check(
        src, check_window_list(&ATTR_INTS(name, list.of, (size_t)list.count), rank, least, &why),
        &why);
    return list;
}

static bool read_window(source_node *src, layer_window *w)
{
    const value *x = source_input(src, 0);
    if (!source_rank(src, x, SPATIAL_AXES + 1, SPATIAL_AXES + MAX_SPATIAL_AXES))
        return false;
    const int rank = x->rank - SPATIAL_AXES;
    *w = (layer_window){
        rank,
        (padding)layer_choice(src, "auto_pad",
                              CHOICES("explicit", "notset", "valid", "same_upper", "same_lower")),
        window_list(src, "kernel", rank, 1, 1),
        window_list(src, "strides", rank, 1, 1),
        window_list(src, "dilations", rank, 1, 1),
        {.count = 2 * rank}};
    for (int side = 0; side < 2 && w->padding < VALID; side++)
        memcpy(w->pads.of + (ptrdiff_t)side * rank,
               window_list(src, side ? "pads_end" : "pads_begin", rank, 0, 0).of,
               (size_t)rank * sizeof *w->pads.of);
    return source_ok(src);
}

static void push_ints(source_node *src, attribute_list *list, const char *name,
                      const integers *numbers)
{
    LIST_PUSH(src->scratch, *list, ATTR_INTS(name, numbers->of, (size_t)numbers->count));
}

static void push_int(source_node *src, attribute_list *list, const char *name, int64_t number)
{
    LIST_PUSH(
        src->scratch, *list,
        (attribute){name, ATTRIBUTE_INT, 1, arena_copy(src->scratch, &number, sizeof number)});
}

/* Builds `op` with ONNX's attributes for the window, after those in `list`. */
static value *build_windowed(source_node *src, const char *op, const layer_window *w,
                             attribute_list list, value *const *inputs, int count)
{
    const char *same = w->padding == SAME_UPPER ? "SAME_UPPER" : "SAME_LOWER";
    if (w->padding >= SAME_UPPER)
        LIST_PUSH(src->scratch, list, ATTR_TEXT("auto_pad", same));
    else
        push_ints(src, &list, "pads", &w->pads);
    push_ints(src, &list, "strides", &w->strides);
    bool dilates = false;
    for (int i = 0; i < w->rank; i++)
        dilates |= w->dilations.of[i] != 1;
    if (dilates)
        push_ints(src, &list, "dilations", &w->dilations);
    LIST_PUSH(src->scratch, list, (attribute){0});
    return build_onnx(&src->builder, op, list.items, inputs, count);
}

/* ---- Convolutions ---- */

/* Crops or extends `y`, which has not been cropped yet, to the sizes in input 2. */
static value *fit_to_sizes(source_node *src, const layer_window *w, value *y)
{
    dim_table *table = src->builder.graph->dims;
    const dim_list sizes = input_dims(src, 2);
    if (sizes.count != w->rank)
        source_fail(src, QRT_INVALID, "needs an output size for each of %d axes", w->rank);
    if (!source_ok(src))
        return y;
    const dim *zero = dim_constant(table, 0), *amounts[2 * QRT_MAX_RANK];
    for (int i = 0; i < 2 * y->rank; i++)
        amounts[i] = zero;
    for (int i = 0, axis = SPATIAL_AXES; i < w->rank; i++, axis++) {
        const dim *excess = dim_sub(y->shape[axis], sizes.of[i]);
        const dim *before = dim_constant(table, w->pads.of[i]);
        if (w->padding >= SAME_UPPER)
            before = dim_div(
                dim_add(dim_max(excess, zero), dim_constant(table, w->padding == SAME_UPPER)),
                dim_constant(table, 2));
        amounts[axis] = dim_sub(zero, before);
        amounts[y->rank + axis] = dim_sub(before, excess);
    }
    return BUILD(&src->builder, OP_PAD, y, build_dims(&src->builder, amounts, 2 * y->rank));
}

/* Without output sizes, `same_upper` and `same_lower` crop nothing. */
static value *transposed_convolution(source_node *src, const layer_window *w, attribute_list list,
                                     value *weights)
{
    const integers extra = window_list(src, "output_padding", w->rank, 0, 0);
    const bool has_sizes = source_input(src, 2) != NULL;
    layer_window cropped = *w;
    cropped.padding = EXPLICIT;
    if (has_sizes)
        cropped.pads = (integers){.count = w->pads.count};
    push_ints(src, &list, "output_padding", &extra);
    value *y =
        build_windowed(src, "ConvTranspose", &cropped, list, VALUES(source_input(src, 0), weights));
    return has_sizes ? fit_to_sizes(src, w, y) : y;
}

/* Grouped weights have an axis for the groups before the others. */
value *lower_layer_convolution(source_node *src)
{
    value *x = source_input(src, 0), *weights = source_input(src, 1);
    layer_window w;
    if (!read_window(src, &w))
        return x;
    attribute_list list = {0};
    if (strncmp(src->op, "Group", strlen("Group")) == 0 &&
        source_rank(src, weights, 4, QRT_MAX_RANK)) {
        push_int(src, &list, "group", source_extent(src, weights, 0));
        const dim *shape[QRT_MAX_RANK] = {dim_mul(weights->shape[0], weights->shape[1])};
        memcpy(shape + 1, weights->shape + 2, (size_t)(weights->rank - 2) * sizeof *shape);
        weights = build_reshape(&src->builder, weights, shape, weights->rank - 1);
    }
    return strstr(src->op, "Backprop") ? transposed_convolution(src, &w, list, weights)
                                       : build_windowed(src, "Conv", &w, list, VALUES(x, weights));
}

/* ---- Pools ----
 *
 * ONNX's ceil_mode drops a last window that would start after the input, as `ceil_torch` does and
 * `ceil` does not. It also leaves the overhang, the part of a window past the padding, out of an
 * average's divisor. Where either matters, the overhang becomes more padding. */

typedef enum rounding { FLOOR, CEIL, CEIL_TORCH } rounding;
typedef enum pool_kind { MAXIMUM, MEAN_OF_INPUT, MEAN_WITH_PADDING } pool_kind;

/* The padding after axis `i` with which rounding down gives as many windows as `how` gives. */
static int64_t padding_with_overhang(const layer_window *w, int i, rounding how, int64_t extent)
{
    const int64_t stride = w->strides.of[i], before = w->pads.of[i],
                  after = w->pads.of[w->rank + i];
    const int64_t span = (w->kernel.of[i] - 1) * w->dilations.of[i] + 1;
    const int64_t most = (how == CEIL ? after : least_int(after, span - stride)) + stride - 1;
    const int64_t unread = extent < 0 ? 0 : greatest_int(extent + before + most - span, 0) % stride;
    return greatest_int(most - unread, 0);
}

static value *build_pool(source_node *src, const layer_window *w, pool_kind kind, bool ceil_mode,
                         value *x)
{
    attribute_list list = {0};
    push_ints(src, &list, "kernel_shape", &w->kernel);
    push_int(src, &list, "ceil_mode", ceil_mode);
    if (kind != MAXIMUM)
        push_int(src, &list, "count_include_pad", kind == MEAN_WITH_PADDING);
    return build_windowed(src, kind == MAXIMUM ? "MaxPool" : "AveragePool", w, list, &x, 1);
}

/* For padding as wide as the kernel, which ONNX does not allow in a pool. */
static value *pad_then_pool(source_node *src, const layer_window *w, pool_kind kind, value *x)
{
    builder *b = &src->builder;
    int64_t amounts[2 * QRT_MAX_RANK] = {0};
    double taps = 1;
    for (int i = 0; i < w->rank; i++) {
        amounts[SPATIAL_AXES + i] = w->pads.of[i];
        amounts[x->rank + SPATIAL_AXES + i] = w->pads.of[w->rank + i];
        taps *= (double)w->kernel.of[i];
    }
    layer_window bare = *w;
    bare.pads = (integers){.count = w->pads.count};
    value *pads = graph_int64s(b->graph, amounts, 2 * x->rank);
    const double least = type_is_float(x->type) ? -FLT_MAX : x->type == QRT_I8 ? INT8_MIN : 0;
    value *padded = BUILD(b, OP_PAD, x, pads, number_like(b, x, kind == MAXIMUM ? least : 0));
    value *y = build_pool(src, &bare, kind, false, padded);
    if (kind != MEAN_OF_INPUT)
        return y;
    value *ones = BUILD(b, OP_EXPAND, number_like(b, x, 1), build_dims(b, x->shape, x->rank));
    value *share = build_pool(src, &bare, kind, false, BUILD(b, OP_PAD, ones, pads));
    return BUILD(b, OP_DIV, y, BUILD(b, OP_MAX, share, number_like(b, x, 1 / taps)));
}

static pool_kind read_kind(source_node *src, const layer_window *w)
{
    if (strcmp(src->op, "MaxPool") == 0)
        return MAXIMUM;
    /* Without any padding, OpenVINO does not count the overhang either. */
    bool is_padded = w->padding >= SAME_UPPER;
    for (int i = 0; i < w->pads.count; i++)
        is_padded |= w->pads.of[i] != 0;
    return layer_flag(src, "exclude-pad", layer_flag(src, "exclude_pad", true)) || !is_padded
               ? MEAN_OF_INPUT
               : MEAN_WITH_PADDING;
}

value *lower_layer_pool(source_node *src)
{
    value *x = source_input(src, 0);
    layer_window w;
    if (!source_peek(src, "kernel"))
        return source_fail(src, QRT_INVALID, "attribute \"kernel\" is missing");
    if (!read_window(src, &w))
        return x;
    const pool_kind kind = read_kind(src, &w);
    const rounding how =
        (rounding)layer_choice(src, "rounding_type", CHOICES("floor", "ceil", "ceil_torch"));
    for (int i = 0; how == CEIL && w.padding >= SAME_UPPER && i < w.rank; i++)
        if (w.strides.of[i] > w.kernel.of[i])
            return source_fail(
                src, QRT_UNSUPPORTED,
                "`ceil` with `same` padding needs strides no greater than the kernel");
    if (how == FLOOR || w.padding >= SAME_UPPER)
        return build_pool(src, &w, kind, false, x);
    layer_window widened = w;
    bool is_onnx_rule = kind != MEAN_WITH_PADDING, fits = true;
    for (int i = 0; i < w.rank; i++) {
        const int64_t extent = dim_fixed(x->shape[SPATIAL_AXES + i]);
        const int64_t after = widened.pads.of[w.rank + i] =
            padding_with_overhang(&w, i, how, extent);
        is_onnx_rule &= after == padding_with_overhang(&w, i, CEIL_TORCH, extent);
        fits &= after < w.kernel.of[i];
    }
    if (is_onnx_rule)
        return build_pool(src, &w, kind, true, x);
    return fits ? build_pool(src, &widened, kind, false, x) : pad_then_pool(src, &widened, kind, x);
}
