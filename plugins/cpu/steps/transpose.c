/* Transpose, and the copying that it shares with broadcasts. */
#include "steps/steps.h"
#include "steps/walk.h"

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
        /* Whole rows along the second axis need no further search. */
        size_t rows = length == width && k->rank > 1
                          ? k->lengths[1] - (index + done) / width % k->lengths[1]
                          : 1;
        for (; rows && done + length <= count; rows--, done += length, at += k->strides[1])
            copy_row(x + at, k->strides[0], length, y + done);
    }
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
    float *y = w->addresses[op->output];
    for (size_t first, end; take_span(w, extent(w, x->count), sizeof *y, &first, &end);)
        gather_walk(&k, w->addresses[op->input], first, end - first, y + first);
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
    const int64_t rank = (int64_t)op->x->rank;
    for (int64_t axis = 0; axis < rank; axis++)
        op->order[axis] = (size_t)(perm ? (perm->ints[axis] + rank) % rank : rank - 1 - axis);
    lower_fp32_step(l, run_transpose, op, "transpose");
    return true;
}
