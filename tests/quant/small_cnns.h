/* Building, quantizing and comparing small convolutional networks. */
#ifndef QRT_TESTS_QUANT_SMALL_CNNS_H
#define QRT_TESTS_QUANT_SMALL_CNNS_H

#include "tests/support/cnn.h"
#include "tests/support/quantizing.h"

#include <math.h>

enum { SAMPLES = 16 };

static inline tensor random_images(void)
{
    return random_tensor(4, (int64_t[]){SAMPLES, 3, 8, 8});
}

static inline qrt_status give_once(void *user, calibration_batch *batch, qrt_error *error)
{
    (void)error;
    named_tensor **next = user;
    if (*next)
        *batch = (calibration_batch){*next, 1, .samples = SAMPLES};
    *next = NULL;
    return QRT_OK;
}

/* `images` may be NULL, and so may the rule's key. */
static inline qrt_status quantize_with(graph *g, const tensor *images, layer_rule rule,
                                       quantize_report *report)
{
    quantize_options options = {.session = {.device = "CPU", .threads = 2}};
    if (rule.key)
        assert_ok(rules_add(test_arena, &options.rules, rule, &test_error));
    named_tensor x = {"x", images ? *images : (tensor){0}}, *next = &x;
    return quantize_graph(g, &options, &(quantize_callbacks){&next, images ? give_once : NULL},
                          report, &test_error);
}

static inline double relative_error(const tensor *got, const tensor *expected)
{
    double noise = 0, signal = 0;
    for (int64_t i = 0; i < tensor_count(got); i++) {
        const double exact = element_real(expected->data, QRT_F32, i);
        noise += pow(element_real(got->data, QRT_F32, i) - exact, 2);
        signal += exact * exact;
    }
    return sqrt(noise / signal);
}

enum { NO_ACTIVATION, RELU, LEAKY_RELU, RELU6, HARD_SWISH, SILU, ACTIVATIONS };

static inline value *activate(builder *b, value *x, uint32_t which)
{
    graph *g = b->graph;
    switch (which) {
    case RELU:
        return BUILD(b, OP_RELU, x);
    case LEAKY_RELU:
        return BUILD(b, OP_PRELU, x, graph_scalar(g, QRT_F32, 0.1));
    case RELU6:
        return BUILD(b, OP_CLIP, x, graph_scalar(g, QRT_F32, 0), graph_scalar(g, QRT_F32, 0.5));
    case HARD_SWISH:
        return BUILD(b, OP_HARD_SWISH, x);
    case SILU:
        return BUILD(b, OP_MUL, x, BUILD(b, OP_SIGMOID, x));
    default:
        return x;
    }
}

static inline graph *finish_network(builder *b, value *y)
{
    graph_add_output(b->graph, "y", y);
    assert_ok(b->status);
    assert_ok(graph_optimize(b->graph, &test_error));
    return b->graph;
}

#endif
