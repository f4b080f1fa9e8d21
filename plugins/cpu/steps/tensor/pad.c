/* Pad in every mode, for any type. A negative pad crops. */
#include "steps/pixels/pixel_map.h"
#include "steps/steps.h"
#include "steps/tensor/range_step.h"
#include "steps/tensor/walk.h"

enum input { X, AMOUNTS, FILL_VALUE };
typedef enum pad_mode { CONSTANT, EDGE, REFLECT, WRAP, PAD_MODES } pad_mode;

enum { BLOCK_ELEMENTS = 4096 }; /* short rows are padded together, up to this size */

#define OUTSIDE SIZE_MAX
#define GREATEST_PAD (INT64_C(1) << 40)

/* What is left of an axis after cropping, and where it starts in the input and in the result. */
typedef struct padded_axis {
    int64_t length, source, target;
} padded_axis;

/* A row spans the last axis that is padded. The `inner` elements after that axis move together. */
typedef struct padding {
    pad_mode mode;
    padded_axis axes[QRT_MAX_RANK];
    size_t last, inner, bytes;
    const void *filling;
} padding;

static pad_mode mode_of(const qrt_node *node)
{
    static const char *const modes[] = {"constant", "edge", "reflect", "wrap"};
    return (pad_mode)text_choice(node, "mode", modes, PAD_MODES);
}

const char *claim_pad(const qrt_node *node)
{
    if (mode_of(node) == PAD_MODES || qrt_node_input(node, FILL_VALUE + 1))
        return "no kernel for this Pad mode, or for an axes input";
    return is_index_type(node->inputs[AMOUNTS]) ? NULL : "the pads must be int32 or int64";
}

static bool read_padding(const range_step *s, const worker *w, padding *p)
{
    static const uint64_t zero = 0;
    const qrt_operand *x = s->node->inputs[X];
    *p = (padding){mode_of(s->node), .bytes = s->bytes,
                   .filling =
                       qrt_node_input(s->node, FILL_VALUE) ? input_data(s, w, FILL_VALUE) : &zero};
    for (size_t axis = 0; axis < x->rank; axis++) {
        const int64_t before = input_integer(s, w, AMOUNTS, axis, 0);
        const int64_t after = input_integer(s, w, AMOUNTS, x->rank + axis, 0);
        const int64_t whole = w->extents[x->dims[axis]];
        if (before < -GREATEST_PAD || before > GREATEST_PAD ||
            after != w->extents[s->y->dims[axis]] - whole - before)
            return false;
        const int64_t source = before < 0 ? -before : 0;
        p->axes[axis] =
            (padded_axis){whole - source + (after < 0 ? after : 0), source, before + source};
        p->last = before || after ? axis : p->last;
    }
    p->inner = elements_in(w, x, p->last + 1, x->rank);
    return true;
}

/* Maps an output index to an input index, or to OUTSIDE where the fill value goes. */
static size_t source_index(pad_mode mode, const padded_axis *axis, size_t index)
{
    int64_t at = (int64_t)index - axis->target;
    if (at >= 0 && at < axis->length)
        return (size_t)(axis->source + at);
    if (mode == CONSTANT || axis->length <= 0)
        return OUTSIDE;
    if (mode == EDGE || axis->length == 1)
        return (size_t)(axis->source + (at < 0 ? 0 : axis->length - 1));
    const int64_t period = mode == WRAP ? axis->length : 2 * axis->length - 2;
    at = (at % period + period) % period;
    return (size_t)(axis->source + (at < axis->length ? at : period - at));
}

/* The input's row behind a row of the result, or NULL if that is all padding. */
static const char *source_row(const range_step *s, const worker *w, const padding *p, size_t row)
{
    const qrt_operand *x = s->node->inputs[X];
    size_t start = 0;
    for (size_t axis = p->last, stride = p->inner; axis--;) {
        const size_t length = extent(w, s->y->dims[axis]);
        const size_t index = source_index(p->mode, &p->axes[axis], row % length);
        if (index == OUTSIDE)
            return NULL;
        stride *= extent(w, x->dims[axis + 1]);
        start += index * stride;
        row /= length;
    }
    return (const char *)input_data(s, w, X) + start * p->bytes;
}

