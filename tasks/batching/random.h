/* Seeded random numbers, the same on every machine. */
#ifndef QRT_TASKS_BATCHING_RANDOM_H
#define QRT_TASKS_BATCHING_RANDOM_H

#include <stdint.h>

/* From 1 to 64 bits of Knuth's linear congruential generator, whose high bits are the good ones. */
static inline uint64_t random_bits(uint64_t *state, int count)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state >> (64 - count);
}

/* In [0, 1). */
static inline double random_uniform(uint64_t *state)
{
    return (double)random_bits(state, 53) * 0x1p-53;
}

#endif
