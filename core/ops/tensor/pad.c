/* Pad. The readers expand `axes`, so `pads` covers every axis. A negative pad crops. */
#include "core/ops/kernel.h"
#include "core/ops/rule.h"

typedef enum pad_mode { CONSTANT, EDGE, REFLECT, WRAP } pad_mode;
static const char *const pad_modes[] = {"constant", "edge", "reflect", "wrap", NULL};

static qrt_status infer_pad(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[PAD_X], *filling = node_input(n, PAD_FILLING);
    int mode;
    TRY(read_word(n, "mode", pad_modes, &mode, error));
    TRY(require_rank(x, 1, QRT_MAX_RANK, error));
    TRY(require_same_type(filling, x, error));
    if (filling && !dim_is(value_count(g, filling), 1))
        return FAIL(error, QRT_INVALID, "input \"%s\" is not a scalar", filling->name);
    const dim *amounts[2 * QRT_MAX_RANK];
    int count;
    TRY(read_dims(g, n->inputs[PAD_AMOUNTS], (int)COUNT_OF(amounts), amounts, &count, error));
    if (count != 2 * x->rank)
        return FAIL(error, QRT_INVALID, "has %d pads for an input of rank %d", count, x->rank);
    dim_shape shape = shape_of(x);
    for (int i = 0; i < x->rank; i++) {
        shape.dims[i] = dim_add(shape.dims[i], dim_add(amounts[i], amounts[x->rank + i]));
        TRY(require_at_least(n, shape.dims[i], 0, "a padded extent", error));
    }
    set_output(n, 0, x->type, &shape);
    return QRT_OK;
}

/* What is left of an axis after cropping, and where it starts in the input and in the result. */
typedef struct padded_axis {
    int64_t length, source, target;
} padded_axis;

/* Maps an output index to an input index, or to -1 where the constant value goes. */
static int64_t source_index(pad_mode mode, const padded_axis *axis, int64_t index)
{
    int64_t at = index - axis->target;
    if (at >= 0 && at < axis->length)
        return axis->source + at;
    if (mode == CONSTANT || axis->length <= 0)
        return -1;
    if (mode == EDGE)
        return axis->source + (at < 0 ? 0 : axis->length - 1);
    int64_t period = mode == WRAP ? axis->length : greatest_int(2 * axis->length - 2, 1);
    at = (at % period + period) % period;
    return axis->source + (at < axis->length ? at : period - at);
}

/* The offset of the input row behind an output row, or -1 if the output row is all padding. */
static int64_t source_row(const kernel_call *call, pad_mode mode, const padded_axis *axes,
                          int64_t row)
{
    const tensor *x = call->inputs, *y = call->outputs;
    int64_t start = 0;
    for (int i = x->rank - 2; i >= 0; row /= y->shape[i--]) {
        int64_t index = source_index(mode, &axes[i], row % y->shape[i]);
        if (index < 0)
            return -1;
        start += index * axis_stride(x, i);
    }
    return start;
}

static qrt_status run_pad(const kernel_call *call)
{
    const tensor *x = call->inputs, *amounts = &call->inputs[PAD_AMOUNTS], *y = call->outputs;
    const tensor zero = {.type = x->type, .data = &(uint64_t){0}};
    const tensor *filling = optional_input(call, PAD_FILLING);
    padded_axis axes[QRT_MAX_RANK] = {0};
    for (int i = 0; i < x->rank; i++) {
        int64_t before = integer_at(amounts, i), after = integer_at(amounts, x->rank + i);
        if (least_int(before, after) < -MAX_ELEMENTS || greatest_int(before, after) > MAX_ELEMENTS)
            return FAIL(call->error, QRT_INVALID, "the pads of axis %d are too large", i);
        axes[i] = (padded_axis){x->shape[i] + least_int(before, 0) + least_int(after, 0),
                                greatest_int(-before, 0), greatest_int(before, 0)};
    }
    int mode;
    TRY(read_word(call->node, "mode", pad_modes, &mode, call->error));
    const padded_axis *last = &axes[x->rank - 1];
    lines rows = lines_along(y, y->rank - 1);
    for (int64_t row = 0; row < rows.count; row++) {
        int64_t start = source_row(call, mode, axes, row);
        for (int64_t i = 0, count; i < rows.length; i += count) {
            int64_t index = start < 0 ? -1 : source_index(mode, last, i);
            count = index >= 0 && i == last->target ? least_int(last->length, rows.length - i) : 1;
            if (index < 0)
                copy_elements(y, row * rows.length + i, filling ? filling : &zero, 0, 1);
            else
                copy_elements(y, row * rows.length + i, x, start + index, count);
        }
    }
    return QRT_OK;
}

const op_row op_pad = {"Pad", 0, 2, PAD_INPUTS, 1, "mode", infer_pad, run_pad};
