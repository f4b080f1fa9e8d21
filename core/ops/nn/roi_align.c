/* RoiAlign, channels-last, as plugin.h defines it. */
#include "core/ops/kernel.h"
#include "core/ops/rule.h"

#include <math.h>

enum { MAX_SAMPLING_RATIO = 256, MAX_SAMPLES = 1 << 24 };

typedef struct method {
    int takes_max, unshifted;
} method;

static qrt_status read_method(const node *n, method *m, qrt_error *error)
{
    static const char *const modes[] = {"avg", "max", NULL};
    static const char *const mappings[] = {"half_pixel", "output_half_pixel", NULL};
    TRY(read_word(n, "mode", modes, &m->takes_max, error));
    return read_word(n, "coordinate_transformation_mode", mappings, &m->unshifted, error);
}

static qrt_status infer_roi_align(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[ROI_X], *boxes = n->inputs[ROI_BOXES];
    method m;
    TRY(read_method(n, &m, error));
    TRY(require_type(x, FLOAT_TYPES, error));
    TRY(require_same_type(boxes, x, error));
    TRY(require_type(n->inputs[ROI_IMAGES], INDEX_TYPES, error));
    TRY(require_rank(x, 4, 4, error));
    TRY(require_rank(boxes, 2, 2, error));
    const dim *count = boxes->shape[0];
    TRY(require_shape(n, boxes, &(dim_shape){2, {count, dim_constant(g->dims, 4)}}, error));
    TRY(require_shape(n, n->inputs[ROI_IMAGES], &(dim_shape){1, {count}}, error));
    const int64_t height = node_int(n, "output_height", 1), width = node_int(n, "output_width", 1);
    const int64_t ratio = node_int(n, "sampling_ratio", 0);
    if (height < 1 || width < 1 || ratio < 0 || ratio > MAX_SAMPLING_RATIO)
        return FAIL(error, QRT_INVALID,
                    "needs an output size above 0, and a sampling_ratio from 0 to %d",
                    MAX_SAMPLING_RATIO);
    set_output(
        n, 0, x->type,
        &(dim_shape){
            4, {count, dim_constant(g->dims, height), dim_constant(g->dims, width), x->shape[3]}});
    return QRT_OK;
}

/* One bin's evenly spaced samples along one axis. Positions are FP32, as in other runtimes. */
typedef struct samples {
    float start, size;
    int64_t extent;
    int64_t count;
    int64_t first, end; /* the others lie outside the image */
} samples;

/* `axis` is 1 for rows and 2 for columns. */
static samples samples_of(const kernel_call *call, const method *m, int64_t box, int axis,
                          int64_t bin)
{
    const tensor *boxes = &call->inputs[ROI_BOXES];
    const float scale = node_float(call->node, "spatial_scale", 1), shift = m->unshifted ? 0 : 0.5F;
    const float low = (float)real_at(boxes, box * 4 + 2 - axis) * scale - shift;
    const float high = (float)real_at(boxes, box * 4 + 4 - axis) * scale - shift;
    const float whole = m->unshifted ? fmaxf(high - low, 1) : high - low;
    samples s = {.size = whole / (float)call->outputs->shape[axis],
                 .extent = call->inputs[ROI_X].shape[axis],
                 .count = node_int(call->node, "sampling_ratio", 0)};
    s.start = low + (float)bin * s.size;
    if (s.count) {
        s.end = s.count;
        return s;
    }
    /* A huge box has many samples, but they are at least half a pixel apart. */
    s.count = (int64_t)fminf(fmaxf(ceilf(s.size), 0), MAX_SAMPLES);
    const double before = s.count > 1 ? (-2.0 - s.start) * (double)s.count / s.size - 1 : 0;
    s.first = (int64_t)fmin(fmax(before, 0), (double)s.count);
    s.end = least_int(s.count, s.first + 2 * (s.extent + 4));
    return s;
}

/* A sample's two neighbours. Both weights are 0 outside the image. */
typedef struct neighbours {
    int64_t positions[2];
    double weights[2];
} neighbours;

static neighbours neighbours_of(const samples *s, int64_t index)
{
    const float at = s->start + ((float)index + 0.5F) * s->size / (float)s->count;
    if (!(at >= -1 && at <= (float)s->extent))
        return (neighbours){0};
    const double inside = fmin(fmax(at, 0), (double)s->extent - 1), part = inside - floor(inside);
    return (neighbours){{(int64_t)inside, least_int((int64_t)inside + 1, s->extent - 1)},
                        {1 - part, part}};
}

/* In the mode "max", ONNX takes the greatest weighted neighbour, and does not interpolate. */
static double pool_bin(const tensor *x, int64_t origin, const samples *rows, const samples *columns,
                       bool takes_max)
{
    const int64_t count = rows->count * columns->count;
    const bool skips = (rows->end - rows->first) * (columns->end - columns->first) < count;
    double sum = 0, greatest = skips || count == 0 ? 0 : -INFINITY;
    for (int64_t i = rows->first; i < rows->end; i++) {
        const neighbours row = neighbours_of(rows, i);
        for (int64_t j = columns->first; j < columns->end; j++) {
            const neighbours column = neighbours_of(columns, j);
            for (int k = 0; k < 4; k++) {
                const int64_t pixel = row.positions[k / 2] * x->shape[2] + column.positions[k % 2];
                const double weight = row.weights[k / 2] * column.weights[k % 2];
                const double term = weight ? weight * real_at(x, origin + pixel * x->shape[3]) : 0;
                sum += term;
                greatest = larger_real(greatest, term);
            }
        }
    }
    return takes_max ? greatest : sum / (double)greatest_int(count, 1);
}

static qrt_status run_roi_align(const kernel_call *call)
{
    const tensor *x = &call->inputs[ROI_X], *y = call->outputs;
    if (tensor_count(y) == 0)
        return QRT_OK;
    if (tensor_count(x) == 0)
        return FAIL(call->error, QRT_INVALID, "cannot take a box from an empty image");
    method m;
    TRY(read_method(call->node, &m, call->error));
    const int64_t width = y->shape[2], area = y->shape[1] * width, channels = y->shape[3];
    for (int64_t bin = 0; bin < y->shape[0] * area; bin++) {
        const int64_t box = bin / area, image = integer_at(&call->inputs[ROI_IMAGES], box);
        if (image < 0 || image >= x->shape[0])
            return FAIL(call->error, QRT_INVALID, "the batch index %lld is outside a batch of %lld",
                        (long long)image, (long long)x->shape[0]);
        const samples rows = samples_of(call, &m, box, 1, bin % area / width);
        const samples columns = samples_of(call, &m, box, 2, bin % width);
        for (int64_t c = 0; c < channels; c++)
            set_real(y, bin * channels + c,
                     pool_bin(x, image * axis_stride(x, 0) + c, &rows, &columns, m.takes_max));
    }
    return QRT_OK;
}

const op_row op_roi_align = {
    "RoiAlign",
    TRAIT_OWN,
    ROI_INPUTS,
    ROI_INPUTS,
    1,
    "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale",
    infer_roi_align,
    run_roi_align,
};
