/* Turns rows of floats into the left operand of gemm_int8: signed bytes, padded to whole tiles, and
 * a scale for each row. A work-group takes one row, and an item a word at a time. */

/* Four elements from `column` on, pre-scaled, with zeros past the row's end. */
float4 load_word(global const float *x, global const float *pre_scale, uint column, uint columns)
{
    if (column + WORD_BYTES <= columns) {
        const float4 word = vload4(0, x + column);
        return pre_scale ? word * vload4(0, pre_scale + column) : word;
    }
    float elements[WORD_BYTES] = {0.0f, 0.0f, 0.0f, 0.0f};
    for (uint i = 0; i < WORD_BYTES; i++)
        if (column + i < columns)
            elements[i] = x[column + i] * (pre_scale ? pre_scale[column + i] : 1.0f);
    return vload4(0, elements);
}

KERNEL quantize(const quantize_arguments a, global const float *x, uint x_at,
                global const float *pre_scale, uint pre_scale_at, global char4 *words,
                uint words_at, global float *scales, uint scales_at)
{
    local float shared[GROUP_SIZE];
    const uint row = group_index();
    if (row >= a.rows)
        return;
    x += x_at + row * a.columns;
    pre_scale += pre_scale_at;
    words += words_at + row * a.words;

    float scale = a.scale;
    if (a.per_row) {
        float4 high = 1e-30f, low = 0;
        for (uint i = get_local_id(0); i < a.words; i += GROUP_SIZE) {
            const float4 numbers = load_word(x, pre_scale, i * WORD_BYTES, a.columns);
            high = fmax(high, numbers);
            low = fmin(low, numbers);
        }
        const float above = CHAR_MAX - a.zero_point;
        const float below = min(a.zero_point - CHAR_MIN, CHAR_MAX);
        const float4 largest = fmax(high / above, -low / below);
        const float2 halves = fmax(largest.lo, largest.hi);
        scale = group_reduce(REDUCE_MAX, fmax(halves.x, halves.y), shared);
    }
    if (get_local_id(0) == 0)
        scales[scales_at + row] = scale;

    for (uint i = get_local_id(0); i < a.words; i += GROUP_SIZE) {
        const float4 steps = rint(load_word(x, pre_scale, i * WORD_BYTES, a.columns) / scale);
        const float4 level = steps + (float)a.zero_point;
        words[i] = convert_char4(fmin(fmax(level, (float)CHAR_MIN), (float)CHAR_MAX));
    }
    leave_together();
}
