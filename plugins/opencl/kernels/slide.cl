/* Per-channel sliding windows: the pools, and depthwise Conv with FP32 weights [taps][channels]. A
 * work-item takes one vector of channels of one output pixel. A global pool has few such vectors,
 * so the bands of a work-group divide its taps.
 *
 * A quantized input is processed as floats that hold q - zero_point. The host limits a Conv's taps
 * so that the sums stay within the integers that a float represents exactly. */

floatv merge(uint kind, floatv a, floatv b)
{
    return kind == SLIDE_GREATEST ? select(b, a, (a > b) | isnan(a)) : a + b;
}

/* The taps that a mean divides by. */
int counted_taps(const slide_arguments *a, int4 origin)
{
    const int origins[WINDOW_AXES] = {origin.x, origin.y, origin.z};
    const bool padded = a->kind == SLIDE_PADDED_MEAN;
    int taps = 1;
#pragma unroll
    for (uint i = 0; i < WINDOW_AXES; i++) {
        const window_axis axis = a->window.axes[i];
        const int end = axis.input + (padded ? axis.after : 0);
        const int skipped = padded ? 0 : divide_up(max(-origins[i], 0), axis.dilation);
        const int reached = divide_up(max(end - origins[i], 0), axis.dilation);
        taps *= max(min(reached, axis.size) - skipped, 0);
    }
    return max(taps, 1);
}

/* Reduces a window, taking taps `first`, `first + step` and so on along the innermost axis. */
floatv gather_taps(const slide_arguments *a, int4 origin, int first, int step,
                   global const float *x, floatv factors, global const float *weights, int count)
{
    const sliding_window *w = &a->window;
    floatv result = a->kind == SLIDE_GREATEST ? -INFINITY : 0.0f;
    for (int i = 0; i < w->axes[0].size; i++) {
        for (int j = 0; j < w->axes[1].size; j++) {
            for (int k = first; k < w->axes[2].size; k += step) {
                const int pixel = window_pixel(w, origin + window_reach(w, i, j, k));
                if (pixel < 0)
                    continue;
                floatv term = quantize_centred(
                    a->x_qdq, load_some(x + pixel * a->result.columns, count) * factors);
                const int tap = (i * w->axes[1].size + j) * w->axes[2].size + k;
                if (a->kind == SLIDE_WEIGHTED)
                    term *= load_some(weights + tap * a->result.columns, count);
                result = merge(a->kind, result, term);
            }
        }
    }
    return result;
}

KERNEL slide(const slide_arguments a, global const float *x, uint x_at,
             global const float *pre_scale, uint pre_scale_at, global const float *weights,
             uint weights_at, global const float *scales, uint scales_at, global const float *bias,
             uint bias_at, global const float *residual, uint residual_at, global float *y,
             uint y_at)
{
    local floatv by_item[GROUP_SIZE];
    const uint vectors = divide_up(a.result.columns, WIDTH);
    const uint group_tasks = a.shares_taps ? LANES : GROUP_SIZE;
    if (group_index() * group_tasks >= a.result.rows * vectors)
        return;
    const uint item = get_local_id(0);
    const uint task = group_index() * group_tasks + item % group_tasks;
    const bool inside = task < a.result.rows * vectors;
    const uint column = task % vectors * WIDTH;
    const int count = a.result.columns - column;
    const int4 origin = window_origin(&a.window, task / vectors);

    floatv result = 0.0f;
    if (inside)
        result = gather_taps(
            &a, origin, item / group_tasks, GROUP_SIZE / group_tasks, x + x_at + column,
            pre_scale ? load_some(pre_scale + pre_scale_at + column, count) : (floatv)1.0f,
            weights + weights_at + column, count);
    by_item[item] = result;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (inside && item < group_tasks) {
        for (uint i = item + group_tasks; i < GROUP_SIZE; i += group_tasks)
            result = merge(a.kind, result, by_item[i]);
        const float step = a.x_qdq.scale != 0.0f ? a.x_qdq.scale : 1.0f;
        if (a.kind == SLIDE_MEAN || a.kind == SLIDE_PADDED_MEAN)
            result /= (float)counted_taps(&a, origin);
        result *= scales ? step * load_some(scales + scales_at + column, count) : (floatv)step;
        finish(&a.result, task / vectors, column, count, result, bias + bias_at,
               residual + residual_at, y + y_at);
    }
    final_barrier();
}
