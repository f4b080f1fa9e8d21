#include "kernels/portable/products.h"

#include "kernels/portable/vector.h"

INLINE ints repeat_codes(const char *from)
{
    int32_t pairs[LANES / 2];
    memcpy(pairs, from, sizeof pairs);
    return (ints){pairs[0], pairs[1], pairs[0], pairs[1]};
}

INLINE ints by_channel(ints sums)
{
    return (ints){sums[0], sums[2], sums[1], sums[3]};
}

INLINE ints load_codes(const char *from)
{
    uint16_t codes[LANES];
    memcpy(codes, from, sizeof codes);
    return (ints){codes[0], codes[1], codes[2], codes[3]};
}

#include "kernels/generic/window_set.h"
