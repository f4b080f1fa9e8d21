/* The Transpose that makes an image channels-last, and quantizes it for the first layer. */
#include "steps/pixels/shuffle.h"
#include "steps/row_step.h"
#include "steps/steps.h"

/* A block of pixels has about this many elements, so that it stays in the L1 cache. */
enum { BLOCK_ELEMENTS = 4096, LEAST_BLOCK_PIXELS = 16 };

typedef struct channels_last {
    const qrt_operand *x;
    slot_id input;
    size_t block_pixels;
    step_output output;
    /* Quantizes a block as one long row if the output is dense. Otherwise `multipliers` is NULL. */
    quantizer flat;
} channels_last;

static void quantize_block(const channels_last *op, const worker *w, const sink *to, const float *y,
                           size_t pixel, size_t count)
{
    uint8_t *quantized = to->quantized + pixel * to->quantizer.stride;
    if (op->flat.multipliers)
        w->kernels->quantize(&op->flat, y, count * to->width, quantized);
    else
        quantize_rows(w, *to, y, pixel, count);
}

static void run_channels_last(const step *s, worker *w)
{
    const channels_last *op = s->data;
    const sink to = open_output(w, &op->output);
    const size_t samples = extent(w, op->x->dims[0]), width = to.width;
    const size_t area = samples ? extent(w, op->x->count) / (samples * width) : 0;
    const size_t blocks = divide_up(area, op->block_pixels);
    const size_t block_bytes = op->block_pixels * width * sizeof(float);
    for (size_t item, end; take_span(w, samples * blocks, block_bytes, &item, &end);) {
        for (; item < end; item++) {
            const size_t sample = item / blocks, first = item % blocks * op->block_pixels;
            const size_t count = smaller(area - first, op->block_pixels);
            const float *x = (const float *)w->addresses[op->input] + sample * width * area + first;
            float *y = to.values ? to.values + (sample * area + first) * width : w->scratch;
            w->kernels->transpose(x, area, width, count, y, width);
            if (to.quantized)
                quantize_block(op, w, &to, y, sample * area + first, count);
        }
    }
}

static size_t block_bytes(const step *s, const kernel_set *kernels, const int64_t *capacity)
{
    (void)kernels;
    (void)capacity;
    const channels_last *op = s->data;
    return op->block_pixels * op->output.width * sizeof(float);
}

static bool moves_channels_last(const qrt_node *node)
{
    const qrt_attribute *perm = qrt_node_attribute(node, "perm");
    const size_t rank = node->inputs[0]->rank;
    for (size_t axis = 1; perm && axis + 1 < rank; axis++)
        if (perm->ints[axis] != (int64_t)axis + 1)
            return false;
    return perm && rank > 2 && perm->ints[0] == 0;
}

bool lower_any_transpose(lowering *l, const qrt_node *node)
{
    const size_t width = fixed_width(node->outputs[0]);
    if (starts_shuffle(l))
        return lower_shuffle(l);
    if (!width || !moves_channels_last(node))
        return lower_transpose(l, node);
    channels_last *op = lower_alloc(l, sizeof *op);
    if (!op)
        return false;
    op->x = node->inputs[0];
    op->input = lower_values(l, op->x);
    op->block_pixels = larger(BLOCK_ELEMENTS / width, LEAST_BLOCK_PIXELS);
    op->output = lower_output(l, node->outputs[0], width, false);
    const quantizer *q = &op->output.quantizer;
    const size_t quantized_bytes = l->program->device->isa.kernels->tiles->quantized_bytes;
    if (op->output.quantized && q->stride == width * quantized_bytes && !l->out_of_memory) {
        float *repeated = lower_floats(l, NULL, op->block_pixels * width, 0);
        for (size_t i = 0; repeated && i < op->block_pixels * width; i++)
            repeated[i] = q->multipliers[i % width];
        op->flat = (quantizer){.multipliers = repeated, .zero_point = q->zero_point};
    }
    lower_step(l, (step){.run = run_channels_last,
                         .scratch_bytes = block_bytes,
                         .data = op,
                         .node_count = 1,
                         .kernel = "transpose",
                         .precision = "fp32"});
    return true;
}
