/* A chain of Linears with ReLUs, in which one layer can be given an outlier, and samples for it. */
#ifndef QRT_TESTS_QUANT_CHAIN_H
#define QRT_TESTS_QUANT_CHAIN_H

#include "quant/quantize.h"
#include "tests/support/running.h"

enum { CHAIN_LAYERS = 8, CHAIN_WIDTH = 32, CHAIN_SAMPLES = 6, CHAIN_LENGTH = 16, NO_OUTLIER = -1 };

/* x [samples, length, width] through "layer0", "layer1" and so on. The input of layer `planted` has
 * one channel at 3,000, which that layer multiplies by zeros. */
static graph *chain_with_outlier(int planted)
{
    builder b = new_builder();
    graph *g = b.graph;
    const dim *shape[] = {dim_symbol(g->dims, "samples"), dim_symbol(g->dims, "length"),
                          dim_constant(g->dims, CHAIN_WIDTH)};
    value *x = graph_add_input(g, "x", QRT_F32, 3, shape);
    for (int i = 0; i < CHAIN_LAYERS; i++) {
        const tensor weight = random_tensor(2, (int64_t[]){CHAIN_WIDTH, CHAIN_WIDTH});
        const tensor bias = random_tensor(1, (int64_t[]){CHAIN_WIDTH});
        float *weights = weight.data;
        for (int k = 0; k < CHAIN_WIDTH * CHAIN_WIDTH; k++)
            weights[k] *= i == planted && k < CHAIN_WIDTH ? 0 : 0.4F;
        if (i + 1 == planted)
            *(float *)bias.data = 3000;
        b.name = arena_printf(test_arena, "layer%d", i);
        x = BUILD_WITH(&b, OP_LINEAR, ATTRS(ATTR_TEXT("activation", "relu")), x,
                       graph_constant(g, "w", &weight), graph_constant(g, "b", &bias), NULL);
    }
    graph_add_output(g, "y", x);
    assert_ok(b.status);
    return g;
}

/* One batch. */
typedef struct chain_samples {
    named_tensor input;
    const uint8_t *mask;
    bool read;
} chain_samples;

static chain_samples random_samples(void)
{
    return (chain_samples){
        .input = {"x", random_tensor(3, (int64_t[]){CHAIN_SAMPLES, CHAIN_LENGTH, CHAIN_WIDTH})}};
}

static qrt_status give_batch(void *user, calibration_batch *batch, qrt_error *error)
{
    (void)error;
    chain_samples *s = user;
    if (!s->read)
        *batch = (calibration_batch){&s->input, 1, CHAIN_SAMPLES, s->mask, CHAIN_LENGTH};
    s->read = true;
    return QRT_OK;
}

static quantize_callbacks from_the_start(chain_samples *s)
{
    s->read = false;
    return (quantize_callbacks){.user = s, .next_batch = give_batch};
}

/* Options for the CPU, with the rules {key, value, ..., NULL} for every layer. */
static quantize_options options_with(const char *const *pairs)
{
    quantize_options options = {.session = {.device = "CPU", .threads = 1}};
    for (; *pairs; pairs += 2)
        assert_ok(rules_add(test_arena, &options.rules,
                            (layer_rule){.key = pairs[0], .value = pairs[1]}, &test_error));
    return options;
}
#define OPTIONS_WITH(...) options_with((const char *const[]){__VA_ARGS__, NULL})

static quantizer *calibrated(const graph *g, const quantize_options *options, chain_samples *s)
{
    quantizer *q;
    const quantize_callbacks callbacks = from_the_start(s);
    assert_ok(quantizer_create(test_arena, g, options, &q, &test_error));
    assert_ok(quantizer_calibrate(q, &callbacks, &test_error));
    return q;
}

#endif
