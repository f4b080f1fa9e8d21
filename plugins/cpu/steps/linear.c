/* Claims Linears, and gathers those that share an input into products. */
#include "steps/product.h"
#include "steps/steps.h"

enum input { X, WEIGHT, BIAS, RESIDUAL };

/* The greatest depth at which a sum of 255 x -128 still fits int32. */
enum { MAX_INTEGER_DEPTH = INT32_MAX / (CODE_MAX * -INT8_MIN) };

static bool is_transposed(const qrt_node *node)
{
    return qrt_node_int(node, "transposed", 0) != 0;
}

static const char *claim_integers(const qrt_node *node)
{
    const qrt_quant *x = node->inputs[X]->quant, *weight = node->inputs[WEIGHT]->quant;
    if (!weight)
        return "a quantized input needs quantized weights";
    if (x->granularity == QRT_PER_CHANNEL)
        return "no kernel for an input with a scale for each channel";
    if (code_zero_point(x) < 0 || code_zero_point(x) > CODE_MAX)
        return "the input's zero point is outside its type";
    if (fixed_width(node->inputs[X]) > MAX_INTEGER_DEPTH)
        return "the sums could overflow 32 bits";
    const bool per_channel = weight->granularity == QRT_PER_CHANNEL;
    if (per_channel && weight->axis != (is_transposed(node) ? 0 : 1))
        return "the weights' scales must follow the output channels";
    const int32_t middle = node->inputs[WEIGHT]->type == QRT_U8 ? SIGNED_CODE_OFFSET : 0;
    for (size_t i = 0; i < (per_channel ? fixed_width(node->outputs[0]) : 1); i++)
        if (zero_point_at(weight, i) != middle)
            return "no INT8 kernel for asymmetric weights";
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
    const bool bytes = weight->type == QRT_I8 || weight->type == QRT_U8;
    if (!weight->constant || (weight->quant ? !bytes : weight->type != QRT_F32))
        return "the weights must be a constant of FP32 or of annotated bytes";
    if (bias && (!bias->constant || bias->type != QRT_F32 || bias->quant))
        return "the bias must be an FP32 constant";
    if (residual && residual->quant)
        return "no kernel for a quantized residual";
    return x->quant ? claim_integers(node) : NULL;
}

static void add_layer(lowering *l, product *p, const qrt_node *node)
{
    const size_t width = fixed_width(node->outputs[0]);
    const qrt_operand *bias = qrt_node_input(node, BIAS);
    layer *y = &p->layers[p->layer_count++];
    *y = (layer){.weight = node->inputs[WEIGHT],
                 .transposed = is_transposed(node),
                 .first_strip = p->strips,
                 .bias = lower_floats(l, bias ? bias->constant : NULL, width, 0),
                 .residual = lower_values(l, qrt_node_input(node, RESIDUAL)),
                 .outlet = lower_outlet(l, node->outputs[0], width, false)};
    find_unary(qrt_node_text(node, "activation", "none"), &y->activation);
    if (y->activation == UNARY_GELU && !y->outlet.values)
        y->activation = UNARY_GELU_ROUGH;
    p->strips += divide_up(width, STRIP_COLUMNS);
    if (p->kind != TILE_BYTES)
        return;
    y->offsets = lower_alloc(l, (width + STRIP_COLUMNS) * sizeof *y->offsets);
    y->scales = lower_floats(l, NULL, width, fixed_scale(node->inputs[X]->quant));
    for (size_t i = 0; y->scales && i < width; i++)
        y->scales[i] *= y->weight->quant->scales[weight_channel(y, 0, i)];
}

/* Whether the node after the product's last reads the same input, and none of its results. */
static bool next_joins(const lowering *l, const product *p)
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
           fixed_width(other) == p->depth;
}

static void read_input(lowering *l, product *p, const qrt_operand *x)
{
    p->count = x->count;
    p->depth = fixed_width(x);
    if (x->quant) {
        const coding codes = lower_codes(l, x);
        p->kind = TILE_BYTES;
        p->input = codes.slot;
        p->quantizer = codes.quantizer;
        p->step_depth = STEP_BYTES / l->program->device->isa.kernels->tiles->code_bytes;
        p->step_bytes = STRIP_COLUMNS * p->step_depth;
    } else {
        p->kind = TILE_FLOATS;
        p->input = lower_values(l, x);
        p->quantizer.stride = p->depth * sizeof(float);
        p->step_depth = 1;
        p->step_bytes = STRIP_COLUMNS * sizeof(float);
    }
    p->steps = divide_up(p->depth, p->step_depth);
    const size_t slabs = 1 + (strip_bytes(p) - 1) / SLAB_BYTES;
    p->slab_steps = divide_up(p->steps, slabs);
}

bool lower_linear(lowering *l, const qrt_node *node)
{
    product *p = lower_alloc(l, sizeof *p);
    if (!p)
        return false;
    read_input(l, p, node->inputs[X]);
    const qrt_operand *residual = qrt_node_input(node, RESIDUAL);
    if (residual && residual->buffer != node->inputs[X]->buffer)
        lower_in_place(l, residual, node->outputs[0]);
    do
        add_layer(l, p, l->program->partition->nodes[l->node + p->layer_count]);
    while (next_joins(l, p));
    p->abreast = p->layer_count > 1;
    for (size_t i = 1; i < p->layer_count; i++)
        p->abreast &= p->layers[i].outlet.width == p->layers[0].outlet.width;

    *(l->last_product ? &l->last_product->next : &l->first_product) = p;
    l->last_product = p;
    const isa *set = &l->program->device->isa;
    const bool integers = p->kind == TILE_BYTES;
    lower_step(l, (step){.run = run_product,
                         .scratch_bytes = product_scratch,
                         .data = p,
                         .node_count = p->layer_count,
                         .kernel = integers ? set->linear_int8 : set->linear_fp32,
                         .precision = integers ? "int8" : "fp32"});
    return true;
}
