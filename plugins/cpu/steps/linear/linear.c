/* Claims Linears, and merges those that share an input into one GEMM step (see gemm.h). */
#include "steps/linear/gemm.h"
#include "steps/steps.h"

enum input { X, WEIGHT, BIAS, RESIDUAL };

/* The greatest depth at which a sum of 255 x -128 still fits int32. Zero points halve it. */
enum { MAX_INTEGER_DEPTH = INT32_MAX / (QUANTIZED_MAX * -INT8_MIN) };

static bool is_transposed(const qrt_node *node)
{
    return qrt_node_int(node, "transposed", 0) != 0;
}

static bool scales_follow_columns(const qrt_node *node)
{
    const qrt_quant *q = node->inputs[WEIGHT]->quant;
    return q->granularity != QRT_PER_CHANNEL || q->axis == (is_transposed(node) ? 0 : 1);
}

/* A weight column's zero point, after uint8 weights are shifted to int8. */
static int64_t signed_zero_point(const qrt_operand *weight, size_t column)
{
    const size_t channel = weight->quant->granularity == QRT_PER_CHANNEL ? column : 0;
    return (int64_t)zero_point_at(weight->quant, channel) -
           (weight->type == QRT_U8 ? SIGNED_QUANTIZED_OFFSET : 0);
}

typedef enum symmetry { SYMMETRIC, ASYMMETRIC, OUT_OF_RANGE } symmetry;

static symmetry weight_symmetry(const qrt_node *node)
{
    symmetry found = SYMMETRIC;
    for (size_t column = 0; column < fixed_width(node->outputs[0]); column++) {
        const int64_t zero_point = signed_zero_point(node->inputs[WEIGHT], column);
        if (zero_point < INT8_MIN || zero_point > INT8_MAX)
            return OUT_OF_RANGE;
        if (zero_point)
            found = ASYMMETRIC;
    }
    return found;
}

/* With fewer weights, turning the input into int16 would not pay. */
enum { MIN_INT16_WEIGHTS = 1 << 16 };

static tile_kind kind_of(const lowering *l, const qrt_node *node)
{
    if (node->inputs[X]->quant)
        return TILE_BYTES;
    if (qrt_node_int(node, "relaxed", 0) && !node->inputs[WEIGHT]->quant &&
        l->program->device->isa.kernels->fast_int16 &&
        fixed_width(node->inputs[X]) * fixed_width(node->outputs[0]) >= MIN_INT16_WEIGHTS)
        return TILE_INT16;
    const bool keeps_bytes = node->inputs[WEIGHT]->quant && scales_follow_columns(node) &&
                             weight_symmetry(node) != OUT_OF_RANGE;
    return keeps_bytes ? TILE_WIDENED : TILE_FLOATS;
}

static const char *claim_integers(const qrt_node *node)
{
    const qrt_quant *x = node->inputs[X]->quant;
    if (!node->inputs[WEIGHT]->quant)
        return "a quantized input needs quantized weights";
    if (x->granularity == QRT_PER_CHANNEL || x->granularity > QRT_PER_RUN)
        return "no kernel for an input with a scale for each channel";
    if (quantized_zero_point(x) < 0 || quantized_zero_point(x) > QUANTIZED_MAX)
        return "the input's zero point is outside its type's range";
    if (!scales_follow_columns(node))
        return "the weights must have one scale, or one for each output channel";
    const symmetry weights = weight_symmetry(node);
    if (weights == OUT_OF_RANGE)
        return "a zero point of the weights is outside their type's range";
    if (fixed_width(node->inputs[X]) > MAX_INTEGER_DEPTH / (weights == SYMMETRIC ? 1 : 2))
        return "the sums could overflow 32 bits";
    return NULL;
}

