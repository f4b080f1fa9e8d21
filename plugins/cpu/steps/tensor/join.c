/* Concat of any type, along any axis. */
#include "steps/steps.h"
#include "steps/tensor/range_step.h"

static void make_joined(const range_step *s, worker *w, size_t first, size_t end, char *y)
{
    const size_t whole = elements_in(w, s->y, s->axis, s->y->rank), first_row = first / whole;
    for (size_t i = 0, column = 0; i < s->node->input_count; i++) {
        const size_t length = elements_in(w, s->node->inputs[i], s->axis, s->y->rank);
        const char *x = input_data(s, w, i);
        for (size_t row = first_row, at = row * whole + column; length && at < end;
             row++, at += whole) {
            const size_t from = larger(at, first), to = smaller(at + length, end);
            if (from < to)
                memcpy(y + (from - first) * s->bytes, x + (row * length + from - at) * s->bytes,
                       (to - from) * s->bytes);
        }
        column += length;
    }
}

bool lower_any_concat(lowering *l, const qrt_node *node)
{
    return lower_range_step(l, node, 0, make_joined, "concat");
}
