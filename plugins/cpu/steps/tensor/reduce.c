/* ReduceMax, ReduceMean and ReduceSum over adjacent axes. */
#include "kernels/windows.h"
#include "steps/steps.h"

typedef struct reduction {
    const qrt_operand *x;
    slot_id input, output;
    size_t first, end; /* the reduced axes are [first, end) */
    bool sums, averages;
} reduction;

static const char *read_reduction(const qrt_node *node, reduction *op)
{
    const qrt_operand *axes = qrt_node_input(node, 1);
    if (!axes || !is_integer_list(axes) || !fixed_width(axes))
        return "the axes must be a constant list";
    *op =
        (reduction){node->inputs[0], .first = SIZE_MAX, .sums = strcmp(node->op, "ReduceMax") != 0,
                    .averages = strcmp(node->op, "ReduceMean") == 0};
    for (size_t i = 0; i < fixed_width(axes); i++) {
        const size_t axis = axis_of(op->x, integer_at(axes, i, 0));
        op->first = smaller(op->first, axis);
        op->end = larger(op->end, axis + 1);
    }
    if (!op->sums && op->end == op->x->rank)
        return "no kernel for the maximum along the last axis";
    return op->end - op->first == fixed_width(axes) ? NULL : "the reduced axes must be adjacent";
}

const char *claim_reduce(const qrt_node *node)
{
    return read_reduction(node, &(reduction){0});
}

static void reduce_rows(const reduction *op, worker *w, size_t length, float divisor)
{
    const float *x = w->addresses[op->input];
    float *y = w->addresses[op->output];
    const size_t rows = elements_in(w, op->x, 0, op->first);
    for (size_t row, end; take_span(w, rows, larger(length, 1) * sizeof *x, &row, &end);)
        for (; row < end; row++)
            y[row] = (length ? w->kernels->sum(x + row * length, length) : 0) / divisor;
}

/* Reduces as a pool whose window is the reduced axes and whose channels are the axes after them. */
static void reduce_columns(const reduction *op, worker *w, size_t length, float divisor)
{
    const size_t width = elements_in(w, op->x, op->end, op->x->rank);
    const size_t strips = divide_up(width, STRIP_COLUMNS);
    const size_t items = elements_in(w, op->x, 0, op->first) * strips;
    const size_t columns = elements_in(w, op->x, op->first + 1, op->end);
    const sink to = {width, .values = w->addresses[op->output]};
    const char *x = w->addresses[op->input];
    pool_window all = {.rows = length ? length / columns : 0,
                       .columns = columns,
                       .row_stride = columns * width * sizeof(float),
                       .column_stride = width * sizeof(float),
                       .sums = op->sums,
                       .shift = -0.0F, /* adding -0, unlike 0, keeps the sign of a zero */
                       .scale = 1 / divisor};
    const size_t item_bytes = larger(length, 1) * STRIP_COLUMNS * sizeof(float);
    for (size_t item, end; take_span(w, items, item_bytes, &item, &end);) {
        for (; item < end; item++) {
            const size_t row = item / strips, column = item % strips * STRIP_COLUMNS;
            all.first = length ? x + row * length * all.column_stride : NULL;
            w->kernels->windows->pool(&all, column, smaller(width - column, STRIP_COLUMNS), &to,
                                      row);
        }
    }
}

static void run_reduce(const step *s, worker *w)
{
    const reduction *op = s->data;
    const size_t length = elements_in(w, op->x, op->first, op->end);
    (op->end == op->x->rank ? reduce_rows : reduce_columns)(op, w, length,
                                                            op->averages ? (float)length : 1);
}

bool lower_reduce(lowering *l, const qrt_node *node)
{
    reduction *op = lower_alloc(l, sizeof *op);
    if (!op)
        return false;
    read_reduction(node, op);
    op->input = lower_values(l, op->x);
    op->output = lower_values(l, node->outputs[0]);
    lower_fp32_step(l, run_reduce, op, "reduce");
    return true;
}
