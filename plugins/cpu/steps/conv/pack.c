/* Packs the weights of all convolutions, as convolution.h describes. */
#include "pages.h"
#include "steps/conv/convolution.h"
#include "steps/steps.h"

#include <math.h>
#include <stdlib.h>

typedef struct packing {
    const lowering *lowering;
    _Atomic size_t taken;
} packing;

static size_t column_length(const qrt_operand *weight)
{
    size_t length = 1;
    for (size_t axis = 1; axis < weight->rank; axis++)
        length *= (size_t)weight->shape[axis];
    return length;
}

/* One output channel's integers. Flipping the top bit makes unsigned ones signed. */
typedef struct integer_column {
    const uint8_t *bytes;
    uint8_t flip;
    int32_t zero_point;
} integer_column;

static integer_column integers_of(const qrt_operand *weight, const void *source, size_t column)
{
    const qrt_quant *q = weight->quant;
    const uint8_t flip = weight->type == QRT_U8 ? SIGNED_QUANTIZED_OFFSET : 0;
    return (integer_column){(const uint8_t *)source + column * column_length(weight), flip,
                            zero_point_at(q, q->granularity == QRT_PER_CHANNEL ? column : 0) -
                                flip};
}

static int32_t centred_at(const integer_column *from, size_t index)
{
    return (int8_t)(from->bytes[index] ^ from->flip) - from->zero_point;
}

static const void *read_filter(weight_reader *reader, const qrt_operand *weight)
{
    return read_weights(reader, weight, 0, (size_t)weight->shape[0] * column_length(weight));
}

size_t weight_passes(const lowering *l, const qrt_operand *weight)
{
    if (weight->type == QRT_I8 && !weight->quant->zero_points)
        return 1;
    weight_reader reader = weight_reader_for(l);
    const void *source = read_filter(&reader, weight);
    const size_t length = column_length(weight);
    size_t passes = 1;
    for (size_t column = 0; source && column < (size_t)weight->shape[0]; column++) {
        const integer_column from = integers_of(weight, source, column);
        int32_t least = 0, greatest = 0;
        for (size_t i = 0; i < length; i++) {
            const int32_t centred = centred_at(&from, i);
            least = centred < least ? centred : least;
            greatest = centred > greatest ? centred : greatest;
        }
        passes = larger(passes, larger(divide_up((size_t)-least, -INT8_MIN),
                                       divide_up((size_t)greatest, INT8_MAX)));
    }
    weight_reader_release(&reader);
    return passes;
}

static int32_t within_byte(int32_t number)
{
    return number < INT8_MIN ? INT8_MIN : number > INT8_MAX ? INT8_MAX : number;
}

/* One column of one panel. The file orders its weights by channel and then by tap. */
typedef struct packed_column {
    const convolution *layer;
    const void *source; /* all of the layer's weights */
    size_t column, taps, run_taps;
    size_t first_tap; /* where the column's window starts in each row of a folded one */
    char *first_step;
    size_t step_bytes; /* from one k-step to the next */
} packed_column;

/* Packs one column of int8 weights, and returns their sum. */
static int32_t pack_integers(const packed_column *p)
{
    const convolution *c = p->layer;
    const integer_column from = integers_of(c->weight, p->source, p->column);
    const size_t inputs = c->group_inputs, taps = p->taps, step_bytes = p->step_bytes;
    const size_t shift = c->step_depth == STEP_BYTES ? 2 : 1, mask = c->step_depth - 1;
    const size_t width = c->window.axes[ACROSS].size;
    const size_t widening = folded_axis(c, c->window.axes[ACROSS]).size - width;
    const size_t lead = c->column_steps ? first_channel(c, p->column) & mask : 0;
    int32_t sum = 0;
    for (size_t pass = 0; pass < c->passes; pass++) {
        for (size_t tap = 0; tap < taps; tap++) {
            const size_t folded = tap + tap / width * widening + p->first_tap;
            const size_t run = pass * (c->runs / c->passes) + folded / p->run_taps;
            char *to = p->first_step + run * c->run_steps * step_bytes;
            size_t place = lead + folded % p->run_taps * inputs;
            const size_t source =
                c->stacked ? tap % p->run_taps * (taps / p->run_taps) + tap / p->run_taps : tap;
            for (size_t i = 0; i < inputs; i++, place++) {
                int32_t rest = centred_at(&from, i * taps + source);
                for (size_t earlier = 0; earlier < pass; earlier++)
                    rest -= within_byte(rest);
                sum += within_byte(rest);
                to[(place >> shift) * step_bytes + (place & mask)] = (char)within_byte(rest);
            }
        }
    }
    return sum;
}

static void pack_floats(const packed_column *p)
{
    const convolution *c = p->layer;
    const qrt_operand *weight = c->weight;
    const size_t inputs = c->group_inputs, taps = p->taps, step_bytes = p->step_bytes;
    const char *floats = p->source;
    const integer_column from =
        weight->quant ? integers_of(weight, p->source, p->column) : (integer_column){0};
    const float factor = c->sum_factor * (weight->quant ? weight_scale(weight, p->column) : 1);
    char *to = p->first_step;
    for (size_t tap = 0; tap < taps; tap++) {
        for (size_t i = 0; i < inputs; i++, to += step_bytes) {
            float number;
            if (weight->quant)
                number = (float)centred_at(&from, i * taps + tap);
            else
                memcpy(&number, floats + ((p->column * inputs + i) * taps + tap) * sizeof number,
                       sizeof number);
            number *= factor;
            memcpy(to, &number, sizeof number);
        }
    }
}

