/* Applies the epilogue in place to CLBlast's result in y. A work-item takes one vector. */
KERNEL epilogue(const epilogue_arguments a, global const float *bias, uint bias_at,
                global const float *residual, uint residual_at, global float *y, uint y_at)
{
    const uint vectors = divide_up(a.columns, WIDTH);
    if (item_index() >= a.rows * vectors)
        return;
    const uint row = item_index() / vectors;
    const uint column = item_index() % vectors * WIDTH;
    y += y_at;
    const floatv product = load_some(y + row * a.columns + column, a.columns - column);
    finish(&a, row, column, a.columns - column, product, bias + bias_at, residual + residual_at, y);
}
