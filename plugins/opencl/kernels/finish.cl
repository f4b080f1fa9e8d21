/* The end of a Linear, in FP32 or in INT8. */

floatv activate(uint activation, floatv x)
{
    switch (activation) {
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
    default:
        return x;
    }
}

/* Stores activation(product + bias) + residual for a vector that starts inside the result. */
void finish(const epilogue_arguments *a, uint row, uint column, floatv product,
            global const float *bias, global const float *residual, global float *y)
{
    const int count = a->columns - column;
    const uint place = row * a->columns + column;
    if (bias)
        product += load_some(bias + column, count);
    product = activate(a->activation, product);
    if (residual)
        product += load_some(residual + place, count);
    store_some(product, y + place, count);
}
