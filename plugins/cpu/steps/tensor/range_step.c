#include "steps/tensor/range_step.h"

#include "steps/row_step.h"

/* A result that is also wanted quantized is made in blocks that stay in the L1 cache. */
enum { BLOCK_ELEMENTS = 4096 };

static size_t block_rows(const range_step *s)
{
    return larger(BLOCK_ELEMENTS / s->stored.width, 1);
}

static void run_quantizing(const range_step *s, worker *w)
{
    const sink to = open_output(w, &s->stored);
    const size_t count = extent(w, s->y->count) / to.width;
    for (size_t row, end; take_span(w, count, to.width * sizeof(float), &row, &end);) {
        for (size_t rows; row < end; row += rows) {
            rows = smaller(block_rows(s), end - row);
            float *y = to.values ? to.values + row * to.width : w->scratch;
            s->make(s, w, row * to.width, (row + rows) * to.width, (char *)y);
            quantize_rows(w, to, y, row, rows);
        }
    }
}

static void run_ranges(const step *shared, worker *w)
{
    const range_step *s = shared->data;
    if (s->stored.quantized) {
        run_quantizing(s, w);
        return;
    }
    char *y = w->addresses[s->stored.values];
    const size_t count = extent(w, s->y->count);
    for (size_t first, end;
         take_span(w, divide_up(count, CACHE_LINE), CACHE_LINE * s->bytes, &first, &end);)
        s->make(s, w, first * CACHE_LINE, smaller(end * CACHE_LINE, count),
                y + first * CACHE_LINE * s->bytes);
}

static size_t block_bytes(const step *shared, const kernel_set *kernels, const int64_t *capacity)
{
    (void)kernels;
    (void)capacity;
    const range_step *s = shared->data;
    return s->stored.values ? 0 : block_rows(s) * s->stored.width * sizeof(float);
}

bool lower_range_step(lowering *l, const qrt_node *node, size_t output, range_maker *make,
                      const char *kernel)
{
    range_step *s = lower_alloc(l, sizeof *s + node->input_count * sizeof *s->inputs);
    if (!s)
        return false;
    const qrt_operand *y = node->outputs[output];
    *s = (range_step){make,
                      node,
                      y,
                      output,
                      element_bytes(y),
                      .axis = axis_of(node->inputs[0], qrt_node_int(node, "axis", 0))};
    /* A Split's sizes are in its outputs' shapes. */
    for (size_t i = 0; i < (node->output_count > 1 ? 1 : node->input_count); i++)
        s->inputs[i] = lower_values(l, node->inputs[i]);
    s->stored = lower_output(l, y, fixed_width(y), true);
    lower_step(l, (step){.run = run_ranges,
                         .scratch_bytes = block_bytes,
                         .data = s,
                         .sized_by = y,
                         .node_count = output + 1 == node->output_count,
                         .kernel = kernel,
                         .precision = precision_of(y)});
    return true;
}