const char *claim_linear(const qrt_node *node)
{
    const qrt_operand *x = node->inputs[X], *weight = node->inputs[WEIGHT];
    const qrt_operand *bias = qrt_node_input(node, BIAS);
    const qrt_operand *residual = qrt_node_input(node, RESIDUAL);
    unary_op activation;
    if (!find_unary(qrt_node_text(node, "activation", "none"), &activation))
        return "no kernel for this activation";
    if (x->type != QRT_F32 || !fixed_width(x) || !fixed_width(node->outputs[0]))
        return "the input must be FP32, and the weights not empty";
    if (!weight->constant || (weight->quant ? !is_byte(weight) : weight->type != QRT_F32))
        return "the weights must be a constant: FP32, or quantized int8 or uint8";
    if (bias && (!bias->constant || bias->type != QRT_F32 || bias->quant))
        return "the bias must be an FP32 constant";
    if (residual && residual->quant)
        return "no kernel for a quantized residual";
    return x->quant ? claim_integers(node) : NULL;
}

static void add_scales(lowering *l, tile_kind kind, layer *y, const qrt_node *node)
{
    const qrt_quant *x = node->inputs[X]->quant;
    const size_t width = y->output.width, padded_bytes = (width + STRIP_COLUMNS) * sizeof(int32_t);
    if (kind != TILE_WIDENED)
        y->offsets = lower_alloc(l, padded_bytes);
    y->scales = lower_floats(l, NULL, width, x ? fixed_scale(x) : 1);
    if (kind == TILE_INT16)
        return;
    for (size_t i = 0; y->scales && i < width; i++)
        y->scales[i] *= y->weight->quant->scales[weight_channel(y, 0, i)];
    if (weight_symmetry(node) == ASYMMETRIC)
        y->zero_points = lower_alloc(l, padded_bytes);
    for (size_t i = 0; y->zero_points && i < width; i++)
        y->zero_points[i] = (int32_t)signed_zero_point(y->weight, i);
}

static void add_layer(lowering *l, gemm *p, const qrt_node *node)
{
    const size_t width = fixed_width(node->outputs[0]);
    const qrt_operand *bias = qrt_node_input(node, BIAS);
    layer *y = &p->layers[p->layer_count++];
    *y = (layer){.weight = node->inputs[WEIGHT],
                 .transposed = is_transposed(node),
                 .first_strip = p->strips,
                 .bias = lower_floats(l, bias ? bias->constant : NULL, width, 0),
                 .residual = lower_values(l, qrt_node_input(node, RESIDUAL)),
                 .output = lower_output(l, node->outputs[0], width, false)};
    find_unary(qrt_node_text(node, "activation", "none"), &y->activation);
    if (y->activation == UNARY_GELU && !l->demands[node->outputs[0]->buffer].values &&
        !l->program->partition->exact)
        y->activation = UNARY_GELU_ROUGH;
    p->strips += divide_up(width, STRIP_COLUMNS);
    if (p->kind != TILE_FLOATS)
        add_scales(l, p->kind, y, node);
}

/* Whether the next node is a Linear that can join `p`: the same input, and no residual from `p`. */
static bool next_joins(const lowering *l, const gemm *p)
{
    const qrt_partition *part = l->program->partition;
    const size_t index = l->node + p->layer_count;
    if (p->layer_count == MAX_LAYERS || index == part->node_count)
        return false;
    const qrt_node *next = part->nodes[index];
    if (strcmp(next->op, "Linear") != 0)
        return false;
    const qrt_operand *x = part->nodes[l->node]->inputs[X], *other = next->inputs[X];
    const qrt_operand *residual = qrt_node_input(next, RESIDUAL);
    for (size_t i = l->node; residual && i < index; i++)
        if (part->nodes[i]->outputs[0]->buffer == residual->buffer)
            return false;
    return x->buffer >= 0 && other->buffer == x->buffer && other->quant == x->quant &&
           fixed_width(other) == p->depth && kind_of(l, next) == p->kind;
}

static void read_input(lowering *l, gemm *p, const qrt_operand *x)
{
    p->count = x->count;
    p->depth = fixed_width(x);
    if (x->quant) {
        const quantized_form quantized = lower_quantized(l, x);
        p->input = quantized.slot;
        p->quantizer = quantized.quantizer;
        p->step_depth = STEP_BYTES / l->program->device->isa.kernels->tiles->quantized_bytes;
        p->step_bytes = STRIP_COLUMNS * p->step_depth;
    } else if (p->kind == TILE_INT16) {
        lower_int16(l, p, x);
        p->step_depth = STEP_BYTES / sizeof(int16_t);
        p->step_bytes = STRIP_COLUMNS * STEP_BYTES;
    } else {
        p->input = lower_values(l, x);
        p->quantizer.stride = p->depth * sizeof(float);
        p->step_depth = 1;
        p->step_bytes = STRIP_COLUMNS * (p->kind == TILE_FLOATS ? sizeof(float) : 1);
    }
    p->steps = divide_up(p->depth, p->step_depth);
    const size_t multiplied_bytes = strip_bytes(p) * (p->kind == TILE_WIDENED ? sizeof(float) : 1);
    p->block_steps = divide_up(p->steps, 1 + (multiplied_bytes - 1) / K_BLOCK_BYTES);
}

