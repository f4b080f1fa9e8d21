/* The GEMM micro-kernel of tile.h, written once for every instruction set. Include first an isa.h,
 * and a products.h that defines:
 *
 *   ints load_weights(const char *b)  loads one k-step of LANES int8 columns for add_products
 *   ints load_bytes(const char *b)    loads LANES int8, sign-extended to one per lane
 *   ints add_products(tile_kind kind, ints sums, ints a, ints b)
 *                                     adds to each lane the dot product of a k-step of a and b
 *   floats add_float_products(floats sums, floats a, floats b) */
#ifndef QRT_CPU_TILE_LOOPS_H
#define QRT_CPU_TILE_LOOPS_H

enum {
    PANEL_COLUMNS = PANEL_VECTORS * LANES,
    NARROW_VECTORS = 2,
    STREAMING_ROWS = 4, /* so short a tile is memory-bound, and has time to prefetch more */
};

/* Only one member is in use. Casting between them instead would spoil the register allocation. */
typedef struct accumulator {
    ints whole;
    floats real;
} accumulator;

INLINE bool sums_floats(tile_kind kind)
{
    return kind == TILE_FLOATS || kind == TILE_WIDENED;
}

INLINE void accumulate(tile_kind kind, accumulator *sum, const char *a, const char *b)
{
    if (sums_floats(kind)) {
        float element;
        memcpy(&element, a, sizeof element);
        sum->real = add_float_products(sum->real, splat(element),
                                       kind == TILE_FLOATS ? load(b) : to_floats(load_bytes(b)));
    } else {
        int32_t elements;
        memcpy(&elements, a, sizeof elements);
        sum->whole = add_products(kind, sum->whole, elements + (ints){0},
                                  kind == TILE_BYTES ? load_weights(b) : load_ints(b));
    }
}

/* The bytes of B in one k-step of one vector of columns. */
INLINE size_t vector_bytes(tile_kind kind)
{
    if (kind == TILE_WIDENED)
        return LANES;
    return kind == TILE_BYTES ? sizeof(ints) / QUANTIZED_BYTES : sizeof(ints);
}

/* Cache lines to prefetch per k-step. Taller tiles have time for only half of their lines. */
INLINE size_t prefetches(tile_kind kind, size_t rows, size_t vectors)
{
    const size_t lines = vectors * vector_bytes(kind) / CACHE_LINE;
    return larger(rows <= STREAMING_ROWS ? lines : lines / 2, 1);
}

INLINE void take_step(tile_kind kind, size_t rows, size_t vectors, const char *a, size_t a_stride,
                      const char *b, accumulator sums[TILE_ROWS][PANEL_VECTORS])
{
    UNROLL (r, rows) {
        UNROLL (v, vectors)
            accumulate(kind, &sums[r][v], a + r * a_stride, b + v * vector_bytes(kind));
    }
}

INLINE void multiply_panel(tile_kind kind, size_t rows, size_t vectors, const tile *t,
                           size_t column)
{
    const size_t steps = t->steps, a_stride = t->a_stride, sums_stride = t->sums_stride;
    /* Several concurrent prefetch streams get more bandwidth than one. */
    const size_t lines = prefetches(kind, rows, vectors);
    const size_t prefetch_stride = divide_up(t->prefetch_stride, lines),
                 run_bytes = steps * prefetch_stride;
    const char *a = t->a;
    const char *b = (const char *)t->b + column / LANES * steps * vector_bytes(kind);
    int32_t *out = (int32_t *)t->sums + column;
    uintptr_t prefetch = t->prefetch + column / PANEL_COLUMNS * steps * t->prefetch_stride;

    accumulator sums[TILE_ROWS][PANEL_VECTORS];
    UNROLL (r, rows) {
        UNROLL (v, vectors) {
            const int32_t *from = out + r * sums_stride + v * LANES;
            sums[r][v].whole = t->resume ? load_ints(from) : (ints){0};
            sums[r][v].real = t->resume ? load(from) : splat(0);
        }
    }
    const char *const end = a + steps * STEP_BYTES;
    do {
        UNROLL (i, lines)
            /* NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie outside every object */
            __builtin_prefetch((const void *)(prefetch + i * run_bytes), 0, LOCALITY_L2);
        take_step(kind, rows, vectors, a, a_stride, b, sums);
        prefetch += prefetch_stride;
        b += vectors * vector_bytes(kind);
        a += STEP_BYTES;
    } while (a != end);
    UNROLL (r, rows) {
        UNROLL (v, vectors) {
            if (sums_floats(kind))
                store(out + r * sums_stride + v * LANES, sums[r][v].real);
            else
                store_ints(out + r * sums_stride + v * LANES, sums[r][v].whole);
        }
    }
}

INLINE void multiply_rows(tile_kind kind, size_t rows, const tile *t)
{
    size_t column = 0;
    for (; column + PANEL_COLUMNS <= t->columns; column += PANEL_COLUMNS)
        multiply_panel(kind, rows, PANEL_VECTORS, t, column);
    if (NARROW_VECTORS * LANES < PANEL_COLUMNS && column < t->columns)
        multiply_panel(kind, rows, NARROW_VECTORS, t, column);
}

INLINE void multiply(tile_kind kind, const tile *t)
{
    if (t->rows == TILE_ROWS)
        multiply_rows(kind, TILE_ROWS, t);
    else if (t->rows == 5)
        multiply_rows(kind, 5, t);
    else if (t->rows == 4)
        multiply_rows(kind, 4, t);
    else if (t->rows == 3)
        multiply_rows(kind, 3, t);
    else if (t->rows == 2)
        multiply_rows(kind, 2, t);
    else
        multiply_rows(kind, 1, t);
}

static void multiply_bytes(const tile *t)
{
    multiply(TILE_BYTES, t);
}

static void multiply_int16(const tile *t)
{
    multiply(TILE_INT16, t);
}

static void multiply_floats(const tile *t)
{
    multiply(TILE_FLOATS, t);
}

static void multiply_widened(const tile *t)
{
    multiply(TILE_WIDENED, t);
}

static void widen(const int8_t *panel, size_t steps, const int32_t *zero_points, float *to)
{
    ints zeros[PANEL_VECTORS];
    UNROLL (v, PANEL_VECTORS)
        zeros[v] = load_ints(zero_points + v * LANES);
    for (size_t i = 0; i < steps * PANEL_COLUMNS; i += PANEL_COLUMNS) {
        UNROLL (v, PANEL_VECTORS)
            store(to + i + v * LANES,
                  to_floats(load_bytes((const char *)panel + i + v * LANES) - zeros[v]));
    }
}

const tile_set TILES = {
    .panel_columns = PANEL_COLUMNS,
    .column_multiple = NARROW_VECTORS * LANES,
    .prefetch_bytes = PANEL_VECTORS * sizeof(ints),
    .quantized_bytes = QUANTIZED_BYTES,
    .quantized_offset = QUANTIZED_OFFSET,
    .multiply = {multiply_bytes, multiply_int16, multiply_floats, multiply_widened},
    .widen = widen,
};

#endif
