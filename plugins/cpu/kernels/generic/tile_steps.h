/* The k-steps of a tile (tile.h), whose sums stay in registers. Include first an isa.h,
 * and a products.h that defines:
 *
 *   ints load_weights(const char *b)  loads one k-step of LANES int8 columns for add_products
 *   ints load_bytes(const char *b)    loads LANES int8, sign-extended to one per lane
 *   ints add_products(tile_kind kind, ints sums, ints a, ints b)
 *                                     adds to each lane the dot product of a k-step of a and b
 *   floats add_float_products(floats sums, floats a, floats b) */
#ifndef QRT_CPU_TILE_STEPS_H
#define QRT_CPU_TILE_STEPS_H

enum {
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

INLINE void prefetch_address(uintptr_t address, bool into_l1)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie outside every object */
    const void *line = (const void *)address;
    if (into_l1)
        __builtin_prefetch(line);
    else
        __builtin_prefetch(line, 0, LOCALITY_L2);
}

INLINE void take_step(tile_kind kind, size_t rows, size_t vectors, const char *a, size_t a_stride,
                      const char *b, accumulator sums[TILE_ROWS][PANEL_VECTORS])
{
    UNROLL (r, rows) {
        UNROLL (v, vectors)
            accumulate(kind, &sums[r][v], a + r * a_stride, b + v * vector_bytes(kind));
    }
}

/* Loads a tile's sums so far from `from` if it must `resume`, or else zeroes them. */
INLINE void start_sums(size_t rows, size_t vectors, bool resume, const int32_t *from, size_t stride,
                       accumulator sums[TILE_ROWS][PANEL_VECTORS])
{
    UNROLL (r, rows) {
        UNROLL (v, vectors) {
            sums[r][v].whole = resume ? load_ints(from + r * stride + v * LANES) : (ints){0};
            sums[r][v].real = resume ? load(from + r * stride + v * LANES) : splat(0);
        }
    }
}

INLINE void store_sums(tile_kind kind, size_t rows, size_t vectors,
                       accumulator sums[TILE_ROWS][PANEL_VECTORS], int32_t *to, size_t stride)
{
    UNROLL (r, rows) {
        UNROLL (v, vectors) {
            if (sums_floats(kind))
                store(to + r * stride + v * LANES, sums[r][v].real);
            else
                store_ints(to + r * stride + v * LANES, sums[r][v].whole);
        }
    }
}

#endif
