/* Quantizing convolutional networks. */
#include "core/formats/onnx/lower/draft.h"
#include "core/formats/onnx/onnx.h"
#include "tests/support/cnn.h"
#include "tests/support/quantizing.h"

#include <math.h>

enum { SAMPLES = 16 };

static tensor random_images(void)
{
    return random_tensor(4, (int64_t[]){SAMPLES, 3, 8, 8});
}

static qrt_status give_once(void *user, calibration_batch *batch, qrt_error *error)
{
    (void)error;
    named_tensor **next = user;
    if (*next)
        *batch = (calibration_batch){*next, 1, .samples = SAMPLES};
    *next = NULL;
    return QRT_OK;
}

/* `images` may be NULL, and so may the rule's key. */
static qrt_status quantize_with(graph *g, const tensor *images, layer_rule rule,
                                quantize_report *report)
{
    quantize_options options = {.session = {.device = "CPU", .threads = 2}};
    if (rule.key)
        assert_ok(rules_add(test_arena, &options.rules, rule, &test_error));
    named_tensor x = {"x", images ? *images : (tensor){0}}, *next = &x;
    return quantize_graph(g, &options,
                          &(quantize_callbacks){&next, images ? give_once : NULL, NULL}, report,
                          &test_error);
}

static graph *optimized_resnet(void)
{
    graph *g = tiny_resnet();
    assert_ok(graph_optimize(g, &test_error));
    return g;
}

static double relative_error(const tensor *got, const tensor *expected)
{
    double noise = 0, signal = 0;
    for (int64_t i = 0; i < tensor_count(got); i++) {
        const double exact = element_real(expected->data, QRT_F32, i);
        noise += pow(element_real(got->data, QRT_F32, i) - exact, 2);
        signal += exact * exact;
    }
    return sqrt(noise / signal);
}

static int count_annotated(const graph *g, int slot)
{
    int count = 0;
    FOR_EACH_NODE (n, g)
        count += op_has_window(n->op) && slot < n->input_count && n->input_quant[slot];
    return count;
}

/* Returns the graph that was read back, having checked that it is the same function to the bit. */
static const graph *save_and_compare(const graph *g, const graph *original, double most_error)
{
    const tensor x = random_images(), exact = cnn_run(original, "CPU", 1, x);
    const tensor got = cnn_run(g, "CPU", 1, x);
    assert_true(relative_error(&got, &exact) < most_error);
    assert_ok(onnx_write(g, test_path("int8.onnx"), &test_error));
    const graph *again = optimized_model(test_path("int8.onnx"));
    const tensor repeated = cnn_run(again, "CPU", 3, x);
    assert_close(&repeated, &got, 0, 0);
    return again;
}

static void every_setting_keeps_the_network_in_bytes_through_a_file(void **state)
{
    (void)state;
    static const layer_rule rules[] = {
        {0},
        {.key = "calibrator", .value = "absmax"},
        {.key = "calibrator", .value = "hist"},
        {.key = "calibrator", .value = "kl"},
        {.key = "activations", .value = "symmetric"},
        {.key = "weights", .value = "per-tensor"},
        {.key = "weight-range", .value = "asymmetric"},
    };
    const graph *original = optimized_resnet();
    const tensor images = random_images();
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        graph *g = graph_clone(test_arena, original);
        quantize_report report;
        assert_ok(quantize_with(g, &images, rules[i], &report));
        assert_int_equal(report.quantized.count, 6);
        /* KL takes a few thousand numbers with no tail for a reason to clip them. */
        const bool clips = rules[i].key && strcmp(rules[i].value, "kl") == 0;
        const graph *again = save_and_compare(g, original, clips ? 0.3 : 0.04);
        assert_int_equal(count_annotated(again, CONV_X), 7);
        assert_int_equal(count_annotated(again, CONV_RESIDUAL), 2);
        assert_int_equal(count_ops(again, OP_QUANTIZE), 0);
        /* A tensor needs no floats if all its readers share an annotation. */
        FOR_EACH_NODE (n, again)
            for (const use *u = n->outputs[0]->uses; n->op == OP_CONV && u->next; u = u->next)
                assert_ptr_equal(u->node->input_quant[u->slot],
                                 u->next->node->input_quant[u->next->slot]);
    }
}

