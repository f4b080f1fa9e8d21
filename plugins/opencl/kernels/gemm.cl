/* GEMM for many rows, with one output tile per work-group. For a Conv this is an implicit GEMM: the
 * im2col rows are gathered straight into local memory. */

#define TILE_ROWS (BANDS * GEMM_BAND_ROWS)

/* Loads the tile of x from quad `first` on. A work-item keeps to one quad, and so to one tap. */
void load_rows(const product_arguments *a, const product_tensors *t, uint first, uint group,
               local const int4 *origins, local word4 *tile, local int *row_sums)
{
    const sliding_window *w = &a->window;
    const uint quads = divide_up(a->depth, QUAD_WORDS);
    uint step = first + get_local_id(0) % TILE_QUADS;
    const bool inside = step < quads * max(w->taps, 1U);
    int4 reach = 0;
    if (w->taps) {
        const uint tap = step / quads;
        const uint line = tap / w->axes[2].size;
        const uint plane = line / w->axes[1].size;
        reach =
            window_reach(w, plane, line - plane * w->axes[1].size, tap - line * w->axes[2].size);
        step -= tap * quads;
    }
    for (uint i = get_local_id(0); i < TILE_ROWS * TILE_QUADS; i += GROUP_SIZE) {
        const int4 origin = origins[i / TILE_QUADS];
        const int pixel = w->taps ? window_pixel(w, origin + reach) : origin.w;
        const word4 words =
            inside && pixel >= 0 ? load_quad(a, t, pixel * a->groups + group, step) : zero_quad(t);
        tile[i] = words;
        add_to_row_sum(t, words, row_sums + i / TILE_QUADS);
    }
}

KERNEL NAME(PRODUCT_PARAMETERS)
{
    local word4 x_tile[TILE_ROWS * TILE_QUADS];
    local wordv weight_tile[TILE_WORDS * LANES];
    local int4 origins[TILE_ROWS];
    local int row_sums[TILE_ROWS];

    const uint rows = a.result.rows;
    const uint row_tiles = divide_up(rows, TILE_ROWS);
    if (group_index() >= row_tiles * a.groups * panels_in_group(&a))
        return;

    /* Consecutive work-groups share a weight panel, so the later ones find it in the cache. */
    const product_tensors t = PRODUCT_TENSORS;
    const uint item = get_local_id(0);
    const column_vector s = column_vector_at(&a, group_index() / row_tiles, item % LANES);
    const uint tile_row = group_index() % row_tiles * TILE_ROWS;
    const uint band_row = item / LANES * GEMM_BAND_ROWS;
    const uint first_row = tile_row + band_row;
    const bool inside = first_row < rows && s.count > 0;
    const uint group = s.panel / panels_in_group(&a);
    const floatv zeros = zero_points_of(&t, s);

    for (uint i = item; i < TILE_ROWS; i += GROUP_SIZE) {
        const uint row = min(tile_row + i, rows - 1);
        origins[i] = a.window.taps ? window_origin(&a.window, row) : (int4)row;
        row_sums[i] = 0;
    }
    wordv sums[GEMM_BAND_ROWS];
#pragma unroll
    for (uint r = 0; r < GEMM_BAND_ROWS; r++)
        sums[r] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint step = 0; step < a.quads; step += TILE_QUADS) {
        load_rows(&a, &t, step, group, origins, x_tile, row_sums);
        for (uint w = item / LANES; w < TILE_WORDS; w += BANDS)
            weight_tile[w * LANES + s.lane] =
                load_weights(&a, &t, s, zeros, step + w / QUAD_WORDS, w % QUAD_WORDS);
        barrier(CLK_LOCAL_MEM_FENCE);

        if (inside) {
            local const word *band = (local const word *)(x_tile + band_row * TILE_QUADS);
#pragma unroll 4
            for (uint w = 0; w < TILE_WORDS; w++) {
                const wordv columns = weight_tile[w * LANES + s.lane];
#pragma unroll
                for (uint r = 0; r < GEMM_BAND_ROWS; r++)
                    sums[r] = multiply_add(band[r * TILE_WORDS + w], columns, sums[r]);
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    /* The copy lets the sums stay in registers although the long loop below is not unrolled. */
    wordv copies[GEMM_BAND_ROWS];
#pragma unroll
    for (uint r = 0; r < GEMM_BAND_ROWS; r++)
        copies[r] = sums[r];
    if (inside) {
#pragma unroll 1
        for (uint r = 0; r < min((uint)GEMM_BAND_ROWS, rows - first_row); r++)
            store_sums(&a, &t, s, first_row + r, copies[r], row_sums[band_row + r]);
    }
    final_barrier();
}
