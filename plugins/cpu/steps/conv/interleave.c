/* Finds the interleaving after a Conv (see convolution.h), and stores a Conv's results. */
#include "steps/conv/convolution.h"

/* The node `distance` after the one being lowered, if it is an `op` and the only reader of `v`. */
static const qrt_node *sole_reader(const lowering *l, size_t distance, const char *op,
                                   const qrt_operand *v)
{
    const qrt_partition *part = l->program->partition;
    const size_t index = l->node + distance;
    if (index >= part->node_count || !dies_at(l, v, index))
        return NULL;
    const qrt_node *node = part->nodes[index];
    const qrt_operand *x = node->inputs[0];
    return strcmp(node->op, op) == 0 && x->buffer == v->buffer && !x->quant ? node : NULL;
}

/* Matches [B, pixels..., channel, phases...] or [B, pixels..., phases..., channel] going to
 * [B, (pixel, phase)..., channel]. */
static bool read_transpose(const qrt_node *node, const qrt_operand *y, interleaving *found)
{
    const qrt_operand *x = node->inputs[0];
    const qrt_attribute *perm = qrt_node_attribute(node, "perm");
    const size_t rank = y->rank - 2;
    if (!perm || x->rank != 2 * rank + 2 || perm->ints[0] != 0 || x->dims[0] != y->dims[0])
        return false;
    found->phase_is_minor = perm->ints[x->rank - 1] == (int64_t)rank + 1;
    for (size_t i = 0; i < rank; i++) {
        const size_t phase = rank + 1 + found->phase_is_minor + i;
        if (perm->ints[1 + 2 * i] != (int64_t)i + 1 || perm->ints[2 + 2 * i] != (int64_t)phase ||
            x->dims[1 + i] != y->dims[1 + i] || x->shape[phase] < 1)
            return false;
        found->factors[IMAGE_AXES - rank + i] = (size_t)x->shape[phase];
        found->phases *= (size_t)x->shape[phase];
    }
    return fixed_width(node->outputs[0]) * found->phases == fixed_width(y);
}

/* Adds a Slice to `found` if it only crops the pixels of an image of this rank. */
static bool read_crop(const qrt_node *node, size_t rank, interleaving *found)
{
    enum { STARTS = 1, AXES = 3, STEPS };
    const qrt_operand *x = node->inputs[0];
    interleaving cropped = *found;
    if (x->rank != rank || fixed_width(x) != fixed_width(found->result) ||
        !is_integer_list(node->inputs[STARTS]) ||
        (found->uncropped && memcmp(x->dims, found->result->dims, rank * sizeof *x->dims) != 0))
        return false;
    for (size_t i = 0; i < fixed_width(node->inputs[STARTS]); i++) {
        const size_t axis = axis_of(x, integer_at(qrt_node_input(node, AXES), i, (int64_t)i));
        const int64_t start = integer_at(node->inputs[STARTS], i, 0);
        if (axis == 0 || axis + 1 == rank || start < 0 || start > INT32_MAX ||
            integer_at(qrt_node_input(node, STEPS), i, 1) != 1)
            return false;
        cropped.starts[IMAGE_AXES + 1 + axis - rank] += (size_t)start;
    }
    cropped.uncropped = found->uncropped ? found->uncropped : x;
    cropped.result = node->outputs[0];
    cropped.node_count++;
    *found = cropped;
    return true;
}

interleaving find_interleaving(const lowering *l, const qrt_node *conv)
{
    const qrt_operand *y = conv->outputs[0];
    const interleaving none = {.factors = {1, 1, 1}, .phases = 1, .result = y};
    const qrt_node *next = sole_reader(l, 1, "Transpose", y);
    interleaving found = none;
    if (!next || qrt_node_input(conv, RESIDUAL) || !read_transpose(next, y, &found))
        return none;
    const size_t groups = (size_t)qrt_node_int(conv, "group", 1);
    if (groups > 1 && (!found.phase_is_minor || fixed_width(next->outputs[0]) % groups != 0))
        return none;
    found.node_count = 1;
    found.result = next->outputs[0];
    do
        next = sole_reader(l, 1 + found.node_count, "Slice", found.result);
    while (next && read_crop(next, y->rank, &found));
    return found;
}

