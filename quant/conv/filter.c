/* The weights are rounded as a matrix with a column for each output channel, like a Linear's. Its
 * rows are the input channels of one group, each repeated for every tap. */
#include "quant/conv/filter.h"

#include "quant/linear/noise.h"

/* Files store the bias as an integer multiple of the sums' scale. Up to this multiple, the integer
 * survives a round trip through a float. */
#define MAX_BIAS_STEPS 0x1p21

static float in_whole_steps(double bias, float step)
{
    return (float)rint(bias / step) * step;
}

/* Minimum scales: a folded norm can leave a channel with tiny weights and a far larger bias. */
static const float *scales_to_fit_bias(arena *a, const float *bias, size_t outputs, float scale)
{
    float *least = ARENA_NEW(a, float, outputs);
    for (size_t m = 0; m < outputs; m++)
        least[m] = (float)(fabsf(bias[m]) / MAX_BIAS_STEPS / scale);
    return least;
}

static const float *repeat_for_taps(arena *a, const node *conv, const activation_params *params)
{
    const size_t taps = filter_taps(conv), features = filter_groups(conv) * filter_depth(conv);
    float *factors = unit_factors(a, features);
    for (size_t i = 0; params && i < features; i++)
        factors[i] = params->pre_scale[i / taps];
    return factors;
}

/* A kernel position's mean differs from its channel's, since it sometimes reads the padding. */
static input_means patch_means(arena *a, const node *conv, const filter_input *input)
{
    const size_t taps = filter_taps(conv), features = filter_groups(conv) * filter_depth(conv);
    const input_means channels = input_means_of(a, input->statistics, input->params);
    input_means means = {ARENA_NEW(a, double, features), ARENA_NEW(a, double, features)};
    for (size_t i = 0; i < features; i++) {
        const size_t c = i / taps;
        means.exact[i] = hessian_mean(input->patches, i) * input->params->pre_scale[c];
        means.quantized[i] = means.exact[i] + (channels.quantized[c] - channels.exact[c]);
    }
    return means;
}

static int8_constant keep_weight(arena *a, const value *weight, const int8_matrix *rounded,
                                 weight_form form)
{
    tensor content = value_layout(weight);
    int8_t *integers = content.data = ARENA_NEW(a, int8_t, (rounded->rows * rounded->columns));
    content.type = QRT_I8;
    for (size_t m = 0; m < rounded->columns; m++)
        for (size_t k = 0; k < rounded->rows; k++)
            integers[m * rounded->rows + k] = rounded->data[k * rounded->columns + m];
    const qrt_quant quant = {
        .size = sizeof quant,
        .type = QRT_I8,
        .granularity = form.per_tensor ? QRT_PER_TENSOR : QRT_PER_CHANNEL,
        .scales = arena_copy(a, rounded->scales, rounded->columns * sizeof(float)),
        .zero_points = form.asymmetric
                           ? arena_copy(a, rounded->zero_points, rounded->columns * sizeof(int32_t))
                           : NULL};
    return (int8_constant){arena_printf(a, "%s_int8", weight->name), content,
                           arena_copy(a, &quant, sizeof quant), NULL};
}

qrt_status quantize_filter(const scheme_context *ctx, const node *conv,
                           const layer_settings *settings, const filter_input *input,
                           filter *result, qrt_error *error)
{
    const value *weight = conv->inputs[CONV_WEIGHT], *own_bias = conv->inputs[CONV_BIAS];
    arena *scratch = arena_create(ctx->kept);
    matrix floats;
    TRY(read_layer_matrix(ctx, scratch, conv, CONV_WEIGHT, true, GREATEST_FACTOR, &floats, error));
    const size_t outputs = floats.columns;
    float *bias = ARENA_NEW(ctx->kept, float, outputs);
    if (own_bias)
        memcpy(bias, own_bias->data, outputs * sizeof(float));
    if (!all_finite(bias, outputs))
        return FAIL(error, QRT_INVALID, "%s: layer \"%s\": its bias holds NaN or infinity",
                    ctx->graph->source, conv->name);

    const activation_params *params = input->params;
    const bool fixed = params && !params->per_row;
    const bool corrects_bias = params && input->patches && settings->bias_correction;
    const weight_rounding how = {
        .form = weight_form_of(settings),
        .groups = filter_groups(conv),
        .pre_scale = repeat_for_taps(scratch, conv, params),
        .least_scales = fixed ? scales_to_fit_bias(scratch, bias, outputs, params->scale) : NULL,
        .hessian = settings->round_to_nearest ? NULL : input->patches,
        .mean_is_corrected = corrects_bias};
    const int8_matrix rounded = round_weight(scratch, ctx->team, &floats, &how);
    *result = (filter){keep_weight(ctx->kept, weight, &rounded, how.form), params ? bias : NULL};

    const double *shifts = ARENA_NEW(scratch, double, outputs);
    if (corrects_bias) {
        const input_means means = patch_means(scratch, conv, input);
        shifts = mean_output_error(scratch, &means, how.groups, &floats, &rounded);
    }
    for (size_t m = 0; m < outputs; m++)
        bias[m] = fixed ? in_whole_steps(bias[m] + shifts[m], params->scale * rounded.scales[m])
                        : (float)(bias[m] + shifts[m]);
    arena_destroy(scratch);
    return QRT_OK;
}

filter scale_filter(arena *a, const filter *f, const float *factors, float input_scale)
{
    const size_t outputs = (size_t)f->weight.content.shape[0];
    float *scales = ARENA_NEW(a, float, outputs), *bias = ARENA_NEW(a, float, outputs);
    for (size_t m = 0; m < outputs; m++) {
        scales[m] = f->weight.quant->scales[m] * factors[m];
        bias[m] = in_whole_steps((double)f->bias[m] * factors[m], input_scale * scales[m]);
    }
    qrt_quant *quant = arena_copy(a, f->weight.quant, sizeof *quant);
    quant->scales = scales;
    filter scaled = {f->weight, bias};
    scaled.weight.quant = quant;
    return scaled;
}
