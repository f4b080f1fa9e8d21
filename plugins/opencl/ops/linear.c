/* Linear in FP32: a product by CLBlast, then our epilogue. */
#include "ops/linear.h"

/* An operation of arguments.h, or -1. */
static int activation_of(const qrt_node *node)
{
    static const char *const names[] = {
        [DO_COPY] = "none",           [DO_RELU] = "relu", [DO_GELU] = "gelu",
        [DO_GELU_TANH] = "gelu_tanh", [DO_TANH] = "tanh", [DO_SILU] = "silu"};
    const char *name = qrt_node_text(node, "activation", names[DO_COPY]);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return (int)i;
    return -1;
}

const char *linear_claim(const qrt_node *node)
{
    for (size_t slot = 0; slot < node->input_count; slot++) {
        const qrt_operand *operand = node->inputs[slot];
        if (operand && slot != LINEAR_WEIGHT && operand->type != QRT_F32)
            return "a Linear's input, bias and residual must be float32";
        if (operand && slot > LINEAR_WEIGHT && operand->quant)
            return "a Linear's bias and residual cannot be quantized";
    }
    if (constant_count(node->inputs[LINEAR_WEIGHT]) == 0)
        return "the weights are empty";
    return activation_of(node) < 0 ? "the activation is unknown" : NULL;
}

weight_matrix linear_weights(const qrt_node *node)
{
    const qrt_operand *weight = node->inputs[LINEAR_WEIGHT];
    const bool transposed = qrt_node_int(node, "transposed", 0) != 0;
    return (weight_matrix){.elements = weight->constant,
                           .depth = weight->shape[transposed],
                           .columns = weight->shape[!transposed],
                           .transposed = transposed};
}

qrt_status linear_upload_weights(preparation *p, step *s, constant_layout layout)
{
    const qrt_operand *weight = s->node->inputs[LINEAR_WEIGHT];
    const constant_source source = {.matrix = linear_weights(s->node),
                                    .bytes = constant_count(weight) * type_bytes(weight->type),
                                    .layout = layout,
                                    .in_graph = true};
    return constant_acquire(p->device, &source, &s->constants[LINEAR_WEIGHT], p->error);
}

size_t linear_rows(const dispatch *d, const qrt_node *node)
{
    return count_of(d, node->inputs[LINEAR_X]) / linear_weights(node).depth;
}

epilogue_arguments linear_epilogue(const dispatch *d, const qrt_node *node)
{
    return (epilogue_arguments){.rows = linear_rows(d, node),
                                .columns = linear_weights(node).columns,
                                .activation = activation_of(node)};
}

static bool has_epilogue(const qrt_node *node)
{
    return qrt_node_input(node, LINEAR_BIAS) || qrt_node_input(node, LINEAR_RESIDUAL) ||
           activation_of(node) != DO_COPY;
}

static blas_product product_of(const dispatch *d, const qrt_node *node)
{
    const weight_matrix w = linear_weights(node);
    return (blas_product){.rows = linear_rows(d, node), .depth = w.depth, .columns = w.columns};
}

static const char *claim(const op *row, const qrt_node *node)
{
    (void)row;
    if (node->inputs[LINEAR_WEIGHT]->type != QRT_F32)
        return "weights with no annotation must be float32";
    const char *reason = linear_claim(node);
    return reason ? reason : blas_load();
}

static qrt_status prepare(preparation *p, step *s)
{
    s->kernel = has_epilogue(s->node) ? "clblast_sgemm+epilogue" : "clblast_sgemm";
    TRY(device_require_blas(p->device, false, p->error));
    if (has_epilogue(s->node))
        TRY(require_kernel(p, KERNEL_EPILOGUE));
    const bool transposed = linear_weights(s->node).transposed;
    return linear_upload_weights(p, s, transposed ? LAYOUT_UNTRANSPOSED : LAYOUT_AS_IS);
}

static qrt_status measure(const dispatch *d, const step *s, step_needs *needs)
{
    const blas_product largest = product_of(d, s->node);
    return largest.rows ? blas_workspace(d->queue, &largest, &needs->workspace, d->error) : QRT_OK;
}

static qrt_status enqueue(dispatch *d, const step *s)
{
    blas_product product = product_of(d, s->node);
    product.a = input_at(d, s, LINEAR_X);
    product.b = input_at(d, s, LINEAR_WEIGHT);
    product.y = output_at(d, s, 0);
    TRY(blas_multiply(d->queue, &product, d->workspace, next_event(d), d->error));
    if (!has_epilogue(s->node))
        return QRT_OK;

    const epilogue_arguments a = linear_epilogue(d, s->node);
    const size_t vectors = a.rows * divide_up(a.columns, d->device->hardware->vector_width);
    const location tensors[] = {input_at(d, s, LINEAR_BIAS), input_at(d, s, LINEAR_RESIDUAL),
                                product.y};
    return launch(d, KERNEL_EPILOGUE, groups_for(d, KERNEL_EPILOGUE, vectors), &a, tensors);
}

const op linear_fp32_op = {"Linear", claim, prepare, enqueue, .measure = measure};