void join_phases(lowering *l, convolution *c)
{
    quantizer *q = &c->output.quantizer;
    const size_t width = c->output.width, count = width * c->interleaving.factors[ACROSS];
    const size_t bytes = l->program->device->isa.kernels->tiles->quantized_bytes;
    const size_t residual_bytes = c->epilogue.residual_is_quantized ? bytes : sizeof(float);
    if (is_stored_plainly(c) || c->interleaving.uncropped || c->groups > 1 || l->out_of_memory ||
        (c->output.quantized && q->stride != width * bytes) ||
        (c->residual && c->epilogue.residual_stride != width * residual_bytes))
        return;
    c->interleaving.joined = true;
    float *repeated = c->output.quantized ? lower_floats(l, NULL, count, 0) : NULL;
    for (size_t i = 0; repeated && i < count; i++)
        repeated[i] = q->multipliers[i % width];
    q->multipliers = repeated;
}

/* Where a packed column goes. Within a "span" of columns, those of each phase are together. */
typedef struct column_place {
    size_t phase, channel;
    size_t together; /* the columns, from this one on, of the same phase and consecutive channels */
} column_place;

static column_place place_of(const convolution *c, size_t column)
{
    const size_t span = c->depthwise ? all_columns(c) : c->group_outputs;
    const size_t channels = span / c->interleaving.phases, within = column % channels;
    return (column_place){column % span / channels, column / span * channels + within,
                          channels - within};
}

size_t folded_pixel(const convolution *c, size_t column)
{
    const size_t across = c->interleaving.factors[ACROSS];
    return place_of(c, column).phase % across / (across / c->fold);
}

size_t source_column(const convolution *c, size_t column)
{
    const interleaving *in = &c->interleaving;
    if (c->fold == 1 && !in->phase_is_minor)
        return column;
    /* The node has the phases of one of the folded pixels. */
    const column_place place = place_of(c, column);
    const size_t across = in->factors[ACROSS] / c->fold;
    const size_t phase = place.phase / in->factors[ACROSS] * across + place.phase % across;
    return in->phase_is_minor ? place.channel * (in->phases / c->fold) + phase
                              : phase * (all_columns(c) / in->phases) + place.channel;
}

/* Pixels of the interleaved image, a fixed distance apart. */
typedef struct pixel_series {
    size_t first, count;
    bool kept;
} pixel_series;

/* Returns the first pixels of `s` that the Slices all keep or all drop, as pixels of the result. */
static pixel_series crop(const conv_output *o, pixel_series s, size_t pitch)
{
    const interleaving *in = &o->layer->interleaving;
    size_t rest = s.first, inner = 1;
    s.first = 0;
    for (size_t axis = in->result->rank - 2, i = ACROSS; axis > 0; axis--, i--) {
        const size_t whole = extent(o->worker, in->uncropped->dims[axis]);
        const size_t length = extent(o->worker, in->result->dims[axis]), at = rest % whole;
        const size_t start = in->starts[i], end = start + length;
        if (i == ACROSS) {
            const size_t limit = at < start ? start : at < end ? end : whole;
            s.count = smaller(s.count, divide_up(smaller(limit, whole) - at, pitch));
        }
        s.kept = s.kept && at >= start && at < end;
        s.first += (at - start) * inner;
        inner *= length;
        rest /= whole;
    }
    s.first += rest * inner;
    return s;
}

/* The index, in the interleaved image, of the first phase of the Conv's pixel `x` of `line`. */
static size_t interleaved_pixel(const conv_output *o, output_line line, size_t x)
{
    const size_t *factors = o->layer->interleaving.factors;
    const window_axis *axes = o->opened->axes;
    const size_t plane = (line.sample * axes[DEEP].output + line.z) * factors[DEEP];
    const size_t row = (plane * axes[DOWN].output + line.y) * factors[DOWN];
    return row * o->line_pixels + x * factors[ACROSS];
}

/* The distance from a pixel's first phase to `phase`, in the interleaved image. */
static size_t phase_offset(const conv_output *o, size_t phase)
{
    const size_t *factors = o->layer->interleaving.factors;
    const window_axis *axes = o->opened->axes;
    const size_t lines = phase / factors[ACROSS];
    const size_t planes = lines < factors[DOWN] ? 0 : lines / factors[DOWN];
    const size_t row = lines + planes * (axes[DOWN].output - 1) * factors[DOWN];
    return row * o->line_pixels + phase % factors[ACROSS];
}

