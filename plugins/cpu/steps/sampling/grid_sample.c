/* GridSample, a span of points at a time. */
#include "kernels/sampling.h"
#include "steps/steps.h"

typedef struct grid_step {
    const qrt_operand *x, *y;
    slot_id image, grid;
    step_output output;
    grid_sampling method;
} grid_step;

static const char *read_method(const qrt_node *node, grid_sampling *g)
{
    static const char *const modes[] = {"linear", "nearest", "cubic"};
    static const char *const paddings[] = {"zeros", "border", "reflection"};
    g->mode = (grid_mode)text_choice(node, "mode", modes, GRID_MODES);
    g->padding = (grid_padding)text_choice(node, "padding_mode", paddings, GRID_PADDINGS);
    g->align_corners = qrt_node_int(node, "align_corners", 0) != 0;
    g->axes = node->inputs[0]->rank - 2;
    if (g->mode == GRID_MODES || g->padding == GRID_PADDINGS || g->axes > MOST_GRID_AXES)
        return "no kernel for this mode, or for more than three spatial axes";
    return claim_floats(node);
}

const char *claim_grid_sample(const qrt_node *node)
{
    return read_method(node, &(grid_sampling){0});
}

static void run_grid_sample(const step *s, worker *w)
{
    const grid_step *op = s->data;
    grid_sampling g = op->method;
    if (!extent(w, op->y->count))
        return;
    const size_t pixels = elements_in(w, op->x, 1, g.axes + 1),
                 area = elements_in(w, op->y, 1, g.axes + 1);
    for (size_t axis = 0; axis < g.axes; axis++) {
        const size_t size = extent(w, op->x->dims[g.axes - axis]);
        if (pixels > INT32_MAX || size > (size_t)FARTHEST_PIXEL) {
            w->problem = "the image is too large to sample";
            return;
        }
        g.extents[axis] = pixels ? (int32_t)size : 0;
    }
    sink to = open_output(w, &op->output);
    to.width = extent(w, op->x->dims[g.axes + 1]);
    const size_t points = extent(w, op->y->dims[0]) * area;
    const size_t point_bytes = 4 * (to.width + g.axes) * sizeof(float);
    const float *images = w->addresses[op->image], *grid = w->addresses[op->grid];
    for (size_t point, end; take_span(w, points, point_bytes, &point, &end);) {
        for (size_t count; point < end; point += count) {
            count = smaller(end - point, area - point % area);
            g.image = pixels ? images + point / area * pixels * to.width : NULL;
            w->kernels->sampling->sample_grid(&g, grid + point * g.axes, count, &to, point);
        }
    }
}

bool lower_grid_sample(lowering *l, const qrt_node *node)
{
    grid_step *op = lower_alloc(l, sizeof *op);
    if (!op)
        return false;
    read_method(node, &op->method);
    op->x = node->inputs[0];
    op->y = node->outputs[0];
    op->image = lower_values(l, op->x);
    op->grid = lower_values(l, node->inputs[1]);
    op->output = lower_output(l, op->y, fixed_width(op->y), false);
    lower_fp32_step(l, run_grid_sample, op, "grid sample");
    return true;
}
