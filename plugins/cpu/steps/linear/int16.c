/* Computes a `relaxed` FP32 Linear in int16, which multiplies twice as fast. Each input row and
 * each weight column is scaled to the L2 norm INT16_NORM. So every element fits int16 and, by the
 * Cauchy-Schwarz inequality, every sum fits int32 at any depth. A result's error is about 1e-5 of
 * the product of the two norms. */
#include "steps/linear/gemm.h"

#include <math.h>

/* ---- The input ---- */

typedef struct int16_input {
    slot_id x;
    const gemm *gemm;
} int16_input;

static void quantize_input(const step *s, worker *w)
{
    const int16_input *op = s->data;
    const gemm *p = op->gemm;
    const float *x = w->addresses[op->x];
    char *quantized = w->addresses[p->input];
    const size_t rows = extent(w, p->count) / p->depth, stride = p->quantizer.stride;
    for (size_t row, end; take_span(w, rows, p->depth * sizeof *x, &row, &end);) {
        for (; row < end; row++) {
            const float scale =
                w->kernels->to_int16(x + row * p->depth, p->depth, quantized + row * stride);
            memcpy(quantized + (row + 1) * stride - sizeof scale, &scale, sizeof scale);
        }
    }
}

void lower_int16(lowering *l, gemm *p, const qrt_operand *x)
{
    p->quantizer = (quantizer){
        .per_row = true, .stride = round_up(p->depth * sizeof(int16_t), CACHE_LINE) + CACHE_LINE};
    int16_input *op = lower_alloc(l, sizeof *op);
    if (!op)
        return;
    *op = (int16_input){lower_values(l, x), p};
    lower_step(l, (step){.run = quantize_input, .data = op});
    p->input = lower_temporary(
        l, (slot){.count = p->count, .unit = p->depth, .unit_bytes = p->quantizer.stride});
}

/* ---- The weights ---- */

/* Depth is taken in runs of a cache line, which suits both layouts of the weights. */
enum { RUN = CACHE_LINE / sizeof(float) };

static float weight_at(const panel *n, size_t k, size_t column)
{
    float weight;
    memcpy(&weight, n->source + source_index(n, k, column) * sizeof weight, sizeof weight);
    return weight;
}

void scale_int16_columns(const panel *n, size_t first, size_t count)
{
    const gemm *p = n->gemm;
    double squares[STRIP_COLUMNS] = {0};
    for (size_t run = 0; run < p->depth; run += RUN) {
        for (size_t c = 0; c < count; c++) {
            for (size_t k = run; k < smaller(run + RUN, p->depth); k++) {
                const double weight = weight_at(n, k, first + c);
                squares[c] += weight * weight;
            }
        }
    }
    for (size_t c = 0; c < count; c++)
        n->layer->scales[first + c] = (float)((sqrt(squares[c]) + LEAST_RANGE) / INT16_NORM);
}

/* A column that is not finite gets zeros, which its scale turns into NaN. */
void pack_int16_panel(const panel *n, int16_t *to)
{
    const float rounder = 0x1.8p23F; /* adding it leaves no bits for a fraction */
    const size_t first = 2 * n->first_step, depth = smaller(2 * n->steps, n->gemm->depth - first);
    for (size_t run = 0; run < 2 * n->steps; run += RUN) {
        for (size_t c = 0; c < n->columns; c++) {
            const float multiplier = 1 / n->layer->scales[n->column + c];
            for (size_t k = run; k < smaller(run + RUN, 2 * n->steps); k++) {
                const float scaled = k < depth && multiplier > 0
                                         ? weight_at(n, first + k, n->column + c) * multiplier
                                         : 0;
                to[(k / 2 * n->width + c) * 2 + k % 2] = (int16_t)(scaled + rounder - rounder);
            }
        }
    }
}
