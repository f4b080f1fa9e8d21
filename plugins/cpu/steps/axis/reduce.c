/* Reductions over any set of axes.
 *
 * The axes fall into groups that are in turn reduced and kept. The innermost two groups make a
 * matrix, whose rows or columns a kernel folds. The outer groups say which matrices there are, and
 * which of them add to the same results. */
#include "steps/axis/lines.h"
#include "steps/steps.h"
#include "steps/tensor/walk.h"

#include <math.h>

typedef struct reduction {
    const qrt_operand *x, *y;
    slot_id input, output;
    fold_op fold;
    bool averages;
    bool reduced[QRT_MAX_RANK];
    size_t row_axis, column_axis; /* where the two innermost groups start */
    bool in_rows, short_rows;     /* whether the innermost group is reduced */
} reduction;

/* The extents of one run. */
typedef struct layout {
    walk kept, folded; /* over the outer groups */
    size_t matrices;   /* that add to each result */
    size_t rows, columns;
} layout;

const char *claim_reduce(const qrt_node *node)
{
    const qrt_operand *x = node->inputs[0], *axes = qrt_node_input(node, 1);
    if (axes && !is_integer_list(axes))
        return "the axes must be a constant list";
    const bool integers = is_index_type(x) || x->type == QRT_BOOL;
    return x->type == QRT_F32 || (integers && !is_op(node, "ReduceL2")) ? NULL
                                                                        : "no kernel for this type";
}

static void reduce_floats(const reduction *op, const worker *w, const layout *at, size_t start,
                          size_t count, size_t result)
{
    static const float initial[] = {
        [FOLD_MAX] = -INFINITY, [FOLD_MIN] = INFINITY, [FOLD_PRODUCT] = 1};
    const tensor_kernels *kernels = w->kernels->tensors;
    float *y = (float *)w->addresses[op->output] + result;
    for (size_t i = 0; i < count; i++)
        y[i] = initial[op->fold];
    const size_t length = at->matrices * (op->in_rows ? at->columns : at->rows);
    for (size_t i = 0; length && i < at->matrices; i++) {
        const float *x = (const float *)w->addresses[op->input] + start + locate(&at->folded, i);
        const matrix rows = {x, count, at->columns, at->columns};
        transposed_rows turned;
        if (!op->in_rows)
            kernels->fold_columns(op->fold, (matrix){x, at->rows, count, at->columns}, y);
        else if (op->short_rows)
            kernels->fold_columns(op->fold, as_columns(w, rows, &turned), y);
        else
            kernels->fold_rows(op->fold, rows, y);
    }
    if (op->averages)
        w->kernels->binary(BINARY_DIV, y, 1, &(float){(float)length}, 0, count, y);
    if (op->fold == FOLD_SQUARES)
        w->kernels->unary(UNARY_SQRT, y, count, y);
}

static int64_t initial_integer(const reduction *op)
{
    const int64_t greatest = op->x->type == QRT_I64   ? INT64_MAX
                             : op->x->type == QRT_I32 ? INT32_MAX
                                                      : 1;
    if (op->fold == FOLD_MAX)
        return op->x->type == QRT_BOOL ? 0 : -greatest - 1;
    return op->fold == FOLD_MIN ? greatest : op->fold == FOLD_PRODUCT;
}

static int64_t fold_integers(const reduction *op, const void *x, size_t start, size_t length,
                             size_t stride, int64_t total)
{
    const qrt_type type = op->x->type;
    for (size_t i = 0, at = start; i < length; i++, at += stride) {
        const int64_t number = type == QRT_BOOL ? ((const uint8_t *)x)[at] : index_at(x, type, at);
        if (op->fold == FOLD_SUM)
            total = (int64_t)((uint64_t)total + (uint64_t)number);
        else if (op->fold == FOLD_PRODUCT)
            total = (int64_t)((uint64_t)total * (uint64_t)number);
        else
            total = (number > total) == (op->fold == FOLD_MAX) ? number : total;
    }
    return total;
}

static void reduce_integers(const reduction *op, const worker *w, const layout *at, size_t start,
                            size_t count, size_t result)
{
    const size_t length = op->in_rows ? at->columns : at->rows, bytes = element_bytes(op->y);
    for (size_t line = 0; line < count; line++, start += op->in_rows ? at->columns : 1) {
        int64_t total = initial_integer(op);
        for (size_t i = 0; length && i < at->matrices; i++)
            total = fold_integers(op, w->addresses[op->input], start + locate(&at->folded, i),
                                  length, op->in_rows ? 1 : at->columns, total);
        if (op->averages)
            total /= (int64_t)larger(length * at->matrices, 1);
        /* The low bytes come first. */
        memcpy((char *)w->addresses[op->output] + (result + line) * bytes, &total, bytes);
    }
}

