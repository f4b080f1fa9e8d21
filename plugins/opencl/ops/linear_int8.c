/* Linear in INT8. The step's scratch holds x as signed bytes, then a scale for each row; unsigned
 * x is moved down by 128, and its zero point with it. */
#include "ops/linear.h"

enum { WEIGHT_SCALES, PRE_SCALE };

/* Sums of up to this many products, of 255 by 128 at most, fit in int32. */
enum { MAX_DEPTH = 1 << 16 };

static const char *claim_input(const qrt_quant *quant)
{
    if (!quant)
        return "integer weights need a quantized input";
    if (quant->granularity != QRT_PER_TENSOR && quant->granularity != QRT_PER_ROW)
        return "the input must have one scale, or one for each row";
    return quant->type == QRT_U8 || quant->type == QRT_I8 ? NULL : "the input must become bytes";
}

static const char *claim_weights(const qrt_operand *weight, const weight_matrix *w)
{
    const qrt_quant *quant = weight->quant;
    if (!quant || weight->type != QRT_I8)
        return "a quantized input needs int8 weights";
    const bool per_column = quant->granularity == QRT_PER_CHANNEL && quant->axis == !w->transposed;
    if (!per_column && quant->granularity != QRT_PER_TENSOR)
        return "the weights must have one scale, or one for each output channel";
    for (size_t i = 0; quant->zero_points && i < (per_column ? w->columns : 1); i++)
        if (quant->zero_points[i] != 0)
            return "the weights' zero points must be 0";
    return w->depth > MAX_DEPTH ? "the sums could overflow int32" : NULL;
}

static const char *claim(const op *row, const qrt_node *node)
{
    (void)row;
    const weight_matrix w = linear_weights(node);
    const char *reason = linear_claim(node);
    if (!reason)
        reason = claim_input(node->inputs[LINEAR_X]->quant);
    return reason ? reason : claim_weights(node->inputs[LINEAR_WEIGHT], &w);
}

static qrt_status derive_weight_scales(preparation *p, step *s, size_t columns)
{
    const qrt_quant *quant = s->node->inputs[LINEAR_WEIGHT]->quant;
    float *scales = allocate_zeroed(columns, sizeof *scales);
    if (!scales)
        return out_of_memory(p->error);
    for (size_t i = 0; i < columns; i++)
        scales[i] = quant->scales[quant->granularity == QRT_PER_CHANNEL ? i : 0];
    const qrt_status status = derive_constant(p, s, WEIGHT_SCALES, scales, columns);
    host->free(scales);
    return status;
}

/* The first step to quantize this step's x in this way, which may be the step itself. */
static step *find_quantizer(preparation *p, step *s)
{
    const qrt_operand *x = s->node->inputs[LINEAR_X];
    if (x->constant)
        return s;
    for (step *owner = p->owners[x->buffer]; owner; owner = owner->next_owner)
        if (owner->node->inputs[LINEAR_X]->quant == x->quant &&
            linear_weights(owner->node).depth == linear_weights(s->node).depth)
            return owner;
    s->next_owner = p->owners[x->buffer];
    p->owners[x->buffer] = s;
    return s;
}

static qrt_status prepare(preparation *p, step *s)
{
    static const char *const names[][2] = {
        [DOT_KHR] = {"gemm_int8_khr", "quantize+gemm_int8_khr"},
        [DOT_DP4A] = {"gemm_int8_dp4a", "quantize+gemm_int8_dp4a"},
        [DOT_PLAIN] = {"gemm_int8_portable", "quantize+gemm_int8_portable"}};
    TRY(require_kernel(p, KERNEL_QUANTIZE));
    TRY(require_kernel(p, KERNEL_GEMM_INT8));

    step *quantizer = find_quantizer(p, s);
    quantizer->scratch_until = s->index;
    s->scratch_owner = quantizer;
    s->kernel = names[p->device->dot][quantizer == s];
    s->precision = "int8";

    const weight_matrix w = linear_weights(s->node);
    if (quantizer == s)
        TRY(derive_constant(p, s, PRE_SCALE, s->node->inputs[LINEAR_X]->quant->pre_scale, w.depth));
    TRY(derive_weight_scales(p, s, w.columns));
    return linear_upload_weights(p, s, LAYOUT_PANELS);
}

static qrt_status measure(const dispatch *d, const step *s, step_needs *needs)
{
    const size_t row_bytes = padded_words(linear_weights(s->node).depth) * WORD_BYTES;
    if (s->scratch_owner == s)
        needs->scratch = linear_rows(d, s->node) * (row_bytes + sizeof(float));
    return QRT_OK;
}

static quantize_arguments quantization_of(const dispatch *d, const qrt_node *node)
{
    const qrt_quant *quant = node->inputs[LINEAR_X]->quant;
    const size_t depth = linear_weights(node).depth;
    quantize_arguments a = {.rows = linear_rows(d, node),
                            .columns = depth,
                            .words = padded_words(depth),
                            .per_row = quant->granularity == QRT_PER_ROW};
    a.scale = a.per_row ? 0 : quant->scales[0];
    a.zero_point =
        (quant->zero_points ? quant->zero_points[0] : 0) + (quant->type == QRT_U8 ? INT8_MIN : 0);
    return a;
}

static qrt_status enqueue(dispatch *d, const step *s)
{
    const quantize_arguments q = quantization_of(d, s->node);
    const qrt_memory scratch = d->scratch[s->scratch_owner->index];
    const location words = {scratch.handle, scratch.offset / WORD_BYTES};
    const location scales = {words.buffer, words.offset + (size_t)q.rows * q.words};
    if (s->scratch_owner == s)
        TRY(launch(
            d, KERNEL_QUANTIZE, q.rows, &q,
            (location[]){input_at(d, s, LINEAR_X), derived_at(s, PRE_SCALE), words, scales}));

    const gemm_int8_arguments a = {linear_epilogue(d, s->node), q.words, q.zero_point};
    const size_t tile_rows = d->device->kernels[KERNEL_GEMM_INT8].bands * GEMM_BAND_ROWS;
    const size_t tiles = divide_up(q.rows, tile_rows) * divide_up(a.result.columns, TILE_COLUMNS);
    const location tensors[] = {words,
                                scales,
                                input_at(d, s, LINEAR_WEIGHT),
                                derived_at(s, WEIGHT_SCALES),
                                input_at(d, s, LINEAR_BIAS),
                                input_at(d, s, LINEAR_RESIDUAL),
                                output_at(d, s, 0)};
    return launch(d, KERNEL_GEMM_INT8, tiles, &a, tensors);
}

const op linear_int8_op = {"Linear",          claim, prepare, enqueue, .annotated = true,
                           .measure = measure};
