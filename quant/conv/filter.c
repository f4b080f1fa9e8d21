#include "quant/conv/filter.h"

#include "core/base/file.h"
#include "quant/parallel.h"

/* Files hold the bias as a whole number of the sums' steps. Up to this many, a float that is such a
 * multiple gives the number back. */
#define MAX_BIAS_STEPS 0x1p21

typedef struct rounding {
    const layer_settings *settings;
    const filter_input *input;
    size_t outputs, group_outputs, inputs, taps; /* `inputs` are those of one group */
    float *floats;                               /* [outputs, inputs, taps]; left as the errors */
    int8_t *integers;
    float *scales, *bias;
    int32_t *zero_points;
    double *noise, *signal; /* by output channel */
} rounding;

/* ---- Scales ---- */

/* The extremes of each channel, rounded as a weight of two rows, get the scales that it would. */
static void choose_scales(const workshop *w, arena *scratch, rounding *r)
{
    const size_t length = r->inputs * r->taps;
    const matrix extremes = {2, r->outputs, ARENA_NEW(scratch, float, 2 * r->outputs)};
    for (size_t m = 0; m < r->outputs; m++) {
        const interval range = interval_of(r->floats + m * length, length);
        extremes.data[m] = range.low;
        extremes.data[r->outputs + m] = range.high;
    }
    const weight_form form = {r->settings->per_tensor_weights, r->settings->asymmetric_weights};
    const int8_matrix rounded =
        round_weight(w->kept, w->team, &extremes, unit_factors(scratch, 2), form);
    r->scales = rounded.scales;
    r->zero_points = rounded.zero_points;
}

/* Folding a norm leaves some channels with next to no weights, and a bias far beyond their sums. */
static void make_room_for_bias(const rounding *r)
{
    const float greatest = greatest_magnitude(r->bias, r->outputs);
    for (size_t m = 0; m < r->outputs; m++) {
        const double bias = r->settings->per_tensor_weights ? greatest : fabsf(r->bias[m]);
        r->scales[m] = larger(r->scales[m], (float)(bias / MAX_BIAS_STEPS / r->input->scale));
    }
}

/* ---- Rounding ---- */

/* Neighbouring pixels are much alike, so what counts most is the sum of a kernel's errors. While
 * that is over half a step, the weight that was nearest to a tie is rounded the other way. */
static void balance_kernel(float *errors, int8_t *integers, size_t taps)
{
    float total = 0;
    for (size_t tap = 0; tap < taps; tap++)
        total += errors[tap];
    const int step = total > 0 ? 1 : -1;
    for (int flips = (int)nearest_integer(fabsf(total)); flips > 0; flips--) {
        size_t best = taps;
        float greatest = 0;
        for (size_t tap = 0; tap < taps; tap++) {
            if (errors[tap] * (float)step > greatest && integers[tap] != step * WEIGHT_MAX) {
                greatest = errors[tap] * (float)step;
                best = tap;
            }
        }
        if (best == taps)
            return;
        integers[best] = (int8_t)(integers[best] + step);
        errors[best] -= (float)step;
    }
}

static void round_channel(const rounding *r, size_t m)
{
    const size_t length = r->inputs * r->taps;
    float *errors = r->floats + m * length;
    int8_t *integers = r->integers + m * length;
    const float scale = r->scales[m], zero_point = (float)r->zero_points[m];
    for (size_t i = 0; i < length; i++) {
        const float steps = errors[i] / scale + zero_point;
        const float rounded = clamp(nearest_integer(steps), -WEIGHT_MAX, WEIGHT_MAX);
        integers[i] = (int8_t)rounded;
        errors[i] = steps - rounded;
    }
    for (size_t i = 0; r->taps > 1 && i < length; i += r->taps)
        balance_kernel(errors + i, integers + i, r->taps);
}

