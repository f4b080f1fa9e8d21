#include "quant/tiles.h"

#include <string.h>

#define UNROLLED _Pragma("GCC unroll 16")

/* Defines the product for vectors of `lanes` floats, with `rows` rows of sums in registers. The
 * last arguments are the function's attributes. */
#define DEFINE_PRODUCT(name, lanes, rows, ...)                                                     \
    __attribute__((__VA_ARGS__)) static void name(panel_row *sums, const float *left,              \
                                                  const float *right, size_t depth)                \
    {                                                                                              \
        typedef float vector __attribute__((vector_size((lanes) * sizeof(float)), aligned(4)));    \
        enum { VECTORS = TILE / (lanes), HELD = (rows)*VECTORS };                                  \
        for (size_t first = 0; first < TILE; first += (rows)) {                                    \
            vector *stored = (vector *)(sums + first), held[HELD] = {0};                           \
            for (size_t r = 0; r < depth; r++) {                                                   \
                const vector *across = (const vector *)(right + r * TILE);                         \
                UNROLLED for (size_t i = 0; i < HELD; i++) held[i] +=                              \
                    left[r * TILE + first + i / VECTORS] * across[i % VECTORS];                    \
            }                                                                                      \
            UNROLLED for (size_t i = 0; i < HELD; i++) stored[i] += held[i];                       \
        }                                                                                          \
    }

DEFINE_PRODUCT(add_products_portable, 4, 2, noinline)

#if defined(__x86_64__)
DEFINE_PRODUCT(add_products_avx2, 8, 4, target("avx2,fma"))
DEFINE_PRODUCT(add_products_avx512, 16, 16, target("avx512f"))
#endif

void tile_add_products(panel_row *sums, const float *left, const float *right, size_t depth)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f"))
        add_products_avx512(sums, left, right, depth);
    else if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        add_products_avx2(sums, left, right, depth);
    else
#endif
        add_products_portable(sums, left, right, depth);
}
