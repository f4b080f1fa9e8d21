/* Resize of a channels-last image, nearest or bilinear, a line at a time. */
#include "kernels/windows.h"
#include "steps/steps.h"

enum input { X, ROI, SCALES };
enum { IMAGE_RANK = 4 };

typedef enum mapping {
    HALF_PIXEL,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    MAPPINGS
} mapping;
typedef enum rounding { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL, ROUNDINGS } rounding;

typedef struct resizing {
    const qrt_operand *x, *y;
    slot_id input;
    step_output output;
    bool linear;
    mapping mapping;
    rounding rounding;
    float scales[IMAGE_RANK]; /* zeros if the node gives sizes */
} resizing;

static const char *read_resizing(const qrt_node *node, resizing *op)
{
    static const char *const mappings[] = {"half_pixel", "pytorch_half_pixel", "align_corners",
                                           "asymmetric"};
    static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor",
                                            "ceil"};
    const qrt_operand *scales = qrt_node_input(node, SCALES);
    const char *mode = qrt_node_text(node, "mode", "nearest");
    op->x = node->inputs[X];
    op->y = node->outputs[0];
    op->linear = strcmp(mode, "linear") == 0;
    op->mapping = (mapping)text_choice(node, "coordinate_transformation_mode", mappings, MAPPINGS);
    op->rounding = (rounding)text_choice(node, "nearest_mode", roundings, ROUNDINGS);
    if ((!op->linear && strcmp(mode, "nearest") != 0) || op->mapping == MAPPINGS ||
        op->rounding == ROUNDINGS || qrt_node_int(node, "antialias", 0))
        return "no kernel for this Resize mode, coordinate transformation or antialiasing";
    if (scales && scales->constant && scales->rank == 1 && scales->shape[0] == IMAGE_RANK)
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

/* Maps an output index to an input coordinate, bit for bit as the reference kernel does. */
static float source_of(const resizing *op, const worker *w, size_t axis, size_t index)
{
    const float from = (float)extent(w, op->x->dims[axis]),
                to = (float)extent(w, op->y->dims[axis]);
    const float at = (float)index, given = op->scales[axis], scale = given ? given : to / from;
    if (scale == 1 || op->mapping == ASYMMETRIC)
        return at / scale;
    if (to <= 1 && op->mapping != HALF_PIXEL)
        return 0;
    if (op->mapping == ALIGN_CORNERS)
        return at * (from - 1) / ((given && given < 1 ? from * given : to) - 1);
    return (at + 0.5F) / scale - 0.5F;
}

static neighbours neighbours_of(const resizing *op, const worker *w, size_t axis, size_t index)
{
    const size_t last = extent(w, op->x->dims[axis]) - 1;
    const float source = source_of(op, w, axis, index);
    const float at = source < 0 ? 0 : source > (float)last ? (float)last : source;
    const size_t below = smaller((size_t)at, last), above = smaller(below + 1, last);
    const float fraction = at - (float)below;
    if (op->linear)
        return (neighbours){below, above, fraction};
    const bool up[] = {[PREFER_FLOOR] = fraction > 0.5F,
                       [PREFER_CEIL] = fraction >= 0.5F,
                       [FLOOR] = false,
                       [CEIL] = fraction > 0};
    return (neighbours){.first = up[op->rounding] ? above : below};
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

bool lower_resize(lowering *l, const qrt_node *node)
{
    resizing *op = lower_alloc(l, sizeof *op);
    if (!op)
        return false;
    read_resizing(node, op);
    op->input = lower_values(l, op->x);
    op->output = lower_output(l, op->y, fixed_width(op->y), false);
    lower_step(l, (step){.run = run_resize,
                         .scratch_bytes = resize_scratch,
                         .data = op,
                         .node_count = 1,
                         .kernel = "resize",
                         .precision = "fp32"});
    return true;
}
