/* Dynamic per-tensor quantization (QRT_PER_RUN), in two steps. The first finds each row's range.
 * The second merges the ranges into a scale and zero point, and quantizes. */
#include "steps/steps.h"

#include <math.h>

typedef struct run_quantizer {
    slot_id x, ranges;
    qrt_dim count;
    quantized_form form;
} run_quantizer;

static void find_ranges(const step *s, worker *w)
{
    const run_quantizer *op = s->data;
    const float *x = w->addresses[op->x];
    interval *ranges = w->addresses[op->ranges];
    const size_t width = op->form.width, rows = extent(w, op->count) / width;
    for (size_t row, end; take_span(w, rows, width * sizeof *x, &row, &end);)
        for (; row < end; row++)
            ranges[row] = w->kernels->range(x + row * width, width);
}

quantizer choose_run_params(quantizer q, const interval *ranges, size_t rows)
{
    interval all = {0};
    for (size_t row = 0; row < rows; row++) {
        all.low = ranges[row].low < all.low ? ranges[row].low : all.low;
        all.high = ranges[row].high > all.high ? ranges[row].high : all.high;
    }
    q.run_scale = all.high - all.low > LEAST_RANGE ? (all.high - all.low) / QUANTIZED_MAX : 1;
    const float zero_point = rintf(-all.low / q.run_scale);
    q.zero_point = zero_point > 0 ? (int32_t)fminf(zero_point, QUANTIZED_MAX) : 0;
    return q;
}

static void write_quantized(const step *s, worker *w)
{
    const run_quantizer *op = s->data;
    const float *x = w->addresses[op->x];
    uint8_t *quantized = w->addresses[op->form.slot];
    const size_t width = op->form.width, rows = extent(w, op->count) / width;
    quantizer q = op->form.quantizer;
    for (size_t row, end; take_span(w, rows, width * sizeof *x, &row, &end);) {
        if (q.run_scale == 0)
            q = choose_run_params(q, w->addresses[op->ranges], rows);
        for (; row < end; row++) {
            w->kernels->quantize(&q, x + row * width, width, quantized + row * q.stride);
            quantized[run_zero_point_at(&q, row)] = (uint8_t)q.zero_point;
        }
    }
}

void lower_quantize_run(lowering *l, const qrt_operand *input, const quantized_form *quantized)
{
    run_quantizer *op = lower_alloc(l, sizeof *op);
    if (!op)
        return;
    *op = (run_quantizer){.x = lower_values(l, input), .count = input->count, .form = *quantized};
    lower_step(l, (step){.run = find_ranges, .data = op});
    op->ranges = lower_temporary(
        l, (slot){.count = input->count, .unit = quantized->width, .unit_bytes = sizeof(interval)});
    lower_keep_alive(l, op->x);
    lower_keep_alive(l, quantized->slot);
    lower_step(l, (step){.run = write_quantized, .data = op});
}