/* The epilogue whose row r is pixel `first + r * pitch`. */
static window_epilogue spaced_epilogue(window_epilogue e, size_t first, size_t pitch)
{
    sink *to = &e.sink;
    e.residual = e.residual ? e.residual + first * e.residual_stride : NULL;
    to->values = to->values ? to->values + first * to->width : NULL;
    to->quantized = to->quantized ? to->quantized + first * to->quantizer.stride : NULL;
    e.residual_stride *= pitch;
    to->width *= pitch;
    to->quantizer.stride *= pitch;
    return e;
}

void store_spaced_sums(const conv_output *o, const int32_t *sums, size_t row, size_t rows,
                       size_t pitch, size_t column, size_t columns)
{
    const window_epilogue e = spaced_epilogue(o->epilogue, row, pitch);
    o->worker->kernels->windows->finish(&e, sums, 0, rows, column, columns);
}

/* `place.together` columns from `column` on are stored, for the pixels of `s`. */
static void store_series(const conv_output *o, const int32_t *sums, pixel_series s, size_t column,
                         column_place place)
{
    window_epilogue e =
        spaced_epilogue(o->epilogue, s.first, o->layer->interleaving.factors[ACROSS]);
    e.bias += column - place.channel;
    e.scales = e.scales ? e.scales + (column - place.channel) : NULL;
    o->worker->kernels->windows->finish(&e, sums, 0, s.count, place.channel, place.together);
}

static void store_phase(const conv_output *o, const int32_t *sums, pixel_series all, size_t column,
                        column_place place)
{
    const interleaving *in = &o->layer->interleaving;
    all.first += phase_offset(o, place.phase);
    while (all.count) {
        const pixel_series s = in->uncropped ? crop(o, all, in->factors[ACROSS]) : all;
        if (s.kept)
            store_series(o, sums, s, column, place);
        sums += s.count * STRIP_COLUMNS;
        all.first += s.count * in->factors[ACROSS];
        all.count -= s.count;
    }
}

/* As place_of, but joined phases count as further channels of the first. */
static column_place stored_place(const convolution *c, size_t column)
{
    if (!c->interleaving.joined)
        return place_of(c, column);
    const size_t pitch = c->interleaving.factors[ACROSS], channels = pitch * c->output.width;
    return (column_place){column / channels * pitch, column % channels,
                          channels - column % channels};
}

static void store_line(const conv_output *o, const int32_t *sums, pixel_series s, size_t column,
                       size_t columns)
{
    for (size_t done = 0; done < columns;) {
        column_place place = stored_place(o->layer, column + done);
        place.together = smaller(place.together, columns - done);
        store_phase(o, sums + done, s, column + done, place);
        done += place.together;
    }
}

void store_sums(const conv_output *o, const int32_t *sums, size_t row, size_t rows, size_t column,
                size_t columns)
{
    const convolution *c = o->layer;
    if (is_stored_plainly(c)) {
        finish_with_tail(o->queue, &o->epilogue, sums, &(tail_block){row, rows, column, columns});
        return;
    }
    const size_t width = o->opened->axes[ACROSS].output, pitch = c->interleaving.factors[ACROSS];
    const size_t left_over = o->line_pixels % pitch;
    output_line line = line_at(o->opened, row / width);
    for (size_t x = row % width; rows; x = 0, advance_line(o->opened, &line)) {
        const size_t count = smaller(rows, width - x);
        /* The last row of a folded line may have only some of its pixels. */
        const size_t whole = count - (left_over && x + count == width);
        store_line(o, sums, (pixel_series){interleaved_pixel(o, line, x), whole, true}, column,
                   columns);
        for (size_t i = 0; whole < count && i < columns; i += pitch * c->output.width)
            store_line(o, sums + whole * STRIP_COLUMNS + i,
                       (pixel_series){interleaved_pixel(o, line, x + whole), 1, true}, column + i,
                       left_over * c->output.width);
        sums += count * STRIP_COLUMNS;
        rows -= count;
    }
}
