/* Resize of a channels-last image, nearest or bilinear, a line at a time. */
#include "kernels/windows.h"
#include "steps/axis/coordinates.h"
#include "steps/pixels/pixel_map.h"
#include "steps/pixels/tail.h"
#include "steps/steps.h"

enum { IMAGE_RANK = 4, FEW_CHANNELS = 32 };

typedef struct resizing {
    const qrt_operand *x, *y;
    slot_id input;
    step_output output;
    const tail *tail; /* or NULL */
    resize_method method;
    float scales[IMAGE_RANK]; /* zeros if the node gives sizes */
} resizing;

static const char *read_resizing(const qrt_node *node, resizing *op)
{
    const qrt_operand *scales = resize_scales(node);
    op->x = node->inputs[0];
    op->y = node->outputs[0];
    if (read_resize_method(node, &op->method) || op->method.mode == CUBIC || op->method.antialias ||
        (scales && !scales->constant))
        return "no kernel for this Resize mode, or for scales that are not constants";
    if (scales && scales->shape[0] == IMAGE_RANK)
        memcpy(op->scales, scales->constant, sizeof op->scales);
    bool is_image = op->x->rank == IMAGE_RANK && fixed_width(op->y);
    for (size_t axis = 0; is_image && axis < IMAGE_RANK; axis += IMAGE_RANK - 1)
        is_image = op->x->dims[axis] == op->y->dims[axis] &&
                   (op->scales[axis] == 0 || op->scales[axis] == 1);
    return is_image ? NULL : "only the height and width of a channels-last image can be resized";
}

const char *claim_resize(const qrt_node *node)
{
    return read_resizing(node, &(resizing){0});
}

static neighbours neighbours_of(const resizing *op, const worker *w, size_t axis, size_t index)
{
    const resized_axis along = resized_axis_of(extent(w, op->x->dims[axis]),
                                               extent(w, op->y->dims[axis]), op->scales[axis]);
    size_t first;
    float weights[2] = {0};
    const size_t count = weigh_sources(&op->method, along, index, &first, weights);
    return (neighbours){first, first + count - 1, weights[1]};
}

static void resample_into_tail(const tail *t, const worker *w, resampling line, const sink *whole,
                               size_t row)
{
    block_memory unstored;
    for (const size_t end = row + line.pixels; row < end; row += line.pixels) {
        line.pixels = smaller(end - row, TAIL_BLOCK / whole->width);
        sink to = *whole;
        move_sink(&to, row, 0, w->kernels->tiles->quantized_bytes);
        to.values = to.values ? to.values : unstored;
        w->kernels->windows->resample(&line, &to, 0);
        run_tail(t, w, (float_rows){to.values, to.width},
                 &(tail_block){row, line.pixels, 0, to.width});
        line.across += line.pixels;
    }
}

static void resize_line(const resizing *op, const worker *w, size_t index)
{
    const size_t rows = extent(w, op->y->dims[1]), pixels = extent(w, op->y->dims[2]);
    const size_t pitch = elements_in(w, op->x, 2, IMAGE_RANK);
    const neighbours down = neighbours_of(op, w, 1, index % rows);
    const float *image =
        (const float *)w->addresses[op->input] + index / rows * extent(w, op->x->dims[1]) * pitch;
    const resampling line = {image + down.first * pitch, image + down.second * pitch, down.weight,
                             w->scratch, pixels};
    const sink to = open_output(w, &op->output);
    if (op->tail)
        resample_into_tail(op->tail, w, line, &to, index * pixels);
    else
        w->kernels->windows->resample(&line, &to, index * pixels);
}

static void run_resize(const step *s, worker *w)
{
    const resizing *op = s->data;
    const size_t pixels = extent(w, op->y->dims[2]);
    const size_t lines = pixels ? elements_in(w, op->y, 0, 2) : 0;
    if (lines && !extent(w, op->x->count)) {
        w->problem = "cannot enlarge an empty tensor";
        return;
    }
    neighbours *across = w->scratch;
    for (size_t x = 0; lines && x < pixels; x++)
        across[x] = neighbours_of(op, w, 2, x);
    const size_t line_bytes = pixels * op->output.width * sizeof(float);
    for (size_t line, end; take_span(w, lines, line_bytes, &line, &end);)
        for (; line < end; line++)
            resize_line(op, w, line);
}

static size_t resize_scratch(const step *s, const kernel_set *kernels, const int64_t *capacity)
{
    (void)kernels;
    const resizing *op = s->data;
    /* An empty result may have any number of pixels in a line. */
    return capacity[op->y->count] ? (size_t)capacity[op->y->dims[2]] * sizeof(neighbours) : 0;
}

static size_t source_pixel(const void *op, const worker *w, size_t axis, size_t index)
{
    return neighbours_of(op, w, axis, index).first;
}

slot_id lower_resized_pixels(lowering *l, const qrt_node *node)
{
    resizing op = {0};
    read_resizing(node, &op);
    return lower_pixel_list(l, node, source_pixel, &op, sizeof op);
}

bool lower_resize(lowering *l, const qrt_node *node)
{
    resizing *op = lower_alloc(l, sizeof *op);
    if (!op)
        return false;
    read_resizing(node, op);
    if (prefers_pixel_map(l, node))
        return lower_pixel_map(l, node, source_pixel, op, sizeof *op);
    /* With few channels, resampling one axis at a time is faster, but it cannot quantize. */
    if (fixed_width(op->y) < FEW_CHANNELS && !l->demands[op->y->buffer].first.quant)
        return lower_any_resize(l, node);
    op->input = lower_values(l, op->x);
    op->output = fixed_width(op->y) <= TAIL_BLOCK
                     ? lower_output_and_tail(l, op->y, &op->tail)
                     : lower_output(l, op->y, fixed_width(op->y), false);
    lower_step(l, (step){.run = run_resize,
                         .scratch_bytes = resize_scratch,
                         .data = op,
                         .node_count = 1 + tail_nodes(op->tail),
                         .kernel = "resize",
                         .precision = "fp32"});
    return true;
}
