#include "steps/row_step.h"

static void run_rows(const step *s, worker *w)
{
    const row_step *rows = s->data;
    const sink to = open_outlet(w, &rows->outlet);
    const size_t count = extent(w, rows->count) / to.width;
    for (size_t row, end; take_span(w, count, to.width * sizeof(float), &row, &end);) {
        for (; row < end; row++) {
            float *y = to.values ? to.values + row * to.width : w->scratch;
            rows->make_row(rows, w, row, y);
            if (to.codes)
                w->kernels->quantize(&to.quantizer, y, to.width,
                                     to.codes + row * to.quantizer.stride);
        }
    }
}

static size_t row_bytes(const step *s, const kernel_set *kernels, const int64_t *capacity)
{
    (void)kernels;
    (void)capacity;
    const row_step *rows = s->data;
    return rows->outlet.values ? 0 : rows->outlet.width * sizeof(float);
}

void lower_row_step(lowering *l, row_step *s, const qrt_operand *output, size_t width,
                    const char *kernel)
{
    s->count = output->count;
    s->outlet = lower_outlet(l, output, width, true);
    lower_step(l, (step){.run = run_rows,
                         .scratch_bytes = row_bytes,
                         .data = s,
                         .node_count = 1,
                         .kernel = kernel,
                         .precision = "fp32"});
}