/* Whether every weight of the strip's k-step `index` is zero. */
static bool is_zero_step(const convolution *c, strip s, size_t panel_columns, size_t index)
{
    const size_t width = round_up(s.columns, c->lanes);
    for (size_t panel = 0; panel < width; panel += panel_columns) {
        const size_t bytes = smaller(width - panel, panel_columns) * lane_bytes(c);
        const char *weights = s.weights + panel * column_bytes(c) + index * bytes;
        if (weights[0] || memcmp(weights, weights + 1, bytes - 1) != 0)
            return false;
    }
    return true;
}

/* Cutting a run short costs a pass over the sums, so that is done only if it saves half of it. */
static void find_live_steps(const convolution *c, strip s, size_t panel_columns)
{
    for (size_t run = 0; run < c->runs; run++) {
        const size_t first = run * c->run_steps;
        index_range live = {0, c->run_steps};
        while (live.end && is_zero_step(c, s, panel_columns, first + live.end - 1))
            live.end--;
        while (live.first < live.end && is_zero_step(c, s, panel_columns, first + live.first))
            live.first++;
        if (2 * (live.end - live.first) <= c->run_steps)
            s.live[run] = live;
    }
}

void pack_strip(const convolution *c, const void *source, strip s, const tile_set *tiles)
{
    const size_t panel_columns = tiles->panel_columns;
    const size_t width = round_up(s.columns, c->lanes);
    memset(s.weights, 0, s.bytes);
    for (size_t lane = 0; lane < s.columns; lane++) {
        const size_t panel = lane - lane % panel_columns;
        const packed_column p = {
            .layer = c,
            .source = source,
            .column = source_column(c, s.column + lane),
            .taps = column_length(c->weight) / c->group_inputs,
            .run_taps = c->run_length / c->group_inputs,
            .first_tap = folded_pixel(c, s.column + lane) * c->window.axes[ACROSS].stride,
            .first_step = s.weights + panel * column_bytes(c) + (lane - panel) * lane_bytes(c),
            .step_bytes = smaller(width - panel, panel_columns) * lane_bytes(c)};
        if (c->input.is_quantized)
            s.start[lane] = (tiles->quantized_offset - c->input.zero_point) * pack_integers(&p);
        else
            pack_floats(&p);
    }
}

void fill_padding(const convolution *c, int32_t zero_point, char *to)
{
    if (c->input.element_bytes == sizeof(int16_t))
        for (size_t i = 0; i < padding_length(c); i++)
            ((int16_t *)to)[i] = (int16_t)zero_point;
    else
        memset(to, zero_point, padding_length(c) * c->input.element_bytes);
}

void pack_bias(const convolution *c, const void *bias, float *to)
{
    for (size_t i = 0; i < all_columns(c); i++) {
        memcpy(&to[i], (const char *)bias + source_column(c, i) * sizeof *to, sizeof *to);
        to[i] *= c->sum_factor;
    }
}

/* Whether the integer weights are within the limits of kernels/winograd.h. */
static bool has_small_integers(const convolution *c, const void *source)
{
    const size_t length = column_length(c->weight);
    for (size_t column = 0; column < all_columns(c); column++) {
        const integer_column from = integers_of(c->weight, source, column);
        int32_t sum = 0, total = 0, greatest = 0;
        for (size_t i = 0; i < length; i++) {
            const int32_t weight = centred_at(&from, i), size = abs(weight);
            sum += weight;
            total += size;
            greatest = size > greatest ? size : greatest;
        }
        if (greatest > WINOGRAD_MAX_WEIGHT || (total + abs(sum)) / 2 > WINOGRAD_MAX_SUM)
            return false;
    }
    return true;
}

/* An FP32 layer whose weights are all whole numbers may be counting, as ConvInteger does. It then
 * relies on exact sums, which Winograd's transforms would round. */
static bool has_fractions(const convolution *c)
{
    for (size_t at = 0; at < packed_columns(c) * column_bytes(c); at += sizeof(float)) {
        float weight;
        memcpy(&weight, c->weights + at, sizeof weight);
        if (weight != truncf(weight))
            return true;
    }
    return false;
}

static void pack_layer(convolution *c, const void *source, const tile_set *tiles)
{
    fault_in(c->weights, packed_bytes(c));
    for (size_t i = 0; i < c->groups * c->group_strips; i++) {
        pack_strip(c, source, strip_at(c, i), tiles);
        if (!c->depthwise && !c->column_steps)
            find_live_steps(c, strip_at(c, i), tiles->panel_columns);
    }
    if (c->suits_winograd)
        c->suits_winograd =
            c->input.is_quantized ? has_small_integers(c, source) : has_fractions(c);
}

static void pack_layers(void *context, size_t thread)
{
    (void)thread;
    packing *job = context;
    weight_reader reader = weight_reader_for(job->lowering);
    const tile_set *tiles = job->lowering->program->device->isa.kernels->tiles;
    size_t index = 0, mine = job->taken++;
    for (convolution *c = job->lowering->first_convolution; c; c = c->next) {
        if (index++ != mine)
            continue;
        const void *source = read_filter(&reader, c->weight);
        if (source)
            pack_layer(c, source, tiles);
        mine = job->taken++;
    }
    weight_reader_release(&reader);
}

size_t convolution_weight_bytes(const lowering *l)
{
    size_t bytes = 0;
    for (const convolution *c = l->first_convolution; c; c = c->next)
        bytes += packed_bytes(c);
    return bytes;
}

void pack_convolutions(const lowering *l, char *memory, qrt_team *team)
{
    for (convolution *c = l->first_convolution; c; c = c->next) {
        c->weights = memory;
        memory += packed_bytes(c);
    }
    team->enter(team, pack_layers, &(packing){.lowering = l});
}
