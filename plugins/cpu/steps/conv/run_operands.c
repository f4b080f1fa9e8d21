/* The steps before a Conv that prepare what only a run knows: an input with a per-run scale
 * (QRT_PER_RUN), and weights or a bias that are not constants. */
#include "steps/conv/convolution.h"
#include "steps/steps.h"

enum {
    MOST_PARTS = 128,       /* into which the input is divided among the threads */
    LEAST_PART = 8192,      /* in elements */
    ELEMENTS_AT_ONCE = 1024 /* for each call of the kernel that quantizes */
};

/* The bytes of an array of floats or sums for every column, padded as kernels.h asks. */
static size_t column_array_bytes(const convolution *c)
{
    return round_up((packed_columns(c) + STRIP_COLUMNS) * sizeof(float), CACHE_LINE);
}

/* Adds a slot of a fixed size, which the latest step writes. */
static slot_id add_fixed_slot(lowering *l, const convolution *c, size_t bytes)
{
    size_t count = 1;
    for (size_t axis = 0; axis < c->weight->rank; axis++)
        count *= (size_t)c->weight->shape[axis];
    return lower_temporary(l,
                           (slot){.count = c->weight->count, .unit = count, .unit_bytes = bytes});
}

/* ---- A per-run scale ---- */

/* The contents of the slot `scaling`, in order. */
typedef struct scaling {
    interval *ranges; /* of each part of the input */
    int32_t *start;
    float *scales;
    char *padding;
} scaling;

static size_t scaling_bytes(const convolution *c)
{
    return MOST_PARTS * sizeof(interval) + 2 * column_array_bytes(c) +
           padding_length(c) * c->input.element_bytes;
}

static scaling scaling_in(const convolution *c, const worker *w)
{
    interval *ranges = w->addresses[c->late.scaling];
    char *arrays = (char *)(ranges + MOST_PARTS);
    return (scaling){ranges, (int32_t *)arrays, (float *)(arrays + column_array_bytes(c)),
                     arrays + 2 * column_array_bytes(c)};
}

/* With this zero point, packing makes each initial sum minus the sum of the column's weights. */
image_view per_run_image(const lowering *l, const qrt_operand *x)
{
    const tile_set *tiles = l->program->device->isa.kernels->tiles;
    return (image_view){.stride = fixed_width(x) * tiles->quantized_bytes,
                        .element_bytes = tiles->quantized_bytes,
                        .is_quantized = true,
                        .zero_point = tiles->quantized_offset + 1,
                        .scale = 1};
}

static size_t part_count(size_t elements)
{
    return smaller(divide_up(elements, LEAST_PART), MOST_PARTS);
}

/* Parts start at whole cache lines of the quantized values. */
static size_t first_element(size_t elements, size_t part)
{
    return smaller(round_up(part_start(elements, part_count(elements), part), CACHE_LINE),
                   elements);
}

static void find_ranges(const step *s, worker *w)
{
    const convolution *c = s->data;
    const float *x = w->addresses[c->late.x];
    const size_t count = extent(w, c->window.x->count);
    for (size_t part; take_item(w, part_count(count), &part);) {
        const size_t first = first_element(count, part);
        scaling_in(c, w).ranges[part] =
            w->kernels->range(x + first, first_element(count, part + 1) - first);
    }
}

static void write_scaling(const convolution *c, const worker *w, const quantizer *q)
{
    const scaling to = scaling_in(c, w);
    for (size_t i = 0; i < packed_columns(c); i++)
        to.start[i] = c->start[i] * (q->zero_point - w->kernels->tiles->quantized_offset);
    for (size_t i = 0; i < all_columns(c) + STRIP_COLUMNS; i++)
        to.scales[i] = c->epilogue.scales[i] * q->run_scale;
    fill_padding(c, q->zero_point, to.padding);
}

static void quantize_part(const convolution *c, const worker *w, const quantizer *q, size_t part)
{
    float multipliers[ELEMENTS_AT_ONCE + STRIP_COLUMNS];
    for (size_t i = 0; i < ELEMENTS_AT_ONCE + STRIP_COLUMNS; i++)
        multipliers[i] = 1 / q->run_scale;
    const quantizer flat = {.multipliers = multipliers, .zero_point = q->zero_point};
    const float *x = w->addresses[c->late.x];
    uint8_t *to = w->addresses[c->input.slot];
    const size_t count = extent(w, c->window.x->count), end = first_element(count, part + 1);
    for (size_t i = first_element(count, part); i < end; i += ELEMENTS_AT_ONCE)
        w->kernels->quantize(&flat, x + i, smaller(end - i, ELEMENTS_AT_ONCE),
                             to + i * c->input.element_bytes);
}

static void quantize_input(const step *s, worker *w)
{
    const convolution *c = s->data;
    const size_t parts = part_count(extent(w, c->window.x->count));
    for (size_t item; take_item(w, parts + 1, &item);) {
        const quantizer q = choose_run_params((quantizer){0}, scaling_in(c, w).ranges, parts);
        if (item < parts)
            quantize_part(c, w, &q, item);
        else
            write_scaling(c, w, &q);
    }
}

static void lower_scaling(lowering *l, convolution *c)
{
    c->late.x = lower_values(l, c->window.x);
    lower_step(l, (step){.run = find_ranges, .data = c});
    lower_keep_alive(l, c->late.x);
    c->late.scaling = add_fixed_slot(l, c, scaling_bytes(c));
    c->input.slot = lower_temporary(
        l, (slot){.count = c->window.x->count, .unit = 1, .unit_bytes = c->input.element_bytes});
    lower_step(l, (step){.run = quantize_input, .data = c});
}

/* ---- Weights and a bias. Their slot holds the bias, and then the packed weights. ---- */

static void pack_parameters(const step *s, worker *w)
{
    const convolution c = with_run_operands(s->data, w);
    const size_t strips = c.late.weight ? c.groups * c.group_strips : 0;
    for (size_t item; take_item(w, strips + (c.late.bias != 0), &item);) {
        if (item < strips) {
            pack_strip(&c, w->addresses[c.late.weight], strip_at(&c, item), w->kernels->tiles);
        } else {
            float *bias = memset(w->addresses[c.late.parameters], 0, column_array_bytes(&c));
            pack_bias(&c, w->addresses[c.late.bias], bias);
        }
    }
}

void lower_run_operands(lowering *l, convolution *c, const qrt_operand *bias)
{
    if (is_per_run(c->window.x))
        lower_scaling(l, c);
    c->late.weight = c->weight->constant ? 0 : lower_values(l, c->weight);
    c->late.bias = !bias || bias->constant ? 0 : lower_values(l, bias);
    if (c->late.weight || c->late.bias) {
        lower_step(l, (step){.run = pack_parameters, .data = c});
        c->late.parameters =
            add_fixed_slot(l, c, column_array_bytes(c) + (c->late.weight ? packed_bytes(c) : 0));
    }
    lower_keep_alive(l, c->late.scaling);
}

convolution with_run_operands(const convolution *c, const worker *w)
{
    convolution now = *c;
    if (c->late.scaling) {
        const scaling found = scaling_in(c, w);
        now.start = found.start;
        now.epilogue.scales = found.scales;
        now.padding = found.padding;
    }
    if (c->late.bias)
        now.epilogue.bias = w->addresses[c->late.parameters];
    if (c->late.weight)
        now.weights = (char *)w->addresses[c->late.parameters] + column_array_bytes(c);
    return now;
}
