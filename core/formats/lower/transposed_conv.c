/* ConvTranspose as a Conv, so that it needs no kernels of its own.
 *
 * Along an axis of stride s, result s j + p is the sum over t of x[j - t] w[s t + p]. Each phase p
 * is thus a convolution of stride 1 with every s-th weight. One Conv computes all the phases as
 * extra channels, which are then interleaved and cropped. A device can do that as it stores them.
 */
#include "core/formats/lower/source_node.h"
#include "core/ops/kernel.h"
#include "core/ops/nn/channels.h"
#include "core/ops/nn/window.h"

/* Phases times taps, which is about the size of the dilated kernel. */
enum { MAX_PHASE_TAPS = 1 << 20 };

typedef struct upsampling {
    int rank;
    int64_t groups;
    window_axis axes[MAX_SPATIAL_AXES]; /* padding is cropping here; `after` may be negative */
    int64_t phases, taps;               /* over all axes */
} upsampling;

static int64_t phase_taps(const window_axis *a)
{
    return (window_span(a) + a->stride - 1) / a->stride;
}

/* Reads a list of `count` integers. If it is missing or invalid, each of them is `absent`. */
static const int64_t *take_list(source_node *src, const char *name, int count, int64_t least,
                                int64_t absent)
{
    const attribute list = source_take(src, name, ATTRIBUTE_INTS);
    qrt_error why;
    if (list.name && source_check(src, check_window_list(&list, count, least, &why), &why))
        return list.data;
    int64_t *numbers = ARENA_NEW(src->scratch, int64_t, count);
    for (int i = 0; i < count; i++)
        numbers[i] = absent;
    return numbers;
}

static bool read_kernel(source_node *src, const value *weight, upsampling *u)
{
    const int64_t *sizes = take_list(src, "kernel_shape", u->rank, 1, 0);
    const int64_t *strides = take_list(src, "strides", u->rank, 1, 1);
    const int64_t *dilations = take_list(src, "dilations", u->rank, 1, 1);
    u->groups = source_int(src, "group", 1);
    source_extent(src, weight, 1);
    if (u->groups < 1 || source_extent(src, weight, 0) % u->groups != 0)
        source_fail(src, QRT_INVALID, "the weights do not divide into %lld groups",
                    (long long)u->groups);
    u->phases = u->taps = 1;
    for (int i = 0; i < u->rank; i++) {
        window_axis *a = &u->axes[i];
        *a = (window_axis){source_extent(src, weight, 2 + i), strides[i], dilations[i], 0, 0};
        if (sizes[i] && sizes[i] != a->size)
            source_fail(src, QRT_INVALID, "the weights' shape does not match kernel_shape");
        if (phase_taps(a) * a->stride > MAX_PHASE_TAPS / (u->phases * u->taps)) {
            source_fail(src, QRT_UNSUPPORTED, "the kernel or the stride covers over %d elements",
                        MAX_PHASE_TAPS);
            return false;
        }
        u->phases *= a->stride;
        u->taps *= phase_taps(a);
    }
    return source_ok(src);
}

static void read_cropping(source_node *src, const value *x, upsampling *u)
{
    const int64_t *pads = take_list(src, "pads", 2 * u->rank, 0, 0);
    const int64_t *extra = take_list(src, "output_padding", u->rank, 0, 0);
    const int64_t *wanted = take_list(src, "output_shape", u->rank, 1, 0);
    const char *word = source_text(src, "auto_pad", "NOTSET");
    const bool upper = strcmp(word, "SAME_UPPER") == 0;
    const bool same = upper || strcmp(word, "SAME_LOWER") == 0;
    if (!same && strcmp(word, "NOTSET") != 0 && strcmp(word, "VALID") != 0)
        source_fail(src, QRT_INVALID, "unknown auto_pad \"%s\"", word);
    for (int i = 0; i < u->rank; i++) {
        window_axis *a = &u->axes[i];
        int64_t total = window_span(a) + extra[i] - a->stride;
        total = wanted[i] ? total + source_extent(src, x, 2 + i) * a->stride - wanted[i]
                          : greatest_int(total, 0);
        const bool derived = wanted[i] || same;
        a->before = derived ? (greatest_int(total, 0) + !upper) / 2 : pads[i];
        a->after = (derived ? total - a->before : pads[u->rank + i]) - extra[i];
    }
}

static value *reshaped(builder *b, value *x, const int64_t *extents, int rank)
{
    return BUILD(b, OP_RESHAPE, x, graph_int64s(b->graph, extents, rank));
}

/* For each phase and tap, the element of the flattened kernel, or -1 where there is none. */
static value *kernel_indices(graph *g, const upsampling *u)
{
    int64_t *indices = ARENA_NEW(g->arena, int64_t, (u->phases * u->taps));
    for (int64_t at = 0; at < u->phases * u->taps; at++) {
        int64_t phase = at / u->taps, tap = at % u->taps, stride = 1;
        for (int i = u->rank; i > 0 && indices[at] >= 0; i--) {
            const window_axis *a = &u->axes[i - 1];
            const int64_t taps = phase_taps(a);
            const int64_t place = (taps - 1 - tap % taps) * a->stride + phase % a->stride;
            const bool exists = place < window_span(a) && place % a->dilation == 0;
            indices[at] = exists ? indices[at] + place / a->dilation * stride : -1;
            stride *= a->size;
            phase /= a->stride;
            tap /= taps;
        }
    }
    return graph_constant(g, "taps", &(tensor){QRT_I64, 2, {u->phases, u->taps}, indices});
}

