/* Pad by constant amounts, a row at a time, so that it can also quantize for a Conv. */
#include "steps/row_step.h"
#include "steps/steps.h"

enum input { X, AMOUNTS, FILL_VALUE };
typedef enum pad_mode { CONSTANT, EDGE, REFLECT, PAD_MODES } pad_mode;

typedef struct padding {
    row_step rows;
    const qrt_operand *x, *y;
    slot_id input;
    pad_mode mode;
    float fill_value;
    size_t before[QRT_MAX_RANK];
} padding;

static const char *read_padding(const qrt_node *node, padding *op)
{
    static const char *const modes[] = {"constant", "edge", "reflect"};
    const qrt_operand *amounts = node->inputs[AMOUNTS];
    op->x = node->inputs[X];
    op->y = node->outputs[0];
    op->mode = (pad_mode)text_choice(node, "mode", modes, PAD_MODES);
    if (op->mode == PAD_MODES || qrt_node_input(node, FILL_VALUE + 1))
        return "no kernel for this Pad mode, or for an axes input";
    if (!is_integer_list(amounts) || !read_scalar(node, FILL_VALUE, &op->fill_value) ||
        !fixed_width(op->x) || !fixed_width(op->y))
        return "the pads, the fill value and the last axis's extent must be constants";
    for (size_t i = 0; i < 2 * op->x->rank; i++)
        if (integer_at(amounts, i, 0) < 0)
            return "no kernel for negative pads";
    for (size_t axis = 0; axis < op->x->rank; axis++)
        op->before[axis] = (size_t)integer_at(amounts, axis, 0);
    return NULL;
}

const char *claim_pad(const qrt_node *node)
{
    return read_padding(node, &(padding){0});
}

/* Maps an output index to an input index, or to `length` where the fill value goes. */
static size_t source_index(const padding *op, size_t axis, size_t index, size_t length)
{
    const size_t before = op->before[axis];
    const size_t distance = index < before ? before - index : index - before;
    if (index >= before && distance < length)
        return distance;
    if (op->mode == CONSTANT || !length)
        return length;
    if (op->mode == EDGE)
        return index < before ? 0 : length - 1;
    const size_t period = larger(2 * length - 2, 1), at = distance % period;
    return at < length ? at : period - at;
}

static void pad_row(const row_step *s, worker *w, size_t row, float *y)
{
    const padding *op = (const padding *)s;
    const size_t last = op->x->rank - 1, width = fixed_width(op->x);
    size_t start = 0;
    bool inside = true;
    for (size_t axis = last, inner = width; axis--; row /= extent(w, op->y->dims[axis])) {
        const size_t length = extent(w, op->x->dims[axis]);
        const size_t index = source_index(op, axis, row % extent(w, op->y->dims[axis]), length);
        inside = inside && index < length;
        start += index * inner;
        inner *= length;
    }
    const float *x = inside ? (const float *)w->addresses[op->input] + start : NULL;
    for (size_t i = 0; i < s->output.width; i++) {
        if (x && i == op->before[last]) {
            memcpy(y + i, x, width * sizeof *y);
            i += width - 1;
        } else {
            y[i] = x && op->mode != CONSTANT ? x[source_index(op, last, i, width)] : op->fill_value;
        }
    }
}

bool lower_pad(lowering *l, const qrt_node *node)
{
    padding *op = lower_alloc(l, sizeof *op);
    if (!op)
        return false;
    read_padding(node, op);
    op->rows.make_row = pad_row;
    op->input = lower_values(l, op->x);
    lower_row_step(l, &op->rows, op->y, fixed_width(op->y), "pad");
    return true;
}
