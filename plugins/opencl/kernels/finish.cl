/* The epilogue of Linear and Conv. FMA contraction is off, so that equal sums give equal results in
 * every kernel that includes this file. */

floatv activate(const epilogue_arguments *a, floatv x)
{
#pragma OPENCL FP_CONTRACT OFF
    switch (a->activation) {
    case DO_RELU:
        return select(x, (floatv)0.0f, x < 0.0f);
    case DO_GELU:
        return GELU(x);
    case DO_GELU_TANH:
        return GELU_TANH(x);
    case DO_TANH:
        return tanh(x);
    case DO_SILU:
        return x * SIGMOID(x);
    case DO_HARD_SWISH:
        return HARD_SWISH(x);
    case DO_PRELU:
        return select(x, x * a->slope, x < 0.0f);
    default:
        return x;
    }
}

/* Applies the epilogue and stores up to `count` (> 0) results. A Linear adds its residual after the
 * activation, and a Conv before. */
void finish(const epilogue_arguments *a, uint row, uint column, int count, floatv product,
            global const float *bias, global const float *residual, global float *y)
{
#pragma OPENCL FP_CONTRACT OFF
    const uint place = row * a->columns + column;
    if (bias)
        product += load_some(bias + column, count);
    product = apply_qdq(a->sum_qdq, product);
    const floatv addend =
        residual ? apply_qdq(a->residual_qdq, load_some(residual + place, count)) : (floatv)0.0f;
    product = activate(a, a->residual_first ? product + addend : product);
    if (!a->residual_first)
        product += addend;
    product = select(product, (floatv)a->least, product < a->least);
    product = select(product, (floatv)a->greatest, product > a->greatest);
    store_some(product, y + place, count);
}
