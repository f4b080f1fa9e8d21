/* Softmax, LogSoftmax, ArgMax, ArgMin and CumSum, along any axis. */
#include "steps/axis/lines.h"
#include "steps/steps.h"

/* Some neighbouring lines of the input: the rows of a matrix, or its columns. */
typedef struct block {
    size_t start; /* the offset of the first element */
    size_t line;  /* the index of the first line */
    size_t count, length;
    size_t inner; /* the stride along a column; 0 for rows */
} block;

typedef struct along along;
struct along {
    void (*process)(const along *op, const worker *w, block b);
    const qrt_operand *x;
    size_t axis;
    slot_id input, output;
    bool in_rows, short_rows;
    bool logarithm;          /* of Softmax */
    preference preference;   /* of ArgMax */
    bool exclusive, reverse; /* of CumSum */
};

static void run_along(const step *s, worker *w)
{
    const along *op = s->data;
    if (!extent(w, op->x->count))
        return;
    const lines all = lines_along(w, op->x, op->axis);
    const size_t line_bytes = all.length * sizeof(float);
    if (all.length > INT32_MAX) {
        w->problem = "the axis is too long";
    } else if (op->in_rows) {
        for (size_t row, end; take_span(w, all.outer, line_bytes, &row, &end);)
            for (; row < end; row += MOST_COLUMNS)
                op->process(op, w,
                            (block){row * all.length, row, smaller(end - row, MOST_COLUMNS),
                                    all.length, 0});
    } else {
        const size_t most = smaller(columns_at_once(all.length), all.inner);
        const size_t strips = divide_up(all.inner, most);
        for (size_t item, end; take_span(w, all.outer * strips, most * line_bytes, &item, &end);) {
            for (; item < end; item++) {
                const size_t first = item / strips * all.inner, column = item % strips * most;
                op->process(op, w,
                            (block){first * all.length + column, first + column,
                                    smaller(all.inner - column, most), all.length, all.inner});
            }
        }
    }
}

static matrix matrix_of(const along *op, const worker *w, block b)
{
    const float *x = (const float *)w->addresses[op->input] + b.start;
    return b.inner ? (matrix){x, b.length, b.count, b.inner}
                   : (matrix){x, b.count, b.length, b.length};
}

static bool lower_along(lowering *l, const qrt_node *node, along planned, int64_t axis,
                        const char *kernel)
{
    along *op = lower_alloc(l, sizeof *op);
    if (!op)
        return false;
    *op = planned;
    op->x = node->inputs[0];
    op->axis = axis_of(op->x, axis);
    op->in_rows = fixed_elements(op->x, op->axis + 1, op->x->rank) == 1;
    op->short_rows =
        op->in_rows && op->x->shape[op->axis] > 0 && op->x->shape[op->axis] <= SHORT_ROW;
    op->input = lower_values(l, op->x);
    op->output = lower_values(l, node->outputs[0]);
    lower_sized_step(l, (step){.run = run_along, .data = op, .kernel = kernel}, op->x);
    return true;
}

/* ---- Softmax and LogSoftmax ---- */

static void process_softmax(const along *op, const worker *w, block b)
{
    const kernel_set *kernels = w->kernels;
    const matrix m = matrix_of(op, w, b);
    float *y = (float *)w->addresses[op->output] + b.start;
    if (op->short_rows) {
        transposed_rows turned;
        const matrix columns = as_columns(w, m, &turned);
        kernels->tensors->softmax_columns(columns, op->logarithm, (float *)turned.columns);
        kernels->transpose(columns.x, columns.stride, columns.rows, columns.columns, y, m.stride);
    } else if (op->in_rows) {
        for (size_t at = 0; at < m.rows * m.stride; at += m.stride)
            (op->logarithm ? kernels->log_softmax : kernels->softmax)(m.x + at, m.columns, y + at);
    } else {
        kernels->tensors->softmax_columns(m, op->logarithm, y);
    }
}

bool lower_softmax(lowering *l, const qrt_node *node)
{
    const along op = {process_softmax, .logarithm = is_op(node, "LogSoftmax")};
    return lower_along(l, node, op, qrt_node_int(node, "axis", -1), "softmax");
}

