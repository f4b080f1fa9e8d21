/* The multiplications that tile_steps.h describes. */
#ifndef QRT_CPU_PORTABLE_PRODUCTS_H
#define QRT_CPU_PORTABLE_PRODUCTS_H

#include "kernels/portable/isa.h"

typedef int16_t int16_lanes __attribute__((vector_size(sizeof(ints))));
typedef int8_t byte_lanes __attribute__((vector_size(sizeof(ints) / 2)));

INLINE ints load_weights(const char *b)
{
    byte_lanes narrow;
    memcpy(&narrow, b, sizeof narrow);
    return (ints) __builtin_convertvector(narrow, int16_lanes);
}

INLINE ints load_bytes(const char *b)
{
    return (ints){(int8_t)b[0], (int8_t)b[1], (int8_t)b[2], (int8_t)b[3]};
}

INLINE ints low_int16(ints v)
{
    return (ints)((bits)v << 16) >> 16;
}

INLINE ints add_products(tile_kind kind, ints sums, ints a, ints b)
{
    if (kind == TILE_INT16)
        return sums + low_int16(a) * low_int16(b) + (a >> 16) * (b >> 16);
    /* An activation times a weight fits 16 bits, though the sum of two such products does not. */
    const ints products = (ints)((int16_lanes)a * (int16_lanes)b);
    return sums + low_int16(products) + (products >> 16);
}

INLINE floats add_float_products(floats sums, floats a, floats b)
{
    return a * b + sums;
}

#endif