static void lay_out(const reduction *op, const worker *w, layout *at)
{
    at->rows = elements_in(w, op->x, op->row_axis, op->column_axis);
    at->columns = elements_in(w, op->x, op->column_axis, op->x->rank);
    at->matrices = 1;
    start_walk(&at->kept);
    start_walk(&at->folded);
    for (size_t axis = op->row_axis, stride = at->rows * at->columns; axis--;) {
        const size_t length = extent(w, op->x->dims[axis]);
        add_axis(op->reduced[axis] ? &at->folded : &at->kept, length, stride);
        at->matrices *= op->reduced[axis] ? length : 1;
        stride *= length;
    }
}

static void run_reduce(const step *s, worker *w)
{
    enum { ITEM_ELEMENTS = 8192, ITEM_COLUMNS = 1024 };
    const reduction *op = s->data;
    const size_t results = extent(w, op->y->count);
    if (!results)
        return;
    layout at;
    lay_out(op, w, &at);
    const size_t width = op->in_rows ? at.rows : at.columns;
    const size_t length = larger(extent(w, op->x->count) / results, 1);
    /* Wide strips of columns read memory faster. No result depends on their width. */
    const size_t wanted =
        op->in_rows
            ? smaller(divide_up(ITEM_ELEMENTS, length), MOST_COLUMNS)
            : smaller(round_up(divide_up(results, w->threads), STRIP_COLUMNS), ITEM_COLUMNS);
    const size_t most = larger(smaller(wanted, width), 1), strips = divide_up(width, most);
    for (size_t item, end;
         take_span(w, results / width * strips, most * length * sizeof(float), &item, &end);) {
        for (; item < end; item++) {
            const size_t outer = item / strips, first = item % strips * most;
            const size_t start = locate(&at.kept, outer) + first * (op->in_rows ? at.columns : 1);
            (op->x->type == QRT_F32 ? reduce_floats : reduce_integers)(
                op, w, &at, start, smaller(width - first, most), outer * width + first);
        }
    }
}

/* Where the group of reduced, or of kept, axes that ends at `end` starts. */
static size_t group_start(const reduction *op, size_t end, bool reduced)
{
    while (end && (op->x->shape[end - 1] == 1 || op->reduced[end - 1] == reduced))
        end--;
    return end;
}

static void find_groups(reduction *op, const qrt_node *node)
{
    const qrt_operand *axes = qrt_node_input(node, 1);
    const size_t count = axes ? fixed_width(axes) : 0, rank = op->x->rank;
    for (size_t axis = 0; axis < rank; axis++)
        op->reduced[axis] = !count && !qrt_node_int(node, "noop_with_empty_axes", 0);
    for (size_t i = 0; i < count; i++)
        op->reduced[axis_of(op->x, integer_at(axes, i, 0))] = true;
    op->in_rows = group_start(op, rank, true) < group_start(op, rank, false);
    op->column_axis = group_start(op, rank, op->in_rows);
    op->row_axis = group_start(op, op->column_axis, !op->in_rows);
    const size_t columns = fixed_elements(op->x, op->column_axis, rank);
    op->short_rows = columns && columns <= SHORT_ROW;
}

bool lower_reduce(lowering *l, const qrt_node *node)
{
    static const char *const names[] = {[FOLD_SUM] = "ReduceSum",
                                        [FOLD_SQUARES] = "ReduceL2",
                                        [FOLD_MAX] = "ReduceMax",
                                        [FOLD_MIN] = "ReduceMin",
                                        [FOLD_PRODUCT] = "ReduceProd"};
    reduction *op = lower_alloc(l, sizeof *op);
    if (!op)
        return false;
    *op = (reduction){node->inputs[0], node->outputs[0], .fold = FOLD_SUM,
                      .averages = is_op(node, "ReduceMean")};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        op->fold = is_op(node, names[i]) ? (fold_op)i : op->fold;
    find_groups(op, node);
    op->input = lower_values(l, op->x);
    op->output = lower_values(l, op->y);
    lower_sized_step(l, (step){.run = run_reduce, .data = op, .kernel = "reduce"}, op->x);
    return true;
}
