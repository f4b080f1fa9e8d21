/* GroupNormalization, and the forms of LayerNormalization that rows.c declines. Each ends in a
 * chain (steps/tensor/chain.h), so the scale, the shift and any elementwise nodes after them are
 * one pass, which can also quantize. */
#include "steps/axis/lines.h"
#include "steps/steps.h"
#include "steps/tensor/chain.h"

#include <math.h>

#define DEFAULT_EPSILON 1e-5F

enum input { X, SCALE, BIAS };

static const formula mul_add = {FORMULA_TERNARY, .ternary = TERNARY_MUL_ADD, .source_count = 3};

/* ---- GroupNormalization ----
 * The first step finds each channel's moments over parts of a sample's pixels. The second merges
 * them into a factor and a shift for each sample and channel. The parts depend only on a sample's
 * size, so its result does not depend on the threads or the batch. */

enum { MOST_PARTS = 32, PART_PIXELS = 256, PART_ELEMENTS = 16384 };

typedef struct group_norm {
    const qrt_operand *x;
    size_t channels, groups;
    bool channels_last;
    float epsilon;
    slot_id inputs[BIAS + 1];
    slot_id moments;         /* [samples, parts, 2, channels]: the means, then the squares */
    slot_id factors, shifts; /* [samples, channels] */
    qrt_operand table;       /* the shape in which those two broadcast to x */
} group_norm;

static size_t channel_axis(const qrt_node *node)
{
    return axis_of(node->inputs[X], qrt_node_int(node, "axis", 1));
}

const char *claim_group_norm(const qrt_node *node)
{
    return node->inputs[X]->shape[channel_axis(node)] > 0 ? claim_floats(node)
                                                          : "the number of channels must be fixed";
}

static size_t part_count(const group_norm *op, size_t pixels)
{
    return smaller(larger(pixels / (op->channels_last ? PART_PIXELS : PART_ELEMENTS), 1),
                   MOST_PARTS);
}

static size_t pixel_count(const group_norm *op, const worker *w)
{
    return elements_in(w, op->x, 1, op->x->rank) / op->channels;
}

static void run_moments(const step *s, worker *w)
{
    const group_norm *op = s->data;
    const tensor_kernels *kernels = w->kernels->tensors;
    const size_t channels = op->channels, pixels = pixel_count(op, w),
                 parts = part_count(op, pixels);
    /* An item is one part of some channels, which are neighbours in memory. */
    const size_t most = op->channels_last ? smaller(channels, 2 * MOST_COLUMNS) : 1;
    const size_t strips = divide_up(channels, most);
    const size_t items = pixels ? extent(w, op->x->dims[0]) * parts * strips : 0;
    for (size_t item, end;
         take_span(w, items, pixels / parts * most * sizeof(float), &item, &end);) {
        for (; item < end; item++) {
            const size_t sample = item / (parts * strips), part = item % parts;
            const size_t channel = item / parts % strips * most,
                         first = part_start(pixels, parts, part);
            const size_t length = part_start(pixels, parts, part + 1) - first;
            const float *x =
                (const float *)w->addresses[op->inputs[X]] + sample * pixels * channels;
            float *means = (float *)w->addresses[op->moments] +
                           (sample * parts + part) * 2 * channels + channel;
            if (op->channels_last)
                kernels->column_moments((matrix){x + first * channels + channel, length,
                                                 smaller(channels - channel, most), channels},
                                        means, means + channels);
            else
                kernels->row_moments(x + channel * pixels + first, length, means, means + channels);
        }
    }
}

/* `shares` has each part's fraction of a group's elements, for one channel. */
static void merge_group(const group_norm *op, const worker *w, size_t index, size_t pixels,
                        const double *shares)
{
    const size_t channels = op->channels, width = channels / op->groups,
                 parts = part_count(op, pixels);
    const size_t sample = index / op->groups, first = index % op->groups * width;
    const float *means =
        (const float *)w->addresses[op->moments] + sample * parts * 2 * channels + first;
    double mean = 0, between = 0, within = 0;
    for (size_t part = 0; part < parts; part++)
        for (size_t c = 0; c < width; c++)
            mean += means[part * 2 * channels + c] * shares[part];
    for (size_t part = 0; part < parts; part++, means += 2 * channels) {
        for (size_t c = 0; c < width; c++) {
            between += (means[c] - mean) * (means[c] - mean) * shares[part];
            within += means[channels + c];
        }
    }
    const double inverse = 1 / sqrt(between + within / (double)(pixels * width) + op->epsilon);
    const float *scale = w->addresses[op->inputs[SCALE]], *bias = w->addresses[op->inputs[BIAS]];
    float *factors = w->addresses[op->factors], *shifts = w->addresses[op->shifts];
    for (size_t c = first, at = sample * channels + first; c < first + width; c++, at++) {
        factors[at] = (float)(scale[c] * inverse);
        shifts[at] = (float)(bias[c] - mean * factors[at]);
    }
}

