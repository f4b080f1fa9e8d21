/* Concat of any type, along any axis. */
#include "steps/steps.h"
#include "steps/tensor/range_step.h"
#include "steps/tensor/walk.h"

enum { BLOCK_ELEMENTS = 4096 }; /* short rows are joined together, up to this size */

/* A row spans the joined axis and those after it. */
static void make_joined(const range_step *s, worker *w, size_t first, size_t end, char *y)
{
    const size_t width = elements_in(w, s->y, s->axis, s->y->rank);
    for (size_t row = first / width, rows; first < end; row += rows) {
        const size_t column = first - row * width, count = smaller(width - column, end - first);
        rows = column ? 1 : larger(smaller(end - first, BLOCK_ELEMENTS) / width, 1);
        for (size_t i = 0, start = 0; start < column + count; i++) {
            const size_t length = elements_in(w, s->node->inputs[i], s->axis, s->y->rank);
            const size_t from = larger(start, column), to = smaller(start + length, column + count);
            if (from < to)
                copy_block(&(block_copy){rows, to - from, 1, (ptrdiff_t)length, width}, s->bytes,
                           (const char *)input_data(s, w, i) +
                               (row * length + from - start) * s->bytes,
                           y + (from - column) * s->bytes);
            start += length;
        }
        first += rows * count;
        y += rows * count * s->bytes;
    }
}

bool lower_any_concat(lowering *l, const qrt_node *node)
{
    return lower_range_step(l, node, 0, make_joined, "concat");
}