/* How many rows from `row` on come from consecutive rows of the input, as far as is quickly seen.
 */
static size_t consecutive_rows(const range_step *s, const worker *w, const padding *p, size_t row)
{
    if (!p->last)
        return 1;
    const padded_axis *axis = &p->axes[p->last - 1];
    const int64_t at = (int64_t)(row % extent(w, s->y->dims[p->last - 1])) - axis->target;
    return at >= 0 && at < axis->length ? (size_t)(axis->length - at) : 1;
}

/* Writes columns [column, end) of the block's rows, one run of columns at a time. */
static void pad_rows(const padding *p, block_copy rows, const char *x, size_t column, size_t end,
                     char *y)
{
    const padded_axis *axis = &p->axes[p->last];
    for (; column < end; column += rows.width, y += rows.width * p->bytes) {
        const size_t at = column / p->inner, index = x ? source_index(p->mode, axis, at) : OUTSIDE;
        const bool before = (int64_t)at < axis->target;
        const bool inside = !before && (int64_t)at < axis->target + axis->length;
        if (index == OUTSIDE) {
            rows.width = (before ? smaller((size_t)axis->target * p->inner, end) : end) - column;
            copy_block(&(block_copy){rows.rows, rows.width, .y_pitch = rows.y_pitch}, p->bytes,
                       p->filling, y);
        } else {
            const size_t stop = inside ? (size_t)(axis->target + axis->length) : at + 1;
            rows.width = smaller(stop * p->inner, end) - column;
            copy_block(&rows, p->bytes, x + (index * p->inner + column % p->inner) * p->bytes, y);
        }
    }
}

static void make_padded(const range_step *s, worker *w, size_t first, size_t end, char *y)
{
    padding p;
    if (!read_padding(s, w, &p)) {
        w->problem = "the pads are too large, or do not fit the result's shape";
        return;
    }
    const size_t width = extent(w, s->y->dims[p.last]) * p.inner;
    block_copy b = {.stride = 1,
                    .x_pitch = w->extents[s->node->inputs[X]->dims[p.last]] * (int64_t)p.inner,
                    .y_pitch = width};
    for (size_t row = first / width; first < end; row += b.rows) {
        const size_t column = first - row * width, count = smaller(width - column, end - first);
        const size_t room = column ? 0 : smaller(end - first, BLOCK_ELEMENTS) / width;
        b.rows = room > 1 ? smaller(room, consecutive_rows(s, w, &p, row)) : 1;
        pad_rows(&p, b, source_row(s, w, &p, row), column, column + count, y);
        first += b.rows * count;
        y += b.rows * count * p.bytes;
    }
}

bool pads_pixels(const qrt_node *node)
{
    float filling = 0;
    if (!is_op(node, "Pad") || !is_integer_list(node->inputs[AMOUNTS]) ||
        !read_scalar(node, FILL_VALUE, &filling) || filling != 0)
        return false;
    const size_t rank = node->inputs[X]->rank;
    for (size_t axis = 0; axis < rank; axis++) {
        const int64_t before = integer_at(node->inputs[AMOUNTS], axis, 0);
        const int64_t after = integer_at(node->inputs[AMOUNTS], rank + axis, 0);
        const int64_t most = axis + 1 < rank ? GREATEST_PAD : 0;
        if (before < 0 || after < 0 || before > most || after > most)
            return false;
    }
    return true;
}

static size_t source_pixel(const void *data, const worker *w, size_t axis, size_t index)
{
    const qrt_node *node = *(const qrt_node *const *)data;
    const padded_axis along = {w->extents[node->inputs[X]->dims[axis]], 0,
                               integer_at(node->inputs[AMOUNTS], axis, 0)};
    return source_index(mode_of(node), &along, index);
}

bool lower_pad(lowering *l, const qrt_node *node)
{
    if (prefers_pixel_map(l, node))
        return lower_pixel_map(l, node, source_pixel, &node, sizeof node);
    return lower_range_step(l, node, 0, make_padded, "pad");
}
