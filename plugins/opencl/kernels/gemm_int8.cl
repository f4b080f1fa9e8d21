/* The INT8 Linear. x is what `quantize` wrote. The weights are panels of TILE_COLUMNS columns, each
 * [words][TILE_COLUMNS] and padded with zeros, so that a tile is one run of memory. Then follow the
 * sums of their columns, which take x's zero point out of the result. */

#define TILE_ROWS (BANDS * GEMM_BAND_ROWS)
#define TILE_QUADS (TILE_WORDS / 4)

KERNEL gemm_int8(const gemm_int8_arguments a, global const int *x, uint x_at,
                 global const float *x_scales, uint x_scales_at, global const int *weights,
                 uint weights_at, global const float *weight_scales, uint weight_scales_at,
                 global const float *bias, uint bias_at, global const float *residual,
                 uint residual_at, global float *y, uint y_at)
{
    local int4 x_tile[TILE_ROWS * TILE_QUADS];
    local intv weight_tile[TILE_WORDS * LANES];

    const uint rows = a.result.rows;
    const uint row_tiles = divide_up(rows, TILE_ROWS);
    const uint panels = divide_up(a.result.columns, TILE_COLUMNS);
    if (group_index() >= row_tiles * panels)
        return;

    /* Neighbouring groups share a panel, which the later ones find in the cache. */
    const uint panel = group_index() / row_tiles;
    const uint tile_row = group_index() % row_tiles * TILE_ROWS;
    const uint item = get_local_id(0);
    const uint lane = item % LANES;
    const uint band_row = item / LANES * GEMM_BAND_ROWS;
    const uint first_row = tile_row + band_row;
    const uint column = panel * TILE_COLUMNS + lane * WIDTH;
    const bool inside = first_row < rows && column < a.result.columns;

    /* The host aligns both operands for these types. */
    global const int4 *x_quads = (global const int4 *)(x + x_at);
    global const intv *weight_vectors = (global const intv *)(weights + weights_at);

    intv sums[GEMM_BAND_ROWS];
#pragma unroll
    for (uint r = 0; r < GEMM_BAND_ROWS; r++)
        sums[r] = 0;

    for (uint word = 0; word < a.words; word += TILE_WORDS) {
        for (uint i = item; i < TILE_ROWS * TILE_QUADS; i += GROUP_SIZE) {
            const uint row = min(tile_row + i / TILE_QUADS, rows - 1);
            x_tile[i] = x_quads[(row * a.words + word) / 4 + i % TILE_QUADS];
        }
        for (uint i = item; i < TILE_WORDS * LANES; i += GROUP_SIZE)
            weight_tile[i] = weight_vectors[(panel * a.words + word) * LANES + i];
        barrier(CLK_LOCAL_MEM_FENCE);

        if (inside) {
            local const int *band = (local const int *)(x_tile + band_row * TILE_QUADS);
#pragma unroll 4
            for (uint w = 0; w < TILE_WORDS; w++) {
                const intv columns = weight_tile[w * LANES + lane];
#pragma unroll
                for (uint r = 0; r < GEMM_BAND_ROWS; r++)
                    sums[r] = dot_add(band[r * TILE_WORDS + w], columns, sums[r]);
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    /* The copy lets the sums stay in registers although the long loop below is not unrolled. */
    const intv column_sums = weight_vectors[(panels * a.words + panel) * LANES + lane];
    floatv products[GEMM_BAND_ROWS];
#pragma unroll
    for (uint r = 0; r < GEMM_BAND_ROWS; r++)
        products[r] = convert_floatv(sums[r] - a.zero_point * column_sums);

    if (inside) {
        const floatv scales =
            load_some(weight_scales + weight_scales_at + column, a.result.columns - column);
        for (uint r = 0; r < min((uint)GEMM_BAND_ROWS, rows - first_row); r++) {
            const floatv product = products[r] * (x_scales[x_scales_at + first_row + r] * scales);
            finish(&a.result, first_row + r, column, product, bias + bias_at,
                   residual + residual_at, y + y_at);
        }
    }
    leave_together();
}
