/* dot_add(x, weights, sums) adds to each sum the dot product of the four signed bytes of x with
 * those of its word of weights. The host defines DOT_KHR, DOT_DP4A or DOT_PLAIN. */

#define INTEGERS

#ifdef DOT_PLAIN

intv dot_add(int x, intv weights, intv sums)
{
#pragma unroll
    for (int i = 0; i < WORD_BYTES; i++)
        sums += SIGNED_BYTE(x, i) * SIGNED_BYTE(weights, i);
    return sums;
}

#else

int dot_add_word(int x, int weights, int sum)
{
#ifdef DOT_KHR
    return sum + dot_4x8packed_ss_int(as_uint(x), as_uint(weights));
#else
    int result;
    __asm__("dp4a.s32.s32 %0, %1, %2, %3;" : "=r"(result) : "r"(x), "r"(weights), "r"(sum));
    return result;
#endif
}

intv dot_add(int x, intv weights, intv sums)
{
    union {
        intv vector;
        int words[WIDTH];
    } from = {weights}, to = {sums};
#pragma unroll
    for (int i = 0; i < WIDTH; i++)
        to.words[i] = dot_add_word(x, from.words[i], to.words[i]);
    return to.vector;
}

#endif
