/* The indirect GEMM for narrow groups. A vector of each run is loaded once, and for each k-step it
 * is permuted so that every column's lane holds the elements of that column's own group. */
#ifndef QRT_CPU_WINDOW_GATHERED_H
#define QRT_CPU_WINDOW_GATHERED_H

#include "kernels/generic/window_loops.h"

/* The loaded vectors take as many registers as the sums, so a tile is half a panel wide. */
enum { GATHERED_VECTORS = PANEL_VECTORS / 2 };

/* Lane i of the result is lane order[i] of `v`. */
INLINE ints permute(ints v, ints order)
{
#ifdef __clang__
    ints permuted = {0};
    UNROLL (i, LANES)
        permuted[i] = v[order[i] & (LANES - 1)];
    return permuted;
#else
    return __builtin_shuffle(v, order);
#endif
}

/* What the columns of a tile read. */
typedef struct gathering {
    const char *weights;
    size_t step_bytes; /* from one k-step's weights to the next */
    size_t offsets[GATHERED_VECTORS], lanes[GATHERED_VECTORS];
    ints orders[GATHERED_VECTORS]; /* for the first k-step */
} gathering;

INLINE void add_gathered_run(window_form f, const gathering *g, const char *const *sources,
                             size_t steps, const char *b,
                             lane_sums sums[TILE_ROWS][GATHERED_VECTORS])
{
    ints loaded[TILE_ROWS][GATHERED_VECTORS], orders[GATHERED_VECTORS];
    UNROLL (v, f.vectors) {
        orders[v] = g->orders[v];
        UNROLL (r, TILE_ROWS) {
            const char *from = sources[r] + g->offsets[v];
            loaded[r][v] = f.integers
                               ? load_ints(from)
                               : (ints)load_first((const float *)from, g->lanes[v], splat(0));
        }
    }
    do {
        UNROLL (v, f.vectors) {
            const char *weights = b + v * weight_bytes(f);
            UNROLL (r, TILE_ROWS) {
                const ints own = permute(loaded[r][v], orders[v]);
                lane_sums *s = &sums[r][v];
                if (f.integers)
                    s->whole = add_lane_products(s->whole, own, load_weights(weights));
                else
                    s->real = add_float_products(s->real, (floats)own, load(weights));
            }
            orders[v] += 1;
        }
        b += g->step_bytes;
    } while (--steps);
}

INLINE gathering gathering_at(window_form f, const indirect_gemm *t, size_t column)
{
    const size_t panel = column - column % (PANEL_VECTORS * LANES);
    const size_t panel_vectors = smaller(divide_up(t->columns - panel, LANES), PANEL_VECTORS);
    const size_t skipped = (panel * t->strip_steps + column - panel) / LANES;
    gathering g = {.weights = t->strip + skipped * weight_bytes(f),
                   .step_bytes = panel_vectors * weight_bytes(f)};
    UNROLL (v, f.vectors) {
        const int32_t *steps = t->column_steps + column + v * LANES;
        g.offsets[v] = (size_t)steps[0] * STEP_BYTES;
        g.lanes[v] = smaller(t->pixel_steps - (size_t)steps[0], LANES);
        g.orders[v] = load_ints(steps) - steps[0];
    }
    return g;
}

INLINE void multiply_gathered_columns(window_form f, const indirect_gemm *shared, size_t column)
{
    const indirect_gemm t = *shared; /* a copy, which the stores cannot alias */
    const gathering g = gathering_at(f, &t, column);
    for (size_t row = 0; row < t.rows; row += TILE_ROWS) {
        lane_sums sums[TILE_ROWS][GATHERED_VECTORS];
        UNROLL (r, TILE_ROWS)
            UNROLL (v, f.vectors)
                sums[r][v] = (lane_sums){.whole = load_ints(t.start + column + v * LANES)};
        size_t run = 0;
        do
            add_gathered_run(f, &g, t.sources + run * t.source_stride + row, t.steps,
                             g.weights + run * t.steps * g.step_bytes, sums);
        while (++run < t.runs);
        UNROLL (r, TILE_ROWS) {
            UNROLL (v, f.vectors) {
                int32_t *to = t.sums + (row + r) * STRIP_COLUMNS + column + v * LANES;
                if (f.integers)
                    store_ints(to, sums[r][v].whole);
                else
                    store(to, sums[r][v].real);
            }
        }
    }
}

static void multiply_gathered(const indirect_gemm *t)
{
    for (size_t column = 0; column < t->columns; column += GATHERED_VECTORS * LANES) {
        const size_t vectors = smaller(divide_up(t->columns - column, LANES), GATHERED_VECTORS);
        UNROLL (v, GATHERED_VECTORS) {
            if (vectors == v + 1 && t->integers)
                multiply_gathered_columns((window_form){true, .vectors = v + 1}, t, column);
            else if (vectors == v + 1)
                multiply_gathered_columns((window_form){false, .vectors = v + 1}, t, column);
        }
    }
}

#endif