/* Estimates the error as if the inputs were independent, and settles the bias. */
static void correct_channel(const rounding *r, size_t m)
{
    const image *x = r->input->image;
    const double scale = r->scales[m], step = r->input->scale;
    double shift = 0, noise = 0, signal = 0;
    for (size_t i = 0, at = m * r->inputs * r->taps; i < r->inputs; i++) {
        const size_t channel = m / r->group_outputs * r->inputs + i;
        const double mean = x->sums[channel] / (double)x->pixels;
        const double variance = fmax(x->squares[channel] / (double)x->pixels - mean * mean, 0);
        for (size_t tap = 0; tap < r->taps; tap++, at++) {
            const double error = r->floats[at], level = r->integers[at] - r->zero_points[m];
            shift += error * mean * r->input->coverage[tap];
            noise += error * error * variance + level * level * step * step * ROUNDING_VARIANCE;
            signal += level * level * variance;
        }
    }
    r->noise[m] = noise * scale * scale;
    r->signal[m] = signal * scale * scale;
    const double bias = r->bias[m] + (r->settings->bias_correction ? shift * scale : 0);
    const float unit = r->input->scale * r->scales[m];
    r->bias[m] = (float)rint(bias / unit) * unit;
}

static void finish_channel(void *context, size_t m)
{
    const rounding *r = context;
    round_channel(r, m);
    if (r->input->image)
        correct_channel(r, m);
}

static double relative_error(const rounding *r)
{
    double noise = 0, signal = 0;
    for (size_t m = 0; m < r->outputs; m++) {
        noise += r->noise[m];
        signal += r->signal[m];
    }
    if (!r->input->image)
        return NAN;
    return signal > 0 ? noise / signal : 0;
}

static filter keep_filter(arena *a, const value *weight, const rounding *r)
{
    const bool per_tensor = r->settings->per_tensor_weights;
    const qrt_quant quant = {.size = sizeof quant,
                             .type = QRT_I8,
                             .granularity = per_tensor ? QRT_PER_TENSOR : QRT_PER_CHANNEL,
                             .scales = r->scales,
                             .zero_points =
                                 r->settings->asymmetric_weights ? r->zero_points : NULL};
    tensor content = value_layout(weight);
    content.type = QRT_I8;
    content.data = r->integers;
    return (filter){{arena_printf(a, "%s_int8", weight->name), content,
                     arena_copy(a, &quant, sizeof quant), NULL},
                    r->input->image ? r->bias : NULL,
                    relative_error(r)};
}

qrt_status round_filter(const workshop *w, const node *conv, const layer_settings *settings,
                        const filter_input *input, filter *result, qrt_error *error)
{
    const value *weight = conv->inputs[CONV_WEIGHT], *bias = conv->inputs[CONV_BIAS];
    const size_t count = (size_t)value_fixed_count(weight);
    const size_t outputs = (size_t)dim_fixed(weight->shape[0]);
    arena *scratch = arena_create(w->kept);
    rounding r = {settings,
                  input,
                  outputs,
                  .group_outputs = outputs / (size_t)node_int(conv, "group", 1),
                  .inputs = (size_t)dim_fixed(weight->shape[1]),
                  .taps = filter_taps(conv),
                  .floats = arena_copy(scratch, weight->data, count * sizeof(float)),
                  .integers = ARENA_NEW(w->kept, int8_t, count),
                  .bias = ARENA_NEW(w->kept, float, outputs),
                  .noise = ARENA_NEW(scratch, double, outputs),
                  .signal = ARENA_NEW(scratch, double, outputs)};
    file_evict(weight->data, count * sizeof(float));
    if (bias)
        memcpy(r.bias, bias->data, outputs * sizeof(float));
    const bool finite = all_within(r.floats, count, GREATEST_FACTOR) && all_finite(r.bias, outputs);
    if (finite) {
        choose_scales(w, scratch, &r);
        if (input->image)
            make_room_for_bias(&r);
        parallel_for(w->team, outputs, finish_channel, &r);
        *result = keep_filter(w->kept, weight, &r);
    }
    arena_destroy(scratch);
    if (!finite)
        return FAIL(
            error, QRT_INVALID,
            "%s: layer \"%s\": its weights or bias hold NaN or infinity, or a weight is beyond %g",
            w->graph->source, conv->name, (double)GREATEST_FACTOR);
    return QRT_OK;
}
