#include "ops/product.h"

#include <math.h>

/* A sum of this many products of up to 255 x 128 fits int32. Weights with zero points can reach
 * 255, which halves the limit. */
enum { MAX_DEPTH = 1 << 16 };

static bool sums_integers(const qrt_node *node)
{
    return node->inputs[PRODUCT_X]->quant;
}

static size_t all_columns(const weight_matrix *w)
{
    return w->groups * w->columns;
}

static bool has_zero_points(const qrt_quant *quant, const weight_matrix *w)
{
    for (size_t i = 0; quant && i < all_columns(w); i++)
        if (signed_zero_point(quant, i) != 0)
            return true;
    return false;
}

/* Returns the activation as an `enum operation`, or -1 if it is unknown. */
static int activation_of(const qrt_node *node)
{
    static const char *const names[] = {[DO_COPY] = "none",
                                        [DO_RELU] = "relu",
                                        [DO_GELU] = "gelu",
                                        [DO_GELU_TANH] = "gelu_tanh",
                                        [DO_TANH] = "tanh",
                                        [DO_SILU] = "silu",
                                        [DO_HARD_SWISH] = "hardswish",
                                        [DO_PRELU] = "leaky_relu"};
    const char *name = qrt_node_text(node, "activation", names[DO_COPY]);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return (int)i;
    return -1;
}

weight_matrix product_weights(const qrt_node *node, weight_matrix shape)
{
    shape.elements = node->inputs[PRODUCT_WEIGHT]->constant;
    shape.type = node->inputs[PRODUCT_WEIGHT]->type;
    shape.word_elements = sums_integers(node) ? WORD_BYTES : 1;
    return shape;
}

/* ---- Claiming ---- */

static const char *claim_annotations(const qrt_node *node, const weight_matrix *w)
{
    const qrt_quant *quant = node->inputs[PRODUCT_WEIGHT]->quant;
    if (!quant && sums_integers(node))
        return "a quantized input needs quantized weights";
    if (quant ? w->type != QRT_I8 && w->type != QRT_U8 : w->type != QRT_F32)
        return "the weights must be float32, or quantized int8 or uint8";
    if (!quant)
        return NULL;
    const bool per_column = quant->granularity == QRT_PER_CHANNEL && quant->axis == !w->transposed;
    if (!per_column && quant->granularity != QRT_PER_TENSOR)
        return "the weights must have one scale, or one for each output channel";
    if (!sums_integers(node))
        return NULL;
    if (w->depth * w->taps > MAX_DEPTH / (has_zero_points(quant, w) ? 2 : 1))
        return "the sums could overflow int32";
    return quantized_claim(node->inputs[PRODUCT_X]->quant);
}

const char *product_claim(const qrt_node *node, const weight_matrix *w)
{
    if (node->inputs[PRODUCT_X]->type != QRT_F32)
        return "the input must be float32";
    for (size_t slot = PRODUCT_BIAS; slot < node->input_count; slot++)
        if (node->inputs[slot] && node->inputs[slot]->type != QRT_F32)
            return "the bias and the residual must be float32";
    if (qrt_node_input(node, PRODUCT_BIAS) && node->inputs[PRODUCT_BIAS]->quant)
        return "the bias cannot be quantized";
    if (constant_count(node->inputs[PRODUCT_WEIGHT]) == 0)
        return "the weights are empty";
    if (!w->elements)
        return "the weights must be a constant";
    return activation_of(node) < 0 ? "the activation is unknown" : claim_annotations(node, w);
}

/* ---- Preparing ---- */

qrt_status product_upload_weights(preparation *p, step *s, constant_layout layout)
{
    const qrt_operand *weight = s->node->inputs[PRODUCT_WEIGHT];
    const constant_source source = {.matrix = s->weights,
                                    .bytes = constant_count(weight) * type_bytes(weight->type),
                                    .layout = layout,
                                    .in_graph = true};
    return constant_acquire(p->device, &source, &s->constants[PRODUCT_WEIGHT], p->error);
}

/* Uploads WEIGHT_SCALES or WEIGHT_ZERO_POINTS, as one float per column. */
static qrt_status derive_by_column(preparation *p, step *s, size_t slot)
{
    const qrt_quant *quant = s->node->inputs[PRODUCT_WEIGHT]->quant;
    const size_t columns = all_columns(&s->weights);
    float *numbers = allocate_zeroed(columns, sizeof *numbers);
    if (!numbers)
        return out_of_memory(p->error);
    for (size_t i = 0; i < columns; i++)
        numbers[i] = slot == WEIGHT_SCALES
                         ? quant->scales[quant->granularity == QRT_PER_CHANNEL ? i : 0]
                         : (float)signed_zero_point(quant, i);
    const qrt_status status = derive_constant(p, s, slot, numbers, columns);
    host->free(numbers);
    return status;
}

