/* Quantizes FP32 rows into the left operand of an INT8 GEMM: int8 values padded to whole quads,
 * with their scales and zero points. A work-group writes `span` 32-bit words, which is exactly one
 * row if it must find the row's range. A work-item writes one word at a time. */

/* Four elements from `column` on, pre-scaled, with zeros past the row's end. */
float4 load_word(global const float *x, global const float *pre_scale, uint column, uint columns)
{
    const float4 word = load_four(x + column, columns - column);
    return pre_scale ? word * load_four(pre_scale + column, columns - column) : word;
}

/* Returns the minimum and maximum of `count` numbers, widened to include 0. */
float2 group_range(global const float *x, global const float *pre_scale, uint count,
                   local float *shared)
{
    float4 low = 0.0f, high = 0.0f;
    for (uint i = get_local_id(0) * WORD_BYTES; i < count; i += GROUP_SIZE * WORD_BYTES) {
        const float4 numbers = load_word(x, pre_scale, i, count);
        low = fmin(low, numbers);
        high = fmax(high, numbers);
    }
    const float least = fmin(fmin(low.x, low.y), fmin(low.z, low.w));
    const float greatest = fmax(fmax(high.x, high.y), fmax(high.z, high.w));
    return (float2)(group_reduce(REDUCE_MIN, least, shared),
                    group_reduce(REDUCE_MAX, greatest, shared));
}

float2 params_for(const quantize_arguments *a, float2 range)
{
    if (a->scaling == SCALING_MEASURE)
        return range;
    if (a->scaling == SCALING_PER_RUN) {
        const float scale = range.y > range.x ? (range.y - range.x) / UCHAR_MAX : 1.0f;
        return (float2)(scale,
                        fmin(fmax(rint(-range.x / scale), 0.0f), (float)UCHAR_MAX) + CHAR_MIN);
    }
    const float above = CHAR_MAX - a->zero_point;
    const float below = min(a->zero_point - CHAR_MIN, CHAR_MAX);
    return (float2)(fmax(fmax(range.y, 1e-30f) / above, -range.x / below), (float)a->zero_point);
}

KERNEL quantize(const quantize_arguments a, global const float *x, uint x_at,
                global const float *pre_scale, uint pre_scale_at, global const float *ranges,
                uint ranges_at, global char4 *words, uint words_at, global float2 *x_params,
                uint x_params_at)
{
    local float shared[GROUP_SIZE];
    const uint first = group_index() * a.span;
    if (first >= a.rows * a.words)
        return;
    x += x_at;
    pre_scale += pre_scale_at;

    const bool by_row = a.scaling == SCALING_PER_ROW || a.scaling == SCALING_MEASURE;
    float2 params = (float2)(a.scale, (float)a.zero_point);
    if (a.scaling != SCALING_FIXED) {
        global const float *from = by_row ? x + group_index() * a.columns : ranges + ranges_at;
        params =
            params_for(&a, group_range(from, pre_scale, by_row ? a.columns : 2 * a.rows, shared));
    }
    if (get_local_id(0) == 0 && (by_row || first == 0))
        x_params[x_params_at + group_index()] = params;

    const uint end = words ? min(first + a.span, a.rows * a.words) : 0;
    for (uint i = first + get_local_id(0); i < end; i += GROUP_SIZE) {
        const uint row = by_row ? group_index() : i / a.words;
        global const float *factors =
            pre_scale && a.groups > 1 ? pre_scale + row % a.groups * a.columns : pre_scale;
        const float4 numbers =
            load_word(x + row * a.columns, factors, (i - row * a.words) * WORD_BYTES, a.columns);
        const float4 quantized = rint(numbers / params.x) + params.y;
        words[words_at + i] =
            convert_char4(fmin(fmax(quantized, (float)CHAR_MIN), (float)CHAR_MAX));
    }
    final_barrier();
}
