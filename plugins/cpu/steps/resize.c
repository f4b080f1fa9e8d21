/* Resize of a channels-last image, nearest or bilinear, a pixel at a time. */
#include "steps/row_step.h"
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
    row_step rows;
    const qrt_operand *x, *y;
    slot_id input;
    bool linear;
    mapping mapping;
    rounding rounding;
    float scales[IMAGE_RANK]; /* zeros if the node gives sizes */
} resizing;

/* The first word is the default; `count` if it is none of them. */
static size_t word_among(const qrt_node *node, const char *name, const char *const *words,
                         size_t count)
{
    size_t index = 0;
    while (index < count && strcmp(words[index], qrt_node_text(node, name, words[0])) != 0)
        index++;
    return index;
}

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
    op->mapping = (mapping)word_among(node, "coordinate_transformation_mode", mappings, MAPPINGS);
    op->rounding = (rounding)word_among(node, "nearest_mode", roundings, ROUNDINGS);
    if ((!op->linear && strcmp(mode, "nearest") != 0) || op->mapping == MAPPINGS ||
        op->rounding == ROUNDINGS || qrt_node_int(node, "antialias", 0))
        return "no kernel for this way of resizing";
    if (scales && scales->constant && scales->rank == 1 && scales->shape[0] == IMAGE_RANK)
        memcpy(op->scales, scales->constant, sizeof op->scales);
    bool is_image = op->x->rank == IMAGE_RANK && fixed_width(op->y);
    for (size_t axis = 0; is_image && axis < IMAGE_RANK; axis += IMAGE_RANK - 1)
        is_image = op->x->dims[axis] == op->y->dims[axis] &&
                   (op->scales[axis] == 0 || op->scales[axis] == 1);
    return is_image ? NULL : "only the middle two of four axes are resized";
}

const char *claim_resize(const qrt_node *node)
{
    return read_resizing(node, &(resizing){0});
}

/* Where in the input an index of the result lies, with core's arithmetic to the last bit. */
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

/* Two neighbours along an axis, and the weight of the second. */
typedef struct neighbours {
    size_t first, second;
    float weight;
} neighbours;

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

static void resize_pixel(const row_step *s, worker *w, size_t pixel, float *y)
{
    const resizing *op = (const resizing *)s;
    const size_t channels = s->outlet.width;
    const size_t height = extent(w, op->x->dims[1]), width = extent(w, op->x->dims[2]);
    if (!height || !width) {
        w->problem = "cannot enlarge an empty tensor";
        return;
    }
    const size_t columns = extent(w, op->y->dims[2]), rows = extent(w, op->y->dims[1]);
    const neighbours down = neighbours_of(op, w, 1, pixel / columns % rows);
    const neighbours across = neighbours_of(op, w, 2, pixel % columns);
    const float *image =
        (const float *)w->addresses[op->input] + pixel / columns / rows * height * width * channels;
    const float *top = image + down.first * width * channels;
    const float *bottom = image + down.second * width * channels;
    const size_t left = across.first * channels, right = across.second * channels;
    if (down.weight == 0 && across.weight == 0) {
        memcpy(y, top + left, channels * sizeof *y);
        return;
    }
    for (size_t c = 0; c < channels; c++) {
        const float upper = top[left + c] * (1 - across.weight) + top[right + c] * across.weight;
        const float lower =
            bottom[left + c] * (1 - across.weight) + bottom[right + c] * across.weight;
        y[c] = upper * (1 - down.weight) + lower * down.weight;
    }
}

bool lower_resize(lowering *l, const qrt_node *node)
{
    resizing *op = lower_alloc(l, sizeof *op);
    if (!op)
        return false;
    read_resizing(node, op);
    op->rows.make_row = resize_pixel;
    op->input = lower_values(l, op->x);
    lower_row_step(l, &op->rows, op->y, fixed_width(op->y), "resize");
    return true;
}