qrt_status product_prepare_scales(preparation *p, step *s)
{
    if (!s->node->inputs[PRODUCT_WEIGHT]->quant)
        return QRT_OK;
    s->precision = sums_integers(s->node) ? "int8" : "fp32";
    return derive_by_column(p, s, WEIGHT_SCALES);
}

static kernel_id kernel_for(const step *s, unsigned kernel)
{
    if (sums_integers(s->node))
        return kernel == GEMV ? KERNEL_GEMV_INT8 : KERNEL_GEMM_INT8;
    return kernel == GEMV ? KERNEL_GEMV_FP32 : KERNEL_GEMM_FP32;
}

static const char *name_of(const device *d, const step *s, unsigned kernel)
{
#define NAMES(dot)                                                                                 \
    {                                                                                              \
        {"gemm_int8_" dot, "quantize+gemm_int8_" dot},                                             \
        {                                                                                          \
            "gemv_int8_" dot, "quantize+gemv_int8_" dot                                            \
        }                                                                                          \
    }
    static const char *const names[][2][2] = {
        [DOT_KHR] = NAMES("khr"), [DOT_DP4A] = NAMES("dp4a"), [DOT_PLAIN] = NAMES("portable")};
#undef NAMES
    if (sums_integers(s->node))
        return names[d->dot][kernel == GEMV][s->scratch_owner == s];
    return kernel == GEMV ? "gemv_fp32" : "gemm_fp32";
}

qrt_status product_prepare(preparation *p, step *s, unsigned kernels)
{
    if (sums_integers(s->node))
        TRY(quantized_prepare(p, s));
    if (kernels & GEMM)
        TRY(require_kernel(p, kernel_for(s, GEMM)));
    if (kernels & GEMV)
        TRY(require_kernel(p, kernel_for(s, GEMV)));
    s->kernel = name_of(p->device, s, kernels);

    TRY(product_prepare_scales(p, s));
    if (has_zero_points(s->node->inputs[PRODUCT_WEIGHT]->quant, &s->weights))
        TRY(derive_by_column(p, s, WEIGHT_ZERO_POINTS));
    return product_upload_weights(p, s, LAYOUT_PANELS);
}

qrt_status product_measure(const dispatch *d, const step *s, step_needs *needs)
{
    needs->scratch = sums_integers(s->node) ? quantized_scratch(d, s) : 0;
    return QRT_OK;
}

/* ---- Enqueueing ---- */

epilogue_arguments epilogue_of(const dispatch *d, const qrt_node *node)
{
    const qrt_operand *y = node->outputs[0];
    const size_t columns = extent_of(d, y, y->rank - 1);
    return (epilogue_arguments){.rows = count_of(d, y) / columns,
                                .columns = columns,
                                .activation = activation_of(node),
                                .least = -INFINITY,
                                .greatest = INFINITY};
}

static size_t work_groups(const dispatch *d, const step *s, unsigned kernel, size_t rows)
{
    const weight_matrix *w = &s->weights;
    if (kernel == GEMV) {
        const size_t strip = smaller(TILE_COLUMNS, GEMV_LANES * d->device->hardware->vector_width);
        return divide_up(rows, GEMV_ROWS) * divide_up(w->columns, strip);
    }
    const size_t tile_rows = d->device->kernels[kernel_for(s, GEMM)].bands * GEMM_BAND_ROWS;
    return divide_up(rows, tile_rows) * w->groups * divide_up(w->columns, TILE_COLUMNS);
}

qrt_status product_enqueue(dispatch *d, const step *s, unsigned kernel, product_arguments a)
{
    const weight_matrix *w = &s->weights;
    quantized x = {.words = input_at(d, s, PRODUCT_X)};
    a.groups = w->groups;
    a.group_columns = w->columns;
    a.depth = w->depth;
    a.quads = column_quads(w);
    if (sums_integers(s->node)) {
        TRY(quantized_enqueue(d, s, &x));
        a.depth = tap_quads(w) * QUAD_WORDS;
        a.per_row = s->node->inputs[PRODUCT_X]->quant->granularity == QRT_PER_ROW;
    }
    const location tensors[] = {x.words,
                                x.x_params,
                                input_at(d, s, PRODUCT_WEIGHT),
                                derived_at(s, WEIGHT_SCALES),
                                derived_at(s, WEIGHT_ZERO_POINTS),
                                input_at(d, s, PRODUCT_BIAS),
                                input_at(d, s, PRODUCT_RESIDUAL),
                                output_at(d, s, 0)};
    d->kernel = name_of(d->device, s, kernel);
    return launch(d, kernel_for(s, kernel), work_groups(d, s, kernel, a.result.rows), &a, tensors);
}
