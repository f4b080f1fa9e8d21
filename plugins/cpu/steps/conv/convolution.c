/* Claims a Conv, and lays it out as convolution.h describes. */
#include "steps/conv/convolution.h"

#include "steps/steps.h"

#include <math.h>

enum {
    MAX_TAPS = 1 << 20,
    LONGEST_MERGED_RUN = 8192 /* in elements */
};

static size_t weight_taps(const qrt_operand *weight)
{
    size_t taps = 1;
    for (size_t axis = 2; axis < weight->rank; axis++)
        taps *= (size_t)weight->shape[axis];
    return taps;
}

static bool read_activation(const qrt_node *node, window_epilogue *e)
{
    const char *name = qrt_node_text(node, "activation", "none");
    const bool leaky = strcmp(name, "leaky_relu") == 0;
    e->slope = leaky ? qrt_node_float(node, "alpha", 0) : 1;
    e->least = qrt_node_float(node, "min", -INFINITY);
    e->greatest = qrt_node_float(node, "max", INFINITY);
    if (strcmp(name, "relu") == 0)
        e->least = fminf(fmaxf(e->least, 0), e->greatest);
    else if (!leaky)
        return find_unary(name, &e->activation);
    return true;
}

static bool could_overflow(const qrt_operand *weight)
{
    const bool centred = weight->type == QRT_I8 && !weight->quant->zero_points;
    const size_t greatest_product = QUANTIZED_MAX * (centred ? -INT8_MIN : QUANTIZED_MAX);
    return weight_taps(weight) * (size_t)weight->shape[1] > INT32_MAX / greatest_product;
}

const char *claim_convolution(const qrt_node *node)
{
    const qrt_operand *x = node->inputs[X], *weight = node->inputs[WEIGHT];
    const qrt_operand *residual = qrt_node_input(node, RESIDUAL);
    const char *refusal = claim_window(node);
    if (!refusal && !is_per_run(x))
        refusal = claim_quantized_image(x->quant);
    if (refusal)
        return refusal;
    if (!read_activation(node, &(window_epilogue){0}))
        return "no kernel for this activation";
    if (weight_taps(weight) > MAX_TAPS)
        return "the window is too large";
    if (x->quant && could_overflow(weight))
        return "the sums could overflow 32 bits";
    return residual ? claim_quantized_image(residual->quant) : NULL;
}

/* ---- The GEMM ---- */

/* Gathers the groups of a layer that is otherwise laid out, if each vector's inputs fit a vector.
 */
static void gather_groups(lowering *l, convolution *c)
{
    convolution joined = *c;
    joined.groups = 1;
    joined.group_outputs = all_columns(c);
    joined.group_strips = divide_up(joined.group_outputs, STRIP_COLUMNS);
    int32_t *steps = lower_alloc(l, packed_columns(&joined) * sizeof *steps);
    int32_t reach = 0;
    for (size_t i = 0; steps && i < packed_columns(&joined); i++) {
        const size_t first =
            first_channel(c, source_column(&joined, smaller(i, all_columns(c) - 1)));
        const size_t length = first % c->step_depth + c->group_inputs;
        joined.run_steps = larger(joined.run_steps, divide_up(length, c->step_depth));
        steps[i] = (int32_t)(first / c->step_depth);
        const int32_t distance = steps[i] - steps[i - i % c->lanes];
        if (distance < 0)
            return;
        reach = distance > reach ? distance : reach;
    }
    joined.column_steps = steps;
    if (steps && (size_t)reach + joined.run_steps <= c->lanes)
        *c = joined;
}

/* An FP32 layer is not folded, since an infinity times a zero weight would spoil other pixels. */
static size_t choose_fold(const convolution *c, const qrt_node *node)
{
    const window_axis *across = &c->window.axes[ACROSS];
    const bool can = c->input.is_quantized && !c->interleaving.uncropped &&
                     qrt_node_int(node, "group", 1) == 1 && across->dilation == 1 &&
                     across->stride <= across->size;
    return can ? larger(c->lanes / (size_t)c->weight->shape[0], 1) : 1;
}