static void an_ignored_layer_reads_floats(void **state)
{
    (void)state;
    const graph *original = optimized_resnet();
    graph *g = graph_clone(test_arena, original);
    const tensor images = random_images();
    quantize_report report;
    assert_ok(quantize_with(g, &images, (layer_rule){"mix", "approach", "float", false}, &report));
    assert_int_equal(report.kept_float.count, 1);
    const graph *again = save_and_compare(g, original, 0.04);
    assert_int_equal(count_annotated(again, CONV_WEIGHT), 4);
    assert_int_equal(count_annotated(again, CONV_RESIDUAL), 1);
}

static void without_data_only_the_weights_become_bytes(void **state)
{
    (void)state;
    const graph *original = optimized_resnet();
    graph *g = graph_clone(test_arena, original);
    quantize_report report;
    assert_fails(quantize_with(g, NULL, (layer_rule){"Conv", "approach", "static", false}, &report),
                 QRT_INVALID, "needs calibration data");
    assert_ok(quantize_with(g, NULL, (layer_rule){0}, &report));
    const graph *again = save_and_compare(g, original, 0.02);
    assert_int_equal(count_annotated(again, CONV_WEIGHT), 5);
    assert_int_equal(count_annotated(again, CONV_X), 0);
}

static graph *one_conv(const float *weights, const float *bias)
{
    builder b = new_builder();
    value *w = graph_constant(b.graph, "w", &(tensor){QRT_F32, 4, {2, 3, 1, 1}, (void *)weights});
    value *shift = graph_constant(b.graph, "b", &(tensor){QRT_F32, 1, {2}, (void *)bias});
    graph_add_output(b.graph, "y",
                     build_onnx(&b, "Conv", NULL, VALUES(cnn_input(&b, 3), w, shift)));
    assert_ok(b.status);
    assert_ok(graph_optimize(b.graph, &test_error));
    return b.graph;
}

/* Other runtimes add the bias in int32, and would overflow on one left as a float. */
static void the_bias_of_a_channel_without_weights_still_fits_int32(void **state)
{
    (void)state;
    const graph *original = one_conv((float[]){1, -1, 0.5F, 1e-12F, 0, 0}, (float[]){0.25F, 3});
    graph *g = graph_clone(test_arena, original);
    const tensor images = random_images();
    assert_ok(quantize_with(g, &images, (layer_rule){0}, &(quantize_report){0}));
    save_and_compare(g, original, 0.005);
    model m = {0};
    assert_ok(onnx_read(test_arena, test_path("int8.onnx"), &m, &test_error));
    assert_int_equal(count_ops(m.graph, OP_DEQUANTIZE), 3);
}

static void numbers_that_are_not_finite_name_their_layer(void **state)
{
    (void)state;
    const tensor images = random_images();
    ((float *)images.data)[7] = NAN;
    quantize_report report;
    assert_fails(quantize_with(optimized_resnet(), &images, (layer_rule){0}, &report), QRT_INVALID,
                 "layer \"stem\": its input holds NaN");
    graph *g = one_conv((float[]){1, 1, INFINITY, 1, 1, 1}, (float[]){0, 0});
    assert_fails(quantize_with(g, NULL, (layer_rule){0}, &report), QRT_INVALID,
                 "hold NaN or infinity");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_setting_keeps_the_network_in_bytes_through_a_file),
        TEST(an_ignored_layer_reads_floats),
        TEST(without_data_only_the_weights_become_bytes),
        TEST(the_bias_of_a_channel_without_weights_still_fits_int32),
        TEST(numbers_that_are_not_finite_name_their_layer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