/* From [C, M / groups, kernel...] to [M * phases, C / groups, taps...]. */
static value *phase_weights(builder *b, const upsampling *u, value *weight)
{
    graph *g = b->graph;
    const int64_t inputs = dim_fixed(weight->shape[0]) / u->groups;
    const int64_t outputs = dim_fixed(weight->shape[1]);
    value *flat = reshaped(b, weight, (int64_t[]){u->groups, inputs, outputs, -1}, 4);
    value *zeros = BUILD(b, OP_EXPAND, graph_scalar(g, weight->type, 0),
                         graph_int64s(g, (int64_t[]){u->groups, inputs, outputs, 1}, 4));
    value *extended = BUILD_WITH(b, OP_CONCAT, ATTRS(ATTR_INT("axis", 3)), flat, zeros);
    value *picked =
        BUILD_WITH(b, OP_GATHER, ATTRS(ATTR_INT("axis", 3)), extended, kernel_indices(g, u));
    if (b->status != QRT_OK)
        return weight;
    int64_t shape[QRT_MAX_RANK] = {-1, inputs};
    for (int i = 0; i < u->rank; i++)
        shape[2 + i] = phase_taps(&u->axes[i]);
    return reshaped(b, build_transpose(b, picked, (int64_t[]){0, 2, 3, 1, 4}), shape, 2 + u->rank);
}

static value *phase_bias(builder *b, const upsampling *u, value *bias)
{
    value *column = reshaped(b, bias, (int64_t[]){-1, 1}, 2);
    value *each = BUILD(b, OP_EXPAND, column, graph_int64s(b->graph, (int64_t[]){1, u->phases}, 2));
    return reshaped(b, each, (int64_t[]){-1}, 1);
}

/* From [N, j..., M * phases] to [N, (j, phase)..., M]. */
static value *interleave(builder *b, const upsampling *u, value *y)
{
    dim_table *table = b->graph->dims;
    const int channels = 1 + u->rank;
    dim_shape split = shape_of(y), joined;
    split.dims[channels] = dim_div(y->shape[channels], dim_constant(table, u->phases));
    joined = split;
    int64_t permutation[QRT_MAX_RANK] = {0};
    for (int i = 0; i < u->rank; i++) {
        split.dims[split.rank++] = dim_constant(table, u->axes[i].stride);
        joined.dims[1 + i] = dim_mul(y->shape[1 + i], split.dims[split.rank - 1]);
        permutation[1 + 2 * i] = 1 + i;
        permutation[2 + 2 * i] = channels + 1 + i;
    }
    permutation[split.rank - 1] = channels;
    value *moved = build_transpose(b, build_reshape(b, y, split.dims, split.rank), permutation);
    return build_reshape(b, moved, joined.dims, joined.rank);
}

/* Splits the cropping: whole input pixels come off the Conv's `pads`; a Slice crops the rest. */
static void split_cropping(const upsampling *u, int64_t *pads, int64_t *starts, int64_t *ends)
{
    for (int i = 0; i < u->rank; i++) {
        const window_axis *a = &u->axes[i];
        const int64_t full = phase_taps(a) - 1;
        const int64_t after = a->after + phase_taps(a) * a->stride - window_span(a);
        const int64_t pixels_before = least_int(a->before / a->stride, full);
        const int64_t pixels_after =
            least_int((after < 0 ? after - a->stride + 1 : after) / a->stride, full);
        pads[i] = full - pixels_before;
        pads[u->rank + i] = full - pixels_after;
        starts[i] = a->before - pixels_before * a->stride;
        ends[i] = after - pixels_after * a->stride;
    }
}

static value *crop(builder *b, value *y, int rank, const int64_t *starts, const int64_t *ends)
{
    graph *g = b->graph;
    for (int i = 0; i < rank && b->status == QRT_OK; i++)
        if (starts[i] || ends[i])
            y = build_slice(b, y, 1 + i, dim_constant(g->dims, starts[i]),
                            dim_sub(y->shape[1 + i], dim_constant(g->dims, ends[i])));
    return y;
}

value *lower_transposed_conv(source_node *src)
{
    value *x = source_input(src, CONV_X), *weight = source_input(src, CONV_WEIGHT);
    value *bias = source_input(src, CONV_BIAS);
    if (!source_rank(src, x, 3, 2 + MAX_SPATIAL_AXES) ||
        !source_rank(src, weight, x->rank, x->rank))
        return x;
    upsampling u = {.rank = x->rank - 2};
    if (!read_kernel(src, weight, &u))
        return x;
    read_cropping(src, x, &u);
    if (!source_ok(src))
        return x;
    int64_t pads[2 * MAX_SPATIAL_AXES], starts[MAX_SPATIAL_AXES], ends[MAX_SPATIAL_AXES];
    split_cropping(&u, pads, starts, ends);
    x = build_in_order(source_part(src, "channels_last"), CHANNELS_LAST, x);
    weight = phase_weights(source_part(src, "weight"), &u, weight);
    bias = bias ? phase_bias(source_part(src, "bias"), &u, bias) : NULL;
    const size_t pad_count = 2 * (size_t)u.rank;
    value *y = BUILD_WITH(source_part(src, NULL), OP_CONV,
                          ATTRS(ATTR_INT("group", u.groups), ATTR_INTS("pads", pads, pad_count)), x,
                          weight, bias, NULL);
    if (!source_ok(src))
        return x;
    y = interleave(source_part(src, "interleave"), &u, y);
    y = crop(source_part(src, "crop"), y, u.rank, starts, ends);
    return build_in_order(source_part(src, "channels_first"), CHANNELS_FIRST, y);
}