static void lay_out(lowering *l, convolution *c, const qrt_node *node, const kernel_set *kernels)
{
    c->lanes = kernels->windows->lanes;
    c->fold = choose_fold(c, node);
    c->interleaving.phases *= c->fold;
    c->interleaving.factors[ACROSS] *= c->fold;
    const window_axis folded = folded_axis(c, c->window.axes[ACROSS]), *across = &folded;
    const size_t outputs = c->fold * fixed_width(node->outputs[0]);
    c->group_inputs = (size_t)c->weight->shape[1];
    const size_t groups = (size_t)qrt_node_int(node, "group", 1);
    const bool grouped = groups > 1;
    const size_t phases = c->interleaving.phases;
    c->depthwise = grouped && groups * phases == outputs && c->group_inputs == 1;
    const size_t tap_bytes = c->group_inputs * c->input.element_bytes;
    c->merged = !grouped && across->size > 1 && across->dilation == 1 &&
                c->input.stride == tap_bytes && tap_bytes < CACHE_LINE &&
                across->size * c->group_inputs <= LONGEST_MERGED_RUN;
    c->groups = c->depthwise ? phases : groups;
    c->group_outputs = outputs / c->groups;
    c->group_strips = divide_up(c->group_outputs, STRIP_COLUMNS);

    c->stacked = c->depthwise && c->input.is_quantized;
    const size_t run_taps = c->stacked ? window_rows(&c->window) : c->merged ? across->size : 1;
    c->passes = c->input.is_quantized ? weight_passes(l, c->weight) : 1;
    c->runs = c->passes * window_rows(&c->window) * across->size / run_taps;
    c->run_length = run_taps * c->group_inputs;
    c->step_depth = STEP_BYTES / c->input.element_bytes;
    c->run_steps = divide_up(c->run_length, c->step_depth);
    c->block_rows = convolution_block_rows(c);
    /* Another tool's quantized model must round as it does there, also in its FP32 layers. */
    const bool stays_direct =
        c->weight->quant && !c->input.is_quantized && l->program->partition->exact;
    c->suits_winograd = c->weight->constant && !stays_direct && has_winograd_shape(c, kernels);
    if (grouped && !c->depthwise && 2 * c->group_outputs <= c->lanes)
        gather_groups(l, c);
}

static void allocate_tables(lowering *l, convolution *c)
{
    const size_t all_runs = c->groups * c->group_strips * c->runs;
    char *padding = lower_alloc(l, padding_length(c) * c->input.element_bytes + QUANTIZED_SLACK);
    if (padding)
        fill_padding(c, c->input.zero_point, padding);
    c->padding = padding;
    c->start = lower_alloc(l, packed_columns(c) * sizeof *c->start);
    c->live = lower_alloc(l, all_runs * sizeof *c->live);
    for (size_t i = 0; c->live && i < all_runs; i++)
        c->live[i] = (index_range){0, c->run_steps};
}

/* ---- The epilogue ---- */

/* Whether the epilogue can compute in units of the output's quantization scale throughout. */
static bool can_use_output_units(const lowering *l, const convolution *c,
                                 const image_view *residual)
{
    const window_epilogue *e = &c->epilogue;
    const float *multipliers = c->output.quantizer.multipliers;
    if (l->out_of_memory || c->output.values || c->tail || !c->input.is_quantized ||
        e->activation != UNARY_NONE || (residual->slot && !residual->is_quantized))
        return false;
    for (size_t i = 0; i < c->output.width; i++)
        if (multipliers[i] != multipliers[0])
            return false;
    return multipliers[0] > 0;
}

static void plan_bounds(window_epilogue *e, float unit, int32_t zero_point)
{
    e->least *= unit;
    e->greatest *= unit;
    if (e->in_output_units) {
        e->greatest = fminf(e->greatest, (float)(QUANTIZED_MAX - zero_point));
        /* The store saturates at 0, so a lower bound at or below that needs no clamp. */
        e->least = e->least > (float)-zero_point ? e->least : -INFINITY;
    }
    e->clamps_min = e->least > -INFINITY;
    e->clamps_max = e->greatest < INFINITY;
}

