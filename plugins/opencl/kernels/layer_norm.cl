/* LayerNormalization and RMSNormalization. A work-group takes one row. The variance is computed in
 * a second pass, so a large mean causes no cancellation. */
KERNEL layer_norm(const layer_norm_arguments a, global const float *x, uint x_at,
                  global const float *scale, uint scale_at, global const float *bias, uint bias_at,
                  global float *y, uint y_at)
{
    local float shared[GROUP_SIZE];
    const uint row = group_index();
    if (row >= a.rows)
        return;
    x += x_at + row * a.columns;
    y += y_at + row * a.columns;

    float sum = 0.0f;
    for (uint i = get_local_id(0); a.centres && i < a.columns; i += GROUP_SIZE)
        sum += x[i];
    const float mean = group_reduce(REDUCE_SUM, sum, shared) / a.columns;

    float squares = 0.0f;
    for (uint i = get_local_id(0); i < a.columns; i += GROUP_SIZE)
        squares += (x[i] - mean) * (x[i] - mean);
    const float variance = group_reduce(REDUCE_SUM, squares, shared) / a.columns;

    const float factor = 1.0f / sqrt(variance + a.epsilon);
    for (uint i = get_local_id(0); i < a.columns; i += GROUP_SIZE)
        y[i] = (x[i] - mean) * factor * scale[scale_at + i] + (bias ? bias[bias_at + i] : 0.0f);
    final_barrier();
}
