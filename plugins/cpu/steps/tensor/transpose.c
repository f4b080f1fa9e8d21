/* Transpose, and the strided copies that it shares with broadcasts and slices. */
#include "steps/steps.h"
#include "steps/tensor/walk.h"

enum { BAND = 32, LEAST_MATRIX_SIDE = 4 };

typedef struct transposition {
    const qrt_operand *x;
    slot_id input, output;
    size_t order[QRT_MAX_RANK]; /* the input's axis for each of the result's */
} transposition;

static void copy_row(const float *restrict x, size_t stride, size_t count, float *restrict y)
{
    if (stride == 1)
        memcpy(y, x, count * sizeof *y);
    else
        for (size_t i = 0; i < count; i++)
            y[i] = x[i * stride];
}

void gather_walk(const walk *k, const float *x, size_t index, size_t count, float *y)
{
    const size_t width = k->lengths[0];
    for (size_t done = 0; done < count;) {
        size_t at, length = smaller(locate(k, index + done, &at), count - done);
        /* Consecutive whole rows along the second axis need only one call of locate. */
        size_t rows = length == width && k->rank > 1
                          ? k->lengths[1] - (index + done) / width % k->lengths[1]
                          : 1;
        for (; rows && done + length <= count; rows--, done += length, at += k->strides[1])
            copy_row(x + at, k->strides[0], length, y + done);
    }
}

/* Copies a walk that swaps the last two axes, in blocks of BAND along the longer axis. */
static void copy_matrices(worker *w, const walk *k, const float *x, size_t count, float *y)
{
    const size_t rows = k->lengths[0], columns = k->lengths[1], pitch = k->strides[0];
    const size_t bands = divide_up(larger(rows, columns), BAND);
    const size_t band_bytes = BAND * smaller(rows, columns) * sizeof *y;
    for (size_t item, end;
         take_span(w, count / (rows * columns) * bands, band_bytes, &item, &end);) {
        for (; item < end; item++) {
            const size_t start = item / bands * rows * columns, first = item % bands * BAND;
            const size_t row = rows > columns ? first : 0, column = first - row;
            const size_t length = smaller(larger(rows, columns) - first, BAND);
            size_t at;
            locate(k, start, &at);
            w->kernels->transpose(x + (at + row * pitch + column), pitch,
                                  rows > columns ? length : rows, rows > columns ? columns : length,
                                  y + start + column * rows + row, rows);
        }
    }
}

void copy_walk(worker *w, const walk *k, const float *x, size_t count, float *y)
{
    if (count && k->rank > 1 && k->strides[1] == 1 &&
        smaller(k->lengths[0], k->lengths[1]) >= LEAST_MATRIX_SIDE) {
        copy_matrices(w, k, x, count, y);
        return;
    }
    for (size_t first, end; take_span(w, count, sizeof *y, &first, &end);)
        gather_walk(k, x, first, end - first, y + first);
}

static void run_transpose(const step *s, worker *w)
{
    const transposition *op = s->data;
    const qrt_operand *x = op->x;
    size_t strides[QRT_MAX_RANK];
    for (size_t axis = x->rank, inner = 1; axis--; inner *= extent(w, x->dims[axis]))
        strides[axis] = inner;
    walk k = START_OF_WALK;
    for (size_t axis = x->rank; axis--;)
        add_axis(&k, extent(w, x->dims[op->order[axis]]), strides[op->order[axis]]);
    copy_walk(w, &k, w->addresses[op->input], extent(w, x->count), w->addresses[op->output]);
}

bool lower_transpose(lowering *l, const qrt_node *node)
{
    transposition *op = lower_alloc(l, sizeof *op);
    if (!op)
        return false;
    op->x = node->inputs[0];
    op->input = lower_values(l, op->x);
    op->output = lower_values(l, node->outputs[0]);
    const qrt_attribute *perm = qrt_node_attribute(node, "perm");
    for (size_t axis = 0; axis < op->x->rank; axis++)
        op->order[axis] = perm ? axis_of(op->x, perm->ints[axis]) : op->x->rank - 1 - axis;
    lower_fp32_step(l, run_transpose, op, "transpose");
    return true;
}