static void plan_epilogue(lowering *l, convolution *c, const qrt_node *node,
                          const image_view *residual)
{
    window_epilogue *e = &c->epilogue;
    read_activation(node, e);
    e->rough = !l->program->partition->exact && c->input.is_quantized && !c->output.values &&
               !tail_stores_floats(c->tail);
    e->in_output_units = can_use_output_units(l, c, residual);
    const float unit = e->in_output_units ? c->output.quantizer.multipliers[0] : 1;
    plan_bounds(e, unit, c->output.quantizer.zero_point);

    const float sum_scale = qrt_node_float(node, "sum_scale", 0);
    e->sum_qdq = sum_scale != 0;
    e->qdq_min = -(float)qrt_node_int(node, "sum_zero_point", 0);
    e->qdq_max = e->qdq_min + QUANTIZED_MAX;
    e->qdq_scale = e->sum_qdq ? sum_scale * unit : 1;
    e->residual_stride = residual->stride;
    e->residual_is_quantized = residual->is_quantized;
    e->residual_scale = residual->scale * unit;
    e->residual_shift = -(float)residual->zero_point * e->residual_scale;

    const size_t width = all_columns(c);
    const qrt_operand *bias = qrt_node_input(node, BIAS);
    c->sum_factor = e->sum_qdq ? 1 / sum_scale : unit;
    float *shifts = lower_floats(l, NULL, width, 0);
    float *scales = c->input.is_quantized ? lower_floats(l, NULL, width, c->input.scale) : NULL;
    if (shifts && bias && bias->constant)
        pack_bias(c, bias->constant, shifts);
    for (size_t i = 0; scales && i < width; i++)
        scales[i] = scales[i] * weight_scale(c->weight, source_column(c, i)) * c->sum_factor;
    e->bias = shifts;
    e->scales = scales;
}

static void lower_result(lowering *l, convolution *c, const qrt_node *node)
{
    const qrt_operand *x = node->inputs[X], *added = qrt_node_input(node, RESIDUAL);
    const qrt_operand *y = c->interleaving.result;
    /* Overwrite a quantized residual only if the channels fill whole vectors: a partial vector
     * reads into the next pixel, which another thread may be writing. */
    if (added && added->buffer != x->buffer && !added->quant)
        lower_in_place(l, added, y);
    else if (added && added->buffer != x->buffer && fixed_width(y) % c->lanes == 0 &&
             qrt_node_int(node, "group", 1) == 1)
        lower_quantized_in_place(l, added, y);
    /* A tail needs blocks of consecutive pixels. */
    const bool spaced = c->suits_winograd && c->window.axes[ACROSS].dilation > 1;
    c->output = is_stored_plainly(c) && !spaced
                    ? lower_output_and_tail(l, y, &c->tail)
                    : lower_output(l, y, all_columns(c) / c->interleaving.phases, false);
}

static const char *kernel_name(const convolution *c)
{
    if (c->depthwise || c->column_steps)
        return c->depthwise ? "conv_depthwise" : "conv_gathered";
    return c->suits_winograd ? "conv_3x3" : "conv_direct";
}

bool lower_convolution(lowering *l, const qrt_node *node)
{
    convolution *c = lower_alloc(l, sizeof *c);
    if (!c)
        return false;
    const qrt_operand *x = node->inputs[X];
    c->weight = node->inputs[WEIGHT];
    c->window = window_of(node, c->weight->shape + 2);
    c->interleaving = find_interleaving(l, node);
    c->input = is_per_run(x) ? per_run_image(l, x) : lower_image(l, x);
    const image_view residual = lower_image(l, qrt_node_input(node, RESIDUAL));
    lay_out(l, c, node, l->program->device->isa.kernels);
    allocate_tables(l, c);
    lower_run_operands(l, c, qrt_node_input(node, BIAS));
    c->residual = residual.slot;
    lower_keep_alive(l, c->residual);
    lower_keep_alive(l, c->input.slot);
    lower_result(l, c, node);
    plan_epilogue(l, c, node, &residual);
    join_phases(l, c);
    if (c->weight->constant) {
        *(l->last_convolution ? &l->last_convolution->next : &l->first_convolution) = c;
        l->last_convolution = c;
    }
    lower_step(l, (step){.run = run_convolution,
                         .scratch_bytes = convolution_scratch,
                         .data = c,
                         .node_count = 1 + c->interleaving.node_count + tail_nodes(c->tail),
                         .kernel = kernel_name(c),
                         .precision = c->input.is_quantized ? "int8" : "fp32"});
    return true;
}
