/* Softmax and LogSoftmax. A work-group takes one line along the softmax axis. */
KERNEL softmax(const softmax_arguments a, global const float *x, uint x_at, global float *y,
               uint y_at)
{
    local float shared[GROUP_SIZE];
    const uint line = group_index();
    if (line >= a.lines)
        return;
    const uint start = line / a.inner * a.length * a.inner + line % a.inner;
    x += x_at + start;
    y += y_at + start;

    float row_max = -INFINITY;
    for (uint i = get_local_id(0); i < a.length; i += GROUP_SIZE)
        row_max = fmax(row_max, x[i * a.inner]);
    row_max = group_reduce(REDUCE_MAX, row_max, shared);

    float total = 0.0f;
    for (uint i = get_local_id(0); i < a.length; i += GROUP_SIZE)
        total += exp(x[i * a.inner] - row_max);
    total = group_reduce(REDUCE_SUM, total, shared);

    for (uint i = get_local_id(0); i < a.length; i += GROUP_SIZE) {
        const float shifted = x[i * a.inner] - row_max;
        y[i * a.inner] = a.logarithm ? shifted - log(total) : exp(shifted) / total;
    }
    final_barrier();
}
