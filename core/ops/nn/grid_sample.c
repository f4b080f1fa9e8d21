/* GridSample, channels-last, as plugin.h defines it. */
#include "core/ops/kernel.h"
#include "core/ops/rule.h"

#include <math.h>

enum { LINEAR, NEAREST, CUBIC };
enum { ZEROS, BORDER, REFLECTION };

typedef struct method {
    int mode, padding;
    bool align_corners;
} method;

static qrt_status read_method(const node *n, method *m, qrt_error *error)
{
    static const char *const modes[] = {"linear", "nearest", "cubic", NULL};
    static const char *const paddings[] = {"zeros", "border", "reflection", NULL};
    m->align_corners = node_int(n, "align_corners", 0) != 0;
    TRY(read_word(n, "mode", modes, &m->mode, error));
    return read_word(n, "padding_mode", paddings, &m->padding, error);
}

static qrt_status infer_grid_sample(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[0], *grid = n->inputs[1];
    method m;
    TRY(read_method(n, &m, error));
    TRY(require_type(x, FLOAT_TYPES, error));
    TRY(require_type(grid, FLOAT_TYPES, error));
    TRY(require_rank(x, 3, QRT_MAX_RANK, error));
    TRY(require_rank(grid, x->rank, x->rank, error));
    const int last = x->rank - 1;
    TRY(require_equal(n, x->shape[0], grid->shape[0], "the batch sizes", error));
    TRY(require_equal(n, grid->shape[last], dim_constant(g->dims, x->rank - 2),
                      "the counts of coordinates and of spatial axes", error));
    dim_shape shape = shape_of(grid);
    shape.dims[last] = x->shape[last];
    set_output(n, 0, x->type, &shape);
    return QRT_OK;
}

/* The pixels that one coordinate reads along its axis. A position of -1 reads zero. */
typedef struct taps {
    int count;
    int64_t positions[4];
    double weights[4];
} taps;

static int64_t padded_position(const method *m, int64_t at, int64_t extent)
{
    if (at >= 0 && at < extent)
        return at;
    if (m->padding == ZEROS || extent == 0)
        return -1;
    if (m->padding == BORDER || extent == 1)
        return at < 0 ? 0 : extent - 1;
    const int64_t period = 2 * (extent - m->align_corners), phase = (at % period + period) % period;
    return phase < extent ? phase : period - phase - !m->align_corners;
}

static double cubic_weight(double distance)
{
    const double a = -0.75, d = fabs(distance);
    return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : ((a * d - 5 * a) * d + 8 * a) * d - 4 * a;
}

/* The position is computed in the grid's precision, so that ties fall as in other runtimes. */
static double pixel_position(const method *m, const tensor *grid, int64_t index, int64_t extent)
{
    const double farthest = 1 << 21, given = real_at(grid, index);
    const float unit = (float)given + 1, size = (float)extent;
    double at = m->align_corners ? unit / 2 * (size - 1) : (unit * size - 1) / 2;
    if (grid->type == QRT_F64)
        at = m->align_corners ? (given + 1) / 2 * (size - 1) : ((given + 1) * size - 1) / 2;
    return fmin(fmax(at, -farthest), farthest + size); /* NaN counts as far below */
}

static taps taps_at(const method *m, double at, int64_t extent)
{
    static const int counts[] = {[LINEAR] = 2, [NEAREST] = 1, [CUBIC] = 4};
    taps t = {.count = counts[m->mode]};
    const double first = m->mode == NEAREST ? rint(at) : floor(at) - (m->mode == CUBIC);
    for (int i = 0; i < t.count; i++) {
        const double distance = first + i - at;
        t.positions[i] = padded_position(m, (int64_t)first + i, extent);
        t.weights[i] = m->mode == NEAREST  ? 1
                       : m->mode == LINEAR ? 1 - fabs(distance)
                                           : cubic_weight(distance);
    }
    return t;
}

/* Interpolates over the axes from `axis` on. `part` is the flat index over the earlier axes. */
static double interpolate(const tensor *x, const taps *by_axis, int axis, int64_t part,
                          int64_t channel)
{
    if (axis == x->rank - 1)
        return real_at(x, part * x->shape[axis] + channel);
    const taps *t = &by_axis[axis];
    double sum = 0;
    for (int i = 0; i < t->count; i++)
        if (t->positions[i] >= 0)
            sum += t->weights[i] * interpolate(x, by_axis, axis + 1,
                                               part * x->shape[axis] + t->positions[i], channel);
    return sum;
}

static qrt_status run_grid_sample(const kernel_call *call)
{
    const tensor *x = &call->inputs[0], *grid = &call->inputs[1], *y = call->outputs;
    method m;
    TRY(read_method(call->node, &m, call->error));
    const int last = x->rank - 1, axes = x->rank - 2;
    const int64_t channels = x->shape[last], area = extent_product(y, 1, last);
    for (int64_t pixel = 0; channels && pixel < y->shape[0] * area; pixel++) {
        taps by_axis[QRT_MAX_RANK] = {0};
        for (int axis = 1; axis < last; axis++) { /* the grid lists the last axis first */
            const double at = pixel_position(&m, grid, pixel * axes + axes - axis, x->shape[axis]);
            by_axis[axis] = taps_at(&m, at, x->shape[axis]);
        }
        for (int64_t c = 0; c < channels; c++)
            set_real(y, pixel * channels + c, interpolate(x, by_axis, 1, pixel / area, c));
    }
    return QRT_OK;
}

const op_row op_grid_sample = {
    "GridSample",      TRAIT_OWN,       2, 2, 1, "align_corners mode padding_mode",
    infer_grid_sample, run_grid_sample,
};
