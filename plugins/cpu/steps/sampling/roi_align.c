/* RoiAlign, a box at a time. A bin's samples form a lattice, so their weights are summed for each
 * row and each column of pixels, and no pixel is read twice for one bin. */
#include "kernels/sampling.h"
#include "steps/steps.h"

#include <math.h>

enum input { X, BOXES, IMAGES };
enum axis { ROWS = 1, COLUMNS, CHANNELS };

typedef struct roi_step {
    const qrt_operand *x, *y, *indices;
    slot_id image, boxes, images;
    step_output output;
    float scale;
    bool half_pixel;
    size_t ratio; /* samples along each axis of a bin; 0 for one in each pixel */
} roi_step;

const char *claim_roi_align(const qrt_node *node)
{
    return strcmp(qrt_node_text(node, "mode", "avg"), "avg") == 0 ? NULL
                                                                  : "no kernel for the mode max";
}

/* Scratch memory for lists of taps, filled from the front. */
typedef struct tap_room {
    int32_t *offsets;
    float *weights;
} tap_room;

/* A bin has no more samples than this within an axis of `size`, since a large box's are at least
 * half a pixel apart. */
static size_t most_samples(const roi_step *op, size_t size)
{
    enum { MARGIN = 4 };
    return op->ratio ? op->ratio : 2 * (size + MARGIN);
}

/* Samples come in order, so only the last two taps can be the same pixel. */
static void add_tap(tap_room room, size_t *count, size_t offset, float weight)
{
    size_t at = *count > 2 ? *count - 2 : 0;
    while (at < *count && room.offsets[at] != (int32_t)offset)
        at++;
    if (at < *count) {
        room.weights[at] += weight;
    } else if (weight != 0) {
        room.offsets[at] = (int32_t)offset;
        room.weights[(*count)++] = weight;
    }
}

/* The taps of one bin of `box` along `axis`. Positions are computed as in the reference kernel. */
static axis_taps find_taps(const roi_step *op, const worker *w, const float *box, enum axis axis,
                           size_t bin, tap_room room)
{
    const float most_counted = 0x1p24F, shift = op->half_pixel ? 0.5F : 0;
    const size_t size = extent(w, op->x->dims[axis]),
                 pitch = elements_in(w, op->x, axis + 1, CHANNELS);
    const float low = box[COLUMNS - axis] * op->scale - shift;
    const float span = box[2 + COLUMNS - axis] * op->scale - shift - low;
    const float width = (op->half_pixel || span > 1 ? span : 1) / (float)op->y->shape[axis];
    const float start = low + (float)bin * width;
    const float samples =
        op->ratio ? (float)op->ratio : fminf(fmaxf(ceilf(width), 0), most_counted);
    size_t first = 0, count = 0;
    if (!op->ratio && samples > 1 && start < 0)
        first = (size_t)fmin(fmax((-2.0 - start) * samples / width - 1, 0), samples);
    for (size_t i = first; i < smaller((size_t)samples, first + most_samples(op, size)); i++) {
        const float at = start + ((float)i + 0.5F) * width / samples;
        if (!(at >= -1 && at <= (float)size))
            continue;
        const size_t below = at > 0 ? smaller((size_t)at, size - 1) : 0;
        const float part = at > 0 && below < size - 1 ? at - (float)below : 0;
        add_tap(room, &count, below * pitch, (1 - part) / samples);
        add_tap(room, &count, smaller(below + 1, size - 1) * pitch, part / samples);
    }
    return (axis_taps){room.offsets, room.weights, count};
}

/* Room for the taps of every column of bins, and of one row. */
static size_t most_taps(const roi_step *op, const int64_t *extents)
{
    return 2 * (most_samples(op, (size_t)extents[op->x->dims[COLUMNS]]) *
                    (size_t)op->y->shape[COLUMNS] +
                most_samples(op, (size_t)extents[op->x->dims[ROWS]]));
}

static void pool_box(const roi_step *op, const worker *w, size_t index, const float *image)
{
    const size_t rows = (size_t)op->y->shape[ROWS], columns = (size_t)op->y->shape[COLUMNS];
    const float *box = (const float *)w->addresses[op->boxes] + 4 * index;
    axis_taps *across = w->scratch;
    int32_t *offsets = (int32_t *)(across + columns);
    tap_room room = {offsets, (float *)(offsets + most_taps(op, w->extents))};
    for (size_t j = 0; j < columns; j++) {
        across[j] = find_taps(op, w, box, COLUMNS, j, room);
        room = (tap_room){room.offsets + across[j].count, room.weights + across[j].count};
    }
    sink to = open_output(w, &op->output);
    to.width = extent(w, op->x->dims[CHANNELS]);
    for (size_t i = 0; i < rows; i++) {
        const axis_taps down = find_taps(op, w, box, ROWS, i, room);
        for (size_t j = 0; j < columns; j++)
            w->kernels->sampling->mix_pixels(image, down, across[j], &to,
                                             (index * rows + i) * columns + j);
    }
}

static void run_roi_align(const step *s, worker *w)
{
    const roi_step *op = s->data;
    if (!extent(w, op->y->count))
        return;
    if (!extent(w, op->x->count) || elements_in(w, op->x, ROWS, CHANNELS) > INT32_MAX) {
        w->problem = "cannot take a box from an empty image, or from one of over 2^31 pixels";
        return;
    }
    const size_t boxes = extent(w, op->y->dims[0]),
                 pitch = elements_in(w, op->x, ROWS, CHANNELS + 1);
    const size_t box_bytes = 4 * elements_in(w, op->y, ROWS, CHANNELS + 1) * sizeof(float);
    for (size_t box, end; take_span(w, boxes, box_bytes, &box, &end);) {
        for (; box < end; box++) {
            const size_t image = (size_t)index_at(w->addresses[op->images], op->indices->type, box);
            if (image < extent(w, op->x->dims[0]))
                pool_box(op, w, box, (const float *)w->addresses[op->image] + image * pitch);
            else
                w->problem = "a batch index is outside the batch";
        }
    }
}

static size_t roi_scratch(const step *s, const kernel_set *kernels, const int64_t *capacity)
{
    (void)kernels;
    const roi_step *op = s->data;
    if (!capacity[op->x->count] || !capacity[op->y->count])
        return 0;
    return (size_t)op->y->shape[COLUMNS] * sizeof(axis_taps) +
           most_taps(op, capacity) * (sizeof(int32_t) + sizeof(float));
}

bool lower_roi_align(lowering *l, const qrt_node *node)
{
    roi_step *op = lower_alloc(l, sizeof *op);
    if (!op)
        return false;
    const char *mapping = qrt_node_text(node, "coordinate_transformation_mode", "half_pixel");
    *op = (roi_step){node->inputs[X],
                     node->outputs[0],
                     node->inputs[IMAGES],
                     .scale = qrt_node_float(node, "spatial_scale", 1),
                     .half_pixel = strcmp(mapping, "half_pixel") == 0,
                     .ratio = (size_t)qrt_node_int(node, "sampling_ratio", 0)};
    op->image = lower_values(l, op->x);
    op->boxes = lower_values(l, node->inputs[BOXES]);
    op->images = lower_values(l, op->indices);
    op->output = lower_output(l, op->y, fixed_width(op->y), false);
    lower_step(l, (step){.run = run_roi_align,
                         .scratch_bytes = roi_scratch,
                         .data = op,
                         .node_count = 1,
                         .kernel = "roi align",
                         .precision = "fp32"});
    return true;
}
