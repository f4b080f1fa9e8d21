/* Conv, as an implicit GEMM per group. A depthwise Conv would leave the GEMM's tiles nearly empty,
 * so it uses the pools' sliding-window kernel. */
#include "ops/product.h"
#include "ops/window.h"

#include <math.h>

enum { OUTPUT_CHANNELS, INPUT_CHANNELS, FIRST_TAP_AXIS };

/* Sums of up to this many products, of 255 by 255 at most, are exact in a float. */
enum { MAX_SLIDING_TAPS = 256 };

static weight_matrix weights_of(const qrt_node *node)
{
    const qrt_operand *weight = node->inputs[PRODUCT_WEIGHT];
    const size_t groups = qrt_node_int(node, "group", 1);
    weight_matrix w = {.groups = groups,
                       .columns = weight->shape[OUTPUT_CHANNELS] / groups,
                       .depth = weight->shape[INPUT_CHANNELS],
                       .taps = 1,
                       .transposed = true};
    for (size_t axis = FIRST_TAP_AXIS; axis < weight->rank; axis++)
        w.taps *= weight->shape[axis];
    return product_weights(node, w);
}

static const char *claim(const qrt_node *node)
{
    const weight_matrix w = weights_of(node);
    if (!has_fixed_scale(qrt_node_input(node, PRODUCT_RESIDUAL)))
        return "the residual must have one fixed scale";
    const char *reason = product_claim(node, &w);
    return reason ? reason : window_claim(node);
}

static epilogue_arguments conv_epilogue(const dispatch *d, const qrt_node *node)
{
    epilogue_arguments a = epilogue_of(d, node);
    a.sum_qdq = uint8_qdq(qrt_node_float(node, "sum_scale", 0),
                          (float)qrt_node_int(node, "sum_zero_point", 0));
    a.residual_qdq = qdq_of(qrt_node_input(node, PRODUCT_RESIDUAL));
    a.residual_first = true;
    a.slope = qrt_node_float(node, "alpha", 0);
    a.least = qrt_node_float(node, "min", -INFINITY);
    a.greatest = qrt_node_float(node, "max", INFINITY);
    return a;
}

static qrt_status prepare(preparation *p, step *s)
{
    s->weights = weights_of(s->node);
    return product_prepare(p, s, GEMM);
}

static qrt_status enqueue(dispatch *d, const step *s)
{
    if (count_of(d, s->node->inputs[PRODUCT_X]) == 0 && s->node->inputs[PRODUCT_X]->quant)
        return FAIL(d->error, QRT_INVALID, "the image is empty");
    const product_arguments a = {.result = conv_epilogue(d, s->node),
                                 .window = window_of(d, s->node)};
    return product_enqueue(d, s, GEMM, a);
}

static qrt_status prepare_depthwise(preparation *p, step *s)
{
    s->weights = weights_of(s->node);
    s->kernel = "depthwise";
    TRY(require_kernel(p, KERNEL_SLIDE));
    TRY(product_prepare_scales(p, s));
    const qrt_quant *input = s->node->inputs[PRODUCT_X]->quant;
    TRY(derive_constant(p, s, PRE_SCALE, input ? input->pre_scale : NULL, s->weights.groups));

    const size_t count = s->weights.groups * s->weights.taps;
    float *taps = allocate_zeroed(count, sizeof *taps);
    if (!taps)
        return out_of_memory(p->error);
    weight_matrix weights = s->weights;
    void *copy = NULL;
    qrt_status status = matrix_read(&weights, count * type_bytes(weights.type), &copy, p->error);
    if (status == QRT_OK) {
        pack_depthwise(&weights, s->node->inputs[PRODUCT_WEIGHT]->quant, taps);
        const constant_source source = {.matrix.elements = taps, .bytes = count * sizeof *taps};
        status = constant_acquire(p->device, &source, &s->constants[PRODUCT_WEIGHT], p->error);
    }
    host->free(copy);
    host->free(taps);
    return status;
}

static qrt_status enqueue_depthwise(dispatch *d, const step *s)
{
    const slide_arguments a = {.result = conv_epilogue(d, s->node), .kind = SLIDE_WEIGHTED};
    return slide_enqueue(d, s, a, input_at(d, s, PRODUCT_WEIGHT), derived_at(s, WEIGHT_SCALES));
}

const op *conv_op_for(const qrt_node *node)
{
    static const op grouped = {
        "Conv", claim, prepare, enqueue, .annotated = true, .measure = product_measure};
    static const op depthwise = {"Conv", claim, prepare_depthwise, enqueue_depthwise,
                                 .annotated = true};
    const weight_matrix w = weights_of(node);
    return w.depth == 1 && w.columns == 1 && w.taps <= MAX_SLIDING_TAPS ? &depthwise : &grouped;
}
