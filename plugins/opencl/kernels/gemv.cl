/* GEMV: a Linear with few rows, bound by reading the weights. They go straight from global memory
 * to registers, once per GEMV_ROWS rows. A work-group takes a strip of columns, and its work-items
 * split the depth (split-K) since there are too few rows to divide. The order of a row's sum does
 * not depend on the other rows. */

#define STRIP_LANES (LANES < GEMV_LANES ? LANES : GEMV_LANES)
#define SLICES (GROUP_SIZE / STRIP_LANES)

KERNEL NAME(PRODUCT_PARAMETERS)
{
    local wordv parts[GEMV_ROWS][GROUP_SIZE];
    local int row_sums[GEMV_ROWS];

    const uint blocks = divide_up(a.result.rows, GEMV_ROWS);
    if (group_index() >= blocks * divide_up(a.result.columns, STRIP_LANES * WIDTH))
        return;

    const product_tensors t = PRODUCT_TENSORS;
    const uint item = get_local_id(0);
    const uint vector = group_index() / blocks * STRIP_LANES + item % STRIP_LANES;
    const column_vector s = column_vector_at(&a, vector / LANES, vector % LANES);
    const uint first_row = group_index() % blocks * GEMV_ROWS;
    const uint rows = min((uint)GEMV_ROWS, a.result.rows - first_row);
    const uint quads = divide_up(a.depth, QUAD_WORDS);

    for (uint r = item; r < rows; r += GROUP_SIZE)
        row_sums[r] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = item; zero_points && i < rows * quads; i += GROUP_SIZE)
        add_to_row_sum(&t, load_quad(&a, &t, first_row + i / quads, i % quads),
                       row_sums + i / quads);

    wordv sums[GEMV_ROWS];
#pragma unroll
    for (uint r = 0; r < GEMV_ROWS; r++)
        sums[r] = 0;
    const floatv zeros = zero_points_of(&t, s);
    const uint first = item / STRIP_LANES * divide_up(quads, SLICES);
    const uint end = s.count > 0 ? min(first + divide_up(quads, SLICES), quads) : 0;
    for (uint step = first; step < end; step++) {
        wordv columns[QUAD_WORDS];
#pragma unroll
        for (uint i = 0; i < QUAD_WORDS; i++)
            columns[i] = load_weights(&a, &t, s, zeros, step, i);
#pragma unroll
        for (uint r = 0; r < GEMV_ROWS; r++) {
            if (r == 0 || r < rows) {
                const word4 words = load_quad(&a, &t, first_row + r, step);
                sums[r] = multiply_add(words.s0, columns[0], sums[r]);
                sums[r] = multiply_add(words.s1, columns[1], sums[r]);
                sums[r] = multiply_add(words.s2, columns[2], sums[r]);
                sums[r] = multiply_add(words.s3, columns[3], sums[r]);
            }
        }
    }
#pragma unroll
    for (uint r = 0; r < GEMV_ROWS; r++)
        if (r < rows)
            parts[r][item] = sums[r];
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint r = item / STRIP_LANES; r < rows && s.count > 0; r += SLICES) {
        wordv total = 0;
        for (uint i = item % STRIP_LANES; i < GROUP_SIZE; i += STRIP_LANES)
            total += parts[r][i];
        store_sums(&a, &t, s, first_row + r, total, row_sums[r]);
    }
    final_barrier();
}
