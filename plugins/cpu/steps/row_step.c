#include "steps/row_step.h"

#include "kernels/windows.h"

#include <math.h>

/* Computing this many elements takes about as long as dividing a step among the threads. */
enum { FUSED_ELEMENTS = 4096 };

void quantize_rows(const worker *w, sink to, const float *y, size_t row, size_t rows)
{
    const quantizer *q = &to.quantizer;
    if (q->per_row) {
        w->kernels->quantize_matrix(q, y, rows, to.width, to.quantized + row * q->stride);
        return;
    }
    to.values = NULL;
    const channel_copy all = {y,        to.width,           rows,
                              to.width, .least = -INFINITY, .greatest = INFINITY};
    w->kernels->windows->copy_channels(&all, &to, row, 0);
}

/* `spare` holds a few FP32 rows, and is used if the sink has no FP32 form. */
static void make_rows(const row_step *s, worker *w, const sink *to, size_t row, size_t end,
                      float *spare)
{
    if (!s->make_row) {
        const float *x = w->addresses[s->sources[0]];
        quantize_rows(w, *to, x + row * to->width, row, end - row);
        return;
    }
    for (const size_t together = rows_together(to->width); row < end; row += together) {
        const size_t rows = smaller(together, end - row);
        float *y = to->values ? to->values + row * to->width : spare;
        for (size_t r = 0; r < rows; r++)
            s->make_row(s, w, row + r, y + r * to->width);
        if (to->quantized)
            w->kernels->quantize_matrix(&to->quantizer, y, rows, to->width,
                                        to->quantized + row * to->quantizer.stride);
    }
}

static void run_rows(const step *s, worker *w)
{
    const row_step *rows = s->data;
    const sink to = open_output(w, &rows->output);
    const size_t count = extent(w, rows->count) / to.width;
    if (count <= rows->fused_rows)
        return;
    for (size_t row, end; take_span(w, count, to.width * sizeof(float), &row, &end);)
        make_rows(rows, w, &to, row, end, w->scratch);
}

static size_t spare_bytes(const row_step *s)
{
    const size_t width = s->output.width;
    return s->output.values ? 0
                            : round_up(rows_together(width) * width * sizeof(float), CACHE_LINE);
}

static size_t row_scratch(const step *s, const kernel_set *kernels, const int64_t *capacity)
{
    (void)kernels;
    (void)capacity;
    return spare_bytes(s->data);
}

void add_row_step(lowering *l, row_step *s, const char *kernel)
{
    lower_step(l, (step){.run = run_rows,
                         .scratch_bytes = row_scratch,
                         .data = s,
                         .node_count = kernel ? 1 : 0,
                         .kernel = kernel,
                         .precision = kernel ? "fp32" : NULL});
    l->fusable = s->sources[0] ? s : NULL;
}

void lower_row_step(lowering *l, row_step *s, const qrt_operand *output, size_t width,
                    const char *kernel)
{
    s->count = output->count;
    s->output = lower_output(l, output, width, true);
    add_row_step(l, s, kernel);
}

const row_step *fuse_row_step(lowering *l)
{
    row_step *s = l->fusable;
    s->fused_rows = larger(FUSED_ELEMENTS / s->output.width, 1);
    for (size_t i = 0; i < ROW_SOURCES; i++)
        lower_keep_alive(l, s->sources[i]);
    return s;
}

const void *make_fused_rows(const row_step *s, worker *w, size_t rows, void *memory)
{
    void *made = (char *)memory + spare_bytes(s);
    const step_output *o = &s->output;
    const sink to = {o->width, o->values ? made : NULL, o->quantized ? made : NULL, o->quantizer};
    make_rows(s, w, &to, 0, rows, memory);
    return made;
}

size_t fused_bytes(const row_step *s)
{
    const step_output *o = &s->output;
    return spare_bytes(s) +
           s->fused_rows * (o->values ? o->width * sizeof(float) : o->quantizer.stride);
}
