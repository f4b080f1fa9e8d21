/* Packs the weights of a Recurrence, as recurrence.h describes. */
#include "steps/recurrent/recurrence.h"

typedef struct packing {
    const recurrence *recurrence;
    const qrt_operand *weight;
    const tile_set *tiles;
    weight_reader reader;
    /* Of the phase that is being packed: */
    char *weights;
    int32_t *offsets;
    float *scales, *shifts;
} packing;

static int32_t signed_offset(const qrt_operand *weight)
{
    return weight->type == QRT_U8 ? SIGNED_QUANTIZED_OFFSET : 0;
}

static size_t channel_of(const qrt_operand *weight, size_t row)
{
    return weight->quant->granularity == QRT_PER_CHANNEL ? row : 0;
}

static int32_t signed_zero_point(const qrt_operand *weight, size_t row)
{
    return zero_point_at(weight->quant, channel_of(weight, row)) - signed_offset(weight);
}

static bool has_zero_points(const qrt_operand *weight)
{
    for (size_t row = 0; weight->quant && row < (size_t)weight->shape[0]; row++)
        if (signed_zero_point(weight, row) != 0)
            return true;
    return false;
}

/* Copies row `row` of the model's weights, which `from` points at, into a column. */
static void pack_column(const packing *job, const char *from, size_t row, size_t column)
{
    const recurrence *p = job->recurrence;
    const size_t width = job->tiles->panel_columns, depth = p->step_depth;
    const size_t panel = column / width * width * p->steps, within = column % width;
    if (p->kind == TILE_FLOATS) {
        for (size_t k = 0; k < p->size; k++)
            memcpy((float *)job->weights + panel + k * width + within, from + k * sizeof(float),
                   sizeof(float));
        return;
    }
    int8_t *to = (int8_t *)job->weights + (panel + within) * depth;
    const uint8_t flip = (uint8_t)signed_offset(job->weight);
    int32_t sum = 0;
    for (size_t k = 0; k < p->size; k += depth, to += width * depth) {
        for (size_t i = 0; i < smaller(depth, p->size - k); i++) {
            to[i] = (int8_t)((uint8_t)from[k + i] ^ flip);
            sum += to[i];
        }
    }
    job->offsets[column] = sum * (SIGNED_QUANTIZED_OFFSET - job->tiles->quantized_offset);
    job->scales[column] = job->weight->quant->scales[channel_of(job->weight, row)];
    if (job->shifts)
        job->shifts[column] = -job->scales[column] * (float)signed_zero_point(job->weight, row);
}

/* `row` is the phase's first in the model's weights. */
static void pack_phase(packing *job, size_t gates, size_t row)
{
    const size_t size = job->recurrence->size;
    const size_t row_bytes = size * (job->weight->quant ? 1 : sizeof(float));
    for (size_t gate = 0; gate < gates; gate++, row += size) {
        for (size_t first = 0; first < size; first += BLOCK_UNITS) {
            const size_t count = smaller(size - first, BLOCK_UNITS);
            const char *from =
                read_weights(&job->reader, job->weight, (row + first) * size, count * size);
            for (size_t i = 0; from && i < count; i++)
                pack_column(job, from + i * row_bytes, row + first + i,
                            phase_column(gates, gate, first + i));
        }
    }
}

bool pack_recurrence(lowering *l, recurrence *p, const qrt_operand *weight)
{
    packing job = {p, weight, l->program->device->isa.kernels->tiles,
                   .reader = weight_reader_for(l)};
    const bool shifted = has_zero_points(weight);
    size_t strips = 0, row = 0;
    for (size_t i = 0; i < p->phase_count; i++)
        strips += p->directions * p->phases[0][i].strips;
    job.weights = lower_alloc(l, strips * p->strip_bytes);
    for (size_t i = 0; i < p->directions * p->phase_count; i++) {
        phase *f = &p->phases[i / p->phase_count][i % p->phase_count];
        const size_t bytes = f->strips * STRIP_COLUMNS * sizeof(float);
        f->cell.offsets = job.offsets = weight->quant ? lower_alloc(l, bytes) : NULL;
        f->cell.scales = job.scales = weight->quant ? lower_alloc(l, bytes) : NULL;
        f->cell.shifts = job.shifts = shifted ? lower_alloc(l, bytes) : NULL;
        if (shifted && f->cell.style == CELL_ROUGH)
            f->cell.style = CELL_PLAIN;
        if (l->out_of_memory)
            break;
        f->weights = job.weights;
        pack_phase(&job, phase_gates(f->cell.kind), row);
        row += phase_gates(f->cell.kind) * p->size;
        job.weights += f->strips * p->strip_bytes;
    }
    weight_reader_release(&job.reader);
    return !l->out_of_memory;
}
