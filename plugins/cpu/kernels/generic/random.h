/* Random's numbers, as qrt/plugin.h defines them, with a counter in each lane. */
#ifndef QRT_CPU_RANDOM_H
#define QRT_CPU_RANDOM_H

#include "kernels/generic/transcendental.h"
#include "kernels/sampling.h"

enum { WORD_BITS = 32, FRACTION_BITS = 24, BLOCK_COUNTERS = RANDOM_BLOCK / 2 };

/* Threefry-2x32-20, in place, on GROUP vectors of counters. */
INLINE void threefry(uint64_t key, bits a[GROUP], bits b[GROUP])
{
    enum { INJECTIONS = 6, PARITY = 0x1BD11BDA };
    static const int rotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
    const uint32_t low = (uint32_t)key, high = (uint32_t)(key >> WORD_BITS);
    const uint32_t keys[] = {low, high, low ^ high ^ PARITY};
    UNROLL (i, INJECTIONS) {
        FOR_GROUP (g) {
            a[g] += keys[i % 3];
            b[g] += keys[(i + 1) % 3] + (uint32_t)i;
        }
        if (i + 1 == INJECTIONS)
            break;
        UNROLL (round, 4) {
            const int by = rotations[i % 2][round];
            FOR_GROUP (g) {
                a[g] += b[g];
                b[g] = (b[g] << by | b[g] >> (WORD_BITS - by)) ^ a[g];
            }
        }
    }
}

INLINE floats as_fraction(bits word)
{
    return to_floats((ints)(word >> (WORD_BITS - FRACTION_BITS))) * 0x1p-24F;
}

/* sin(2 pi t), for |t| up to 1/4. */
INLINE floats sine_of_turns(floats t)
{
    static const float terms[] = {
        1, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880, -1.0F / 39916800};
    const floats angle = t * (float)(2 * M_PI);
    return angle * POLYNOMIAL(angle * angle, terms);
}

/* Box and Muller's transform of two uniform numbers into two normal ones. */
INLINE void make_normal(floats *first, floats *second)
{
    const floats radius = square_root(-2 * natural_log(1 - *first)), t = 0.5F - *second,
                 size = absolute(t);
    *first = radius * sine_of_turns(size - 0.25F);
    *second = radius * sine_of_turns(with_sign_of(t, minimum(size, 0.5F - size)));
}

INLINE void store_within(float *y, size_t at, size_t count, floats v)
{
    if (at + LANES <= count)
        store(y + at, v);
    else if (at < count)
        store_first(y + at, count - at, v);
}

static void draw(uint64_t key, bool normal, size_t block, size_t count, float *y)
{
    bits lanes = {0};
    UNROLL (lane, LANES)
        lanes[lane] = (uint32_t)lane;
    for (size_t done = 0; 2 * done < count; done += GROUP_LANES) {
        bits a[GROUP], b[GROUP];
        FOR_GROUP (g) {
            const uint64_t counter = block * BLOCK_COUNTERS + done + g * LANES;
            a[g] = lanes + (uint32_t)counter;
            b[g] = (bits){0} + (uint32_t)(counter >> WORD_BITS);
        }
        threefry(key, a, b);
        FOR_GROUP (g) {
            floats first = as_fraction(a[g]), second = as_fraction(b[g]);
            if (normal)
                make_normal(&first, &second);
            const size_t counter = done + g * LANES;
            const size_t at = counter / BLOCK_COUNTERS * RANDOM_BLOCK + counter % BLOCK_COUNTERS;
            store_within(y, at, count, first);
            store_within(y, at + BLOCK_COUNTERS, count, second);
        }
    }
}

#endif