static void run_merge(const step *s, worker *w)
{
    const group_norm *op = s->data;
    const size_t pixels = pixel_count(op, w), parts = part_count(op, pixels),
                 width = op->channels / op->groups;
    if (!pixels)
        return;
    double shares[MOST_PARTS] = {0};
    for (size_t part = 0; part < parts; part++)
        shares[part] =
            (double)(part_start(pixels, parts, part + 1) - part_start(pixels, parts, part)) /
            (double)(pixels * width);
    const size_t count = extent(w, op->x->dims[0]) * op->groups;
    for (size_t index, end; take_span(w, count, parts * width * 2 * sizeof(double), &index, &end);)
        for (; index < end; index++)
            merge_group(op, w, index, pixels, shares);
}

bool lower_group_norm(lowering *l, const qrt_node *node)
{
    group_norm *op = lower_alloc(l, sizeof *op);
    if (!op)
        return false;
    const qrt_operand *x = node->inputs[X];
    const size_t axis = channel_axis(node), channels = (size_t)x->shape[axis];
    *op = (group_norm){x,
                       channels,
                       (size_t)qrt_node_int(node, "num_groups", (int64_t)channels),
                       axis + 1 == x->rank,
                       qrt_node_float(node, "epsilon", DEFAULT_EPSILON),
                       .inputs = {lower_values(l, x)},
                       .table = *x};
    op->table.buffer = op->table.count = -1;
    for (size_t i = 1; i < x->rank; i++)
        op->table.shape[i] = i == axis ? x->shape[i] : 1;
    const size_t pixels = fixed_elements(x, 1, x->rank) / channels;
    const slot table = {.count = x->dims[0], .unit = 1, .unit_bytes = channels * sizeof(float)};
    slot moments = table;
    moments.unit_bytes *= 2 * (pixels ? part_count(op, pixels) : MOST_PARTS);

    lower_step(l, (step){.run = run_moments, .data = op, .sized_by = x});
    op->moments = lower_temporary(l, moments);
    op->inputs[SCALE] = lower_values(l, node->inputs[SCALE]);
    op->inputs[BIAS] = lower_values(l, node->inputs[BIAS]);
    lower_step(l, (step){.run = run_merge, .data = op, .sized_by = x});
    op->factors = lower_temporary(l, table);
    op->shifts = lower_temporary(l, table);
    const chain_link apply = {mul_add, .sources = {{x, .slot = op->inputs[X]},
                                                   {&op->table, .slot = op->factors},
                                                   {&op->table, .slot = op->shifts}}};
    return lower_chain_from(l, &apply, "group_norm");
}

/* ---- LayerNormalization and RMSNormalization, over any trailing axes ---- */

typedef struct any_norm {
    const qrt_operand *x;
    size_t axis;
    float epsilon;
    bool uncentred;
    slot_id input, output;
} any_norm;

const char *claim_any_layer_norm(const qrt_node *node)
{
    for (size_t i = 1; i < node->output_count; i++)
        if (node->outputs[i])
            return "no kernel for the optional outputs";
    return claim_floats(node);
}

static void run_standardize(const step *s, worker *w)
{
    const any_norm *op = s->data;
    const size_t width = elements_in(w, op->x, op->axis, op->x->rank);
    const size_t rows = width ? extent(w, op->x->count) / width : 0;
    for (size_t row, end; take_span(w, rows, width * sizeof(float), &row, &end);) {
        for (; row < end; row++) {
            const float *x = (const float *)w->addresses[op->input] + row * width;
            float mean, squares;
            w->kernels->tensors->row_moments(x, width, &mean, &squares);
            const float variance = squares / (float)width + (op->uncentred ? mean * mean : 0);
            const affine standard = {.shift = op->uncentred ? 0 : -mean,
                                     .slope = 1 / sqrtf(variance + op->epsilon),
                                     .low = -INFINITY,
                                     .high = INFINITY};
            w->kernels->affine(&standard, x, width,
                               (float *)w->addresses[op->output] + row * width);
        }
    }
}

bool lower_any_layer_norm(lowering *l, const qrt_node *node)
{
    any_norm *op = lower_alloc(l, sizeof *op);
    if (!op)
        return false;
    const qrt_operand *x = node->inputs[X], *y = node->outputs[0],
                      *bias = qrt_node_input(node, BIAS);
    *op = (any_norm){x,
                     axis_of(x, qrt_node_int(node, "axis", -1)),
                     qrt_node_float(node, "epsilon", DEFAULT_EPSILON),
                     is_op(node, "RMSNormalization"),
                     lower_values(l, x),
                     lower_values(l, y)};
    lower_step(l, (step){.run = run_standardize, .data = op, .sized_by = x});
    const formula mul = {FORMULA_BINARY, .binary = BINARY_MUL, .source_count = 2};
    const chain_link apply = {
        bias ? mul_add : mul,
        .sources = {{y, .slot = op->output}, {.operand = node->inputs[SCALE]}, {.operand = bias}}};
    return lower_chain_from(l, &apply, op->uncentred ? "rms_norm" : "layer_norm");
}
