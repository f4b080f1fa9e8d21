/* RandomKey, which alone has state, and Random, which is a function of a key and a position. */
#include "core/base/system.h"
#include "core/ops/kernel.h"
#include "core/ops/rule.h"

#include <math.h>

/* Threefry-2x32 with 20 rounds (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"). The
 * first word of each pair is in the low half. */
static uint64_t threefry(uint64_t key, uint64_t counter)
{
    enum { WORD = 32, ROUNDS = 20, PARITY = 0x1BD11BDA };
    static const int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
    const uint32_t low = (uint32_t)key, high = (uint32_t)(key >> WORD);
    const uint32_t keys[] = {low, high, low ^ high ^ PARITY};
    uint32_t a = (uint32_t)counter + low, b = (uint32_t)(counter >> WORD) + high;
    for (uint32_t round = 0; round < ROUNDS; round++) {
        const int by = rotations[round % COUNT_OF(rotations)];
        a += b;
        b = (b << by | b >> (WORD - by)) ^ a;
        if (round % 4 == 3) {
            const uint32_t injection = round / 4 + 1;
            a += keys[injection % 3];
            b += keys[(injection + 1) % 3] + injection;
        }
    }
    return (uint64_t)b << WORD | a;
}

/* ---- RandomKey ---- */

static qrt_status infer_random_key(graph *g, node *n, qrt_error *error)
{
    (void)g, (void)error;
    set_output(n, 0, QRT_I64, &(dim_shape){0});
    return QRT_OK;
}

static qrt_status run_random_key(const kernel_call *call)
{
    noise_source *noise = call->noise;
    if (!noise)
        return FAIL(call->error, QRT_UNSUPPORTED, "it depends on random numbers");
    const attribute *own = node_attribute(call->node, "seed", ATTRIBUTE_FLOAT);
    uint64_t seed = noise->seed;
    if (!noise->seeded)
        seed = own ? threefry(hash_bytes(own->data, sizeof(float)), noise->run) : system_entropy();
    set_integer(call->outputs, 0, (int64_t)threefry(seed, noise->keys++));
    return QRT_OK;
}

const op_row op_random_key = {
    "RandomKey", TRAIT_OWN | TRAIT_RANDOM, 0, 0, 1, "seed", infer_random_key, run_random_key,
};

/* ---- Random ---- */

static qrt_status infer_random(graph *g, node *n, qrt_error *error)
{
    TRY(require_type(n->inputs[RANDOM_KEY], TYPE_SET(QRT_I64), error));
    TRY(require_rank(n->inputs[RANDOM_KEY], 0, 0, error));
    dim_shape shape;
    TRY(read_shape(g, n, n->inputs[RANDOM_SHAPE], &shape, error));
    set_output(n, 0, QRT_F32, &shape);
    return QRT_OK;
}

/* The top 24 bits of one word of a pair, as a number in [0, 1). */
static double fraction_in(uint64_t pair, int word)
{
    enum { WORD = 32, KEPT = 24 };
    return (double)((uint32_t)(pair >> word * WORD) >> (WORD - KEPT)) / (1 << KEPT);
}

static qrt_status run_random(const kernel_call *call)
{
    enum { RUN = 16 };
    const uint64_t key = (uint64_t)integer_at(&call->inputs[RANDOM_KEY], 0);
    const bool normal = node_int(call->node, "normal", 0) != 0;
    const int64_t count = tensor_count(call->outputs);
    for (int64_t i = 0; i < count; i++) {
        const uint64_t pair = threefry(key, (uint64_t)(i / (2 * RUN) * RUN + i % RUN));
        const int word = (int)(i / RUN % 2);
        double number = fraction_in(pair, word);
        if (normal) {
            const double angle = 2 * M_PI * fraction_in(pair, 1);
            number = sqrt(-2 * log(1 - fraction_in(pair, 0))) * (word ? sin(angle) : cos(angle));
        }
        set_real(call->outputs, i, number);
    }
    return QRT_OK;
}

const op_row op_random = {
    "Random", TRAIT_OWN | TRAIT_RANDOM, 2, 2, 1, "normal", infer_random, run_random,
};
