/* Transpose, for any permutation and any type. */
#include "steps/steps.h"
#include "steps/tensor/range_step.h"
#include "steps/tensor/walk.h"

enum { BAND = 32, LEAST_MATRIX_SIDE = 4 };

typedef struct transposition {
    const qrt_operand *x;
    slot_id input, output;
    size_t order[QRT_MAX_RANK]; /* the input's axis for each of the result's */
} transposition;

/* Transposes the matrices that are spanned by the result's innermost axis and the input's, which is
 * axis `across` of the walk. An item is a band of BAND along the longer of the two. */
static void copy_matrices(worker *w, const walk *k, size_t across, const float *x, size_t count,
                          float *y)
{
    const size_t rows = k->lengths[0], columns = k->lengths[across], pitch = k->strides[0];
    size_t between = 1;
    for (size_t axis = 1; axis < across; axis++)
        between *= k->lengths[axis];
    const size_t bands = divide_up(larger(rows, columns), BAND);
    const size_t band_bytes = BAND * smaller(rows, columns) * sizeof *y;
    for (size_t item, end;
         take_span(w, count / (rows * columns) * bands, band_bytes, &item, &end);) {
        for (; item < end; item++) {
            const size_t index = item / bands, first = item % bands * BAND;
            const size_t start = (index / between * between * columns + index % between) * rows;
            const size_t row = rows > columns ? first : 0, column = first - row;
            const size_t length = smaller(larger(rows, columns) - first, BAND);
            w->kernels->transpose(x + (locate(k, start) + row * pitch + column), pitch,
                                  rows > columns ? length : rows, rows > columns ? columns : length,
                                  y + start + column * between * rows + row, between * rows);
        }
    }
}

static void run_transpose(const step *s, worker *w)
{
    const transposition *op = s->data;
    const qrt_operand *x = op->x;
    const size_t count = extent(w, x->count), bytes = element_bytes(x);
    size_t strides[QRT_MAX_RANK];
    for (size_t axis = x->rank, inner = 1; axis--; inner *= extent(w, x->dims[axis]))
        strides[axis] = inner;
    walk k;
    start_walk(&k);
    for (size_t axis = x->rank; axis--;)
        add_axis(&k, extent(w, x->dims[op->order[axis]]), strides[op->order[axis]]);
    const void *from = w->addresses[op->input];
    char *y = w->addresses[op->output];
    for (size_t axis = 1; count && bytes == sizeof(float) && axis < k.rank; axis++) {
        if (k.strides[axis] == 1 && smaller(k.lengths[0], k.lengths[axis]) >= LEAST_MATRIX_SIDE) {
            copy_matrices(w, &k, axis, from, count, (float *)y);
            return;
        }
    }
    for (size_t first, end; take_span(w, count, bytes, &first, &end);)
        gather_walk(&k, bytes, from, first, end - first, y + first * bytes);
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
    lower_sized_step(l, (step){.run = run_transpose, .data = op, .kernel = "transpose"}, op->x);
    return true;
}
