/* The end of a Linear or a Conv. Nothing here is contracted, so that equal sums give equal results
 * in every kernel. */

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

/* Stores up to `count` results, which is positive. A Linear adds its residual last, and a Conv adds
 * it before the activation. */
void finish(const epilogue_arguments *a, uint row, uint column, int count, floatv product,
            global const float *bias, global const float *residual, global float *y)
{
#pragma OPENCL FP_CONTRACT OFF
    const uint place = row * a->columns + column;
    if (bias)
        product += load_some(bias + column, count);
    product = on_grid(a->sum_grid, product);
    const floatv addend =
        residual ? on_grid(a->residual_grid, load_some(residual + place, count)) : (floatv)0.0f;
    product = activate(a, a->residual_first ? product + addend : product);
    if (!a->residual_first)
        product += addend;
    product = select(product, (floatv)a->least, product < a->least);
    product = select(product, (floatv)a->greatest, product > a->greatest);
    store_some(product, y + place, count);
}