/* Whether the latest row step can be fused into `p`: it must write only p's input, no other node
 * may read that input, and `p` must not overwrite the row step's sources. */
static bool can_fuse_input(const lowering *l, const gemm *p, const qrt_operand *x)
{
    const row_step *s = l->fusable;
    const qrt_partition *part = l->program->partition;
    if (!s || x->buffer < 0 || (s->output.values && s->output.quantized) ||
        s->output.width != p->depth ||
        (p->kind == TILE_BYTES ? s->output.quantized : s->output.values) != p->input)
        return false;
    const size_t buffer = (size_t)x->buffer;
    const bool is_output =
        buffer >= part->input_count && buffer < part->input_count + part->output_count;
    if (is_output || part->buffers[buffer]->last_node >= l->node + p->layer_count)
        return false;
    for (const layer *y = p->layers; y < p->layers + p->layer_count; y++) {
        const slot_id written = y->output.values;
        if (y->residual == p->input ||
            (written && (written == s->sources[0] || written == s->sources[1])))
            return false;
    }
    return true;
}

/* Whether the next node is a Mul of the two Linears' outputs, as in a gated feed-forward layer. */
static bool gate_follows(const lowering *l, const gemm *p)
{
    const qrt_partition *part = l->program->partition;
    if (p->layer_count != 2 || l->node == part->node_count)
        return false;
    const qrt_node *const *nodes = part->nodes + l->node;
    if (strcmp(nodes[0]->op, "Mul") != 0)
        return false;
    for (size_t i = 0; i < p->layer_count; i++) {
        const qrt_operand *factor = nodes[0]->inputs[i];
        if (factor->count != nodes[0]->outputs[0]->count ||
            (factor->buffer != nodes[-1]->outputs[0]->buffer &&
             factor->buffer != nodes[-2]->outputs[0]->buffer))
            return false;
    }
    return p->interleaved;
}

bool lower_linear(lowering *l, const qrt_node *node)
{
    gemm *p = lower_alloc(l, sizeof *p);
    if (!p)
        return false;
    p->kind = kind_of(l, node);
    read_input(l, p, node->inputs[X]);
    const qrt_operand *residual = qrt_node_input(node, RESIDUAL);
    if (residual && residual->buffer != node->inputs[X]->buffer)
        lower_in_place(l, residual, node->outputs[0]);
    do
        add_layer(l, p, l->program->partition->nodes[l->node + p->layer_count]);
    while (next_joins(l, p));
    p->interleaved = p->layer_count > 1;
    for (size_t i = 1; i < p->layer_count; i++)
        p->interleaved &= p->layers[i].output.width == p->layers[0].output.width;
    if (can_fuse_input(l, p, node->inputs[X]))
        p->fused = fuse_row_step(l);

    *(l->last_gemm ? &l->last_gemm->next : &l->first_gemm) = p;
    l->last_gemm = p;
    const isa *set = &l->program->device->isa;
    const bool integers = p->kind == TILE_BYTES, int16 = p->kind == TILE_INT16;
    lower_step(l, (step){.run = run_gemm,
                         .scratch_bytes = gemm_scratch,
                         .data = p,
                         .node_count = p->layer_count,
                         .kernel = integers ? set->linear_int8
                                   : int16  ? "linear_s16"
                                            : set->linear_fp32,
                         .precision = integers ? "int8"
                                      : int16  ? "int16"
                                               : "fp32"});
    return !gate_follows(l, p) ||
           lower_gate(l, l->program->partition->nodes[l->node], p->layers[0].output.width);
}
