/* Softmax, or its logarithm. A work-group takes one line. */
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

    float peak = -INFINITY;
    for (uint i = get_local_id(0); i < a.length; i += GROUP_SIZE)
        peak = fmax(peak, x[i * a.inner]);
    peak = group_reduce(REDUCE_MAX, peak, shared);

    float total = 0.0f;
    for (uint i = get_local_id(0); i < a.length; i += GROUP_SIZE)
        total += exp(x[i * a.inner] - peak);
    total = group_reduce(REDUCE_SUM, total, shared);

    for (uint i = get_local_id(0); i < a.length; i += GROUP_SIZE) {
        const float shifted = x[i * a.inner] - peak;
        y[i * a.inner] = a.logarithm ? shifted - log(total) : exp(shifted) / total;
    }
    leave_together();
}
