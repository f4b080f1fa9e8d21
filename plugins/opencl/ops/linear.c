/* Linear. CLBlast multiplies many rows by FP32 weights, and the plugin's kernels do the rest.
 *
 * Float sums depend on their order, so the FP32 kernel is chosen from the graph's shapes, never
 * from a run's. Integer sums are exact, so each run takes the INT8 kernel that suits its rows. */
#include "ops/product.h"

static weight_matrix weights_of(const qrt_node *node)
{
    const qrt_operand *weight = node->inputs[PRODUCT_WEIGHT];
    const bool transposed = qrt_node_int(node, "transposed", 0) != 0;
    return product_weights(node, (weight_matrix){.groups = 1,
                                                 .columns = weight->shape[!transposed],
                                                 .depth = weight->shape[transposed],
                                                 .taps = 1,
                                                 .transposed = transposed});
}

static unsigned kernels_for(const qrt_node *node)
{
    const qrt_operand *x = node->inputs[PRODUCT_X];
    bool fixed = true;
    bool row_per_sample = x->rank > 2; /* as in a step of decoding */
    size_t rows = 1;
    for (size_t axis = 0; axis + 1 < x->rank; axis++) {
        fixed = fixed && x->shape[axis] >= 0;
        row_per_sample = row_per_sample && (axis == 0 || x->shape[axis] == 1);
        rows *= x->shape[axis];
    }
    if (row_per_sample || (fixed && rows <= GEMV_ROWS))
        return GEMV;
    return x->quant && !fixed ? GEMM | GEMV : GEMM;
}

static const char *claim(const qrt_node *node)
{
    const weight_matrix w = weights_of(node);
    if (qrt_node_input(node, PRODUCT_RESIDUAL) && node->inputs[PRODUCT_RESIDUAL]->quant)
        return "a Linear's residual cannot be quantized";
    return product_claim(node, &w);
}

/* ---- By our kernels ---- */

static qrt_status prepare(preparation *p, step *s)
{
    s->weights = weights_of(s->node);
    return product_prepare(p, s, kernels_for(s->node));
}

static qrt_status enqueue(dispatch *d, const step *s)
{
    const product_arguments a = {.result = epilogue_of(d, s->node)};
    const unsigned kernels = kernels_for(s->node);
    const bool few = kernels == GEMV || (kernels & GEMV && a.result.rows <= GEMV_ROWS);
    return product_enqueue(d, s, few ? GEMV : GEMM, a);
}

/* ---- By CLBlast, and then our epilogue ---- */

static bool has_epilogue(const qrt_node *node)
{
    return qrt_node_input(node, PRODUCT_BIAS) || qrt_node_input(node, PRODUCT_RESIDUAL) ||
           strcmp(qrt_node_text(node, "activation", "none"), "none") != 0;
}

/* If `d` holds an instance's capacity, `rows` is an upper bound. */
static blas_product product_of(const dispatch *d, const step *s)
{
    return (blas_product){.rows = count_of(d, s->node->inputs[PRODUCT_X]) / s->weights.depth,
                          .depth = s->weights.depth,
                          .columns = s->weights.columns};
}

static const char *claim_blas(const qrt_node *node)
{
    const char *reason = claim(node);
    return reason ? reason : blas_load();
}

static qrt_status prepare_blas(preparation *p, step *s)
{
    s->weights = weights_of(s->node);
    s->kernel = has_epilogue(s->node) ? "clblast_sgemm+epilogue" : "clblast_sgemm";
    TRY(device_require_blas(p->device, false, p->error));
    if (has_epilogue(s->node))
        TRY(require_kernel(p, KERNEL_EPILOGUE));
    return product_upload_weights(p, s, s->weights.transposed ? LAYOUT_UNTRANSPOSED : LAYOUT_AS_IS);
}

static qrt_status measure_blas(const dispatch *d, const step *s, step_needs *needs)
{
    const blas_product largest = product_of(d, s);
    return largest.rows ? blas_workspace(d->queue, &largest, &needs->workspace, d->error) : QRT_OK;
}

static qrt_status enqueue_blas(dispatch *d, const step *s)
{
    blas_product product = product_of(d, s);
    product.a = input_at(d, s, PRODUCT_X);
    product.b = input_at(d, s, PRODUCT_WEIGHT);
    product.y = output_at(d, s, 0);
    TRY(blas_multiply(d->queue, &product, d->workspace, next_event(d), d->error));
    if (!has_epilogue(s->node))
        return QRT_OK;

    const epilogue_arguments a = epilogue_of(d, s->node);
    const size_t vectors = a.rows * divide_up(a.columns, d->device->hardware->vector_width);
    const location tensors[] = {input_at(d, s, PRODUCT_BIAS), input_at(d, s, PRODUCT_RESIDUAL),
                                product.y};
    return launch(d, KERNEL_EPILOGUE, groups_for(d, KERNEL_EPILOGUE, vectors), &a, tensors);
}

const op *linear_op_for(const qrt_node *node)
{
    static const op own = {
        "Linear", claim, prepare, enqueue, .annotated = true, .measure = product_measure};
    static const op blas = {"Linear", claim_blas, prepare_blas, enqueue_blas,
                            .measure = measure_blas};
    return node->inputs[PRODUCT_WEIGHT]->quant || kernels_for(node) == GEMV ? &own : &blas;
}