/* ---- ArgMax and ArgMin ---- */

const char *claim_numbers(const qrt_node *node)
{
    const qrt_operand *x = node->inputs[0];
    return x->type == QRT_F32 || is_index_type(x) ? NULL : "the input must be FP32, int32 or int64";
}

static void process_best(const along *op, const worker *w, block b)
{
    const tensor_kernels *kernels = w->kernels->tensors;
    const matrix m = matrix_of(op, w, b);
    int64_t *y = (int64_t *)w->addresses[op->output] + b.line;
    transposed_rows turned;
    if (op->in_rows && !op->short_rows)
        kernels->best_in_rows(op->preference, m, y);
    else
        kernels->best_in_columns(op->preference, op->in_rows ? as_columns(w, m, &turned) : m, y);
}

static void process_best_integer(const along *op, const worker *w, block b)
{
    const void *x = w->addresses[op->input];
    const size_t along_line = larger(b.inner, 1), across = b.inner ? 1 : b.length;
    for (size_t line = 0, start = b.start; line < b.count; line++, start += across) {
        int64_t best = index_at(x, op->x->type, start), found = 0;
        for (size_t i = 1; i < b.length; i++) {
            const int64_t number = index_at(x, op->x->type, start + i * along_line);
            if (number == best ? op->preference.last : (number < best) == op->preference.least) {
                best = number;
                found = (int64_t)i;
            }
        }
        ((int64_t *)w->addresses[op->output])[b.line + line] = found;
    }
}

bool lower_arg_max(lowering *l, const qrt_node *node)
{
    const along op = {
        node->inputs[0]->type == QRT_F32 ? process_best : process_best_integer,
        .preference = {is_op(node, "ArgMin"), qrt_node_int(node, "select_last_index", 0)}};
    return lower_along(l, node, op, qrt_node_int(node, "axis", 0), "arg_max");
}

/* ---- CumSum ---- */

const char *claim_cum_sum(const qrt_node *node)
{
    return node->inputs[1]->constant ? claim_numbers(node) : "the axis must be a constant";
}

/* A row's sum stays in a register, and columns advance together. Integers are unsigned here, so
 * that they wrap around. */
/* NOLINTBEGIN(bugprone-macro-parentheses): an argument is a type */
#define RUNNING_SUMS(name, type)                                                                   \
    static void name(const along *op, const worker *w, block b)                                    \
    {                                                                                              \
        const type *restrict x = w->addresses[op->input];                                          \
        type *restrict y = w->addresses[op->output];                                               \
        const bool exclusive = op->exclusive;                                                      \
        const size_t gap = larger(b.inner, 1), pace = op->reverse ? -gap : gap;                    \
        const size_t start = b.start + (op->reverse ? (b.length - 1) * gap : 0);                   \
        for (size_t row = 0; !b.inner && row < b.count; row++) {                                   \
            type sum = 0;                                                                          \
            for (size_t i = 0, at = start + row * b.length; i < b.length; i++, at += pace) {       \
                y[at] = exclusive ? sum : sum + x[at];                                             \
                sum += x[at];                                                                      \
            }                                                                                      \
        }                                                                                          \
        for (size_t i = 0, at = start; b.inner && i < b.length; i++, at += pace)                   \
            for (size_t c = at; c < at + b.count; c++)                                             \
                y[c] = i ? y[c - pace] + x[exclusive ? c - pace : c] : exclusive ? 0 : x[c];       \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

RUNNING_SUMS(sum_floats, float)
RUNNING_SUMS(sum_int32, uint32_t)
RUNNING_SUMS(sum_int64, uint64_t)

bool lower_cum_sum(lowering *l, const qrt_node *node)
{
    const qrt_type type = node->inputs[0]->type;
    const along op = {type == QRT_F32   ? sum_floats
                      : type == QRT_I32 ? sum_int32
                                        : sum_int64,
                      .exclusive = qrt_node_int(node, "exclusive", 0),
                      .reverse = qrt_node_int(node, "reverse", 0)};
    return lower_along(l, node, op, integer_at(node->inputs[1], 0, 0), "cum_sum");
}
