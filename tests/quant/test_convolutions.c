/* Quantizing convolutional networks. */
#include "core/formats/lower/source_node.h"
#include "core/formats/onnx/onnx.h"
#include "quant/compare.h"
#include "tests/quant/small_cnns.h"

#include <math.h>

static graph *optimized_resnet(void)
{
    graph *g = tiny_resnet();
    assert_ok(graph_optimize(g, &test_error));
    return g;
}

static int count_annotated(const graph *g, int slot)
{
    int count = 0;
    FOR_EACH_NODE (n, g)
        count += op_has_window(n->op) && slot < n->input_count && n->input_quant[slot];
    return count;
}

/* Returns the graph that was read back, having checked that it is the same function. */
static const graph *save_and_compare(const graph *g, const graph *original, double most_error)
{
    const tensor x = random_images(), exact = cnn_run(original, "CPU", 1, x);
    const tensor got = cnn_run(g, "CPU", 1, x);
    assert_true(relative_error(&got, &exact) < most_error);
    assert_ok(onnx_write(g, test_path("int8.onnx"), &test_error));
    const graph *again = optimized_model(test_path("int8.onnx"));
    const tensor repeated = cnn_run(again, "CPU", 3, x);
    assert_close(&repeated, &got, 1e-6, 1e-6);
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
        /* The last pool ends the residual stream, and reads floats. */
        assert_int_equal(count_annotated(again, CONV_X), 6);
        assert_int_equal(count_annotated(again, CONV_RESIDUAL), 2);
        assert_int_equal(count_ops(again, OP_QUANTIZE), 0);
        /* A tensor needs no floats if all its readers share an annotation. */
        FOR_EACH_NODE (n, again)
            for (const use *u = n->outputs[0]->uses; n->op == OP_CONV && u->next; u = u->next)
                assert_ptr_equal(u->node->input_quant[u->slot],
                                 u->next->node->input_quant[u->next->slot]);
    }
}

/* ---- Channel factors ---- */

/* Output channel m of a Conv times 10^(decades * m / channels), which the optimizer folds in. */
static value *spread_channels(builder *b, value *x, float decades)
{
    const int64_t channels = dim_fixed(x->shape[1]);
    const tensor factors = random_tensor(3, (int64_t[]){channels, 1, 1});
    for (int64_t m = 0; m < channels; m++)
        ((float *)factors.data)[m] = powf(10, decades * (float)m / (float)channels);
    return BUILD(b, OP_MUL, x, graph_constant(b->graph, "factors", &factors));
}

static double quantized_error(const graph *original, const tensor *images, layer_rule rule)
{
    graph *g = graph_clone(test_arena, original);
    assert_ok(quantize_with(g, images, rule, &(quantize_report){0}));
    const tensor x = random_images(), exact = cnn_run(original, "CPU", 1, x);
    const tensor got = cnn_run(g, "CPU", 1, x);
    return relative_error(&got, &exact);
}

static int count_pre_scales(const graph *g)
{
    int count = 0;
    FOR_EACH_NODE (n, g)
        count += n->op == OP_CONV && n->input_quant[CONV_X] && n->input_quant[CONV_X]->pre_scale;
    return count;
}

static void quiet_channels_survive_every_activation(void **state)
{
    (void)state;
    const tensor images = random_images();
    for (uint32_t which = 0; which < ACTIVATIONS; which++) {
        builder b = new_builder();
        value *x = spread_channels(&b, cnn_conv(&b, "expand", cnn_input(&b, 3), 16, 3, 1), -3);
        x = cnn_conv(&b, "depthwise", activate(&b, x, which), 16, 3, 16);
        const graph *original = finish_network(&b, spread_channels(&b, x, 3));
        /* A bias would hide the quiet channels' error. */
        node_set_input(original->last->inputs[0]->producer, CONV_BIAS, NULL);
        const layer_rule off = {.key = "smoothing", .value = "off"};
        assert_true(quantized_error(original, &images, off) > 0.1);
        graph *g = graph_clone(test_arena, original);
        assert_ok(quantize_with(g, &images, (layer_rule){0}, &(quantize_report){0}));
        assert_int_equal(count_pre_scales(save_and_compare(g, original, 0.02)),
                         which >= HARD_SWISH);
    }
}

static value *random_block(builder *b, value *x, const char *name)
{
    enum { WIDTH = 8 };
    const uint32_t kind = test_random(7);
    if (kind == 0)
        return build_onnx(b, test_random(2) ? "MaxPool" : "AveragePool",
                          ATTRS(INTS("kernel_shape", 2, 2), INTS("pads", 0, 0, 1, 1)), VALUES(x));
    if (kind == 6) {
        value *branch = cnn_conv(b, arena_printf(test_arena, "%s branch", name), x, WIDTH, 1, 1);
        x = BUILD_WITH(b, OP_CONCAT, ATTRS(ATTR_INT("axis", 1)), x, spread_channels(b, branch, -1));
    }
    const int64_t groups = (int64_t[]){1, 2, WIDTH}[test_random(3)];
    value *y = cnn_conv(b, name, x, WIDTH, test_random(2) ? 3 : 1, groups);
    y = spread_channels(b, y, test_uniform(-1, 0));
    y = activate(b, kind <= 2 ? BUILD(b, OP_ADD, y, x) : y, test_random(ACTIVATIONS));
    if (kind == 3)
        y = BUILD(b, OP_MUL, y,
                  BUILD(b, OP_SIGMOID, build_onnx(b, "GlobalAveragePool", NULL, VALUES(y))));
    return y;
}

static double least_sqnr(const graph *original, const graph *quantized, const tensor *images)
{
    named_tensor input = {"x", *images}, *next = &input;
    layer_comparison layers;
    assert_ok(compare_layers(test_arena, original, quantized, &(compare_options){0},
                             &(quantize_callbacks){&next, .next_batch = give_once}, &layers,
                             &test_error));
    assert_int_equal(layers.unpaired, 0);
    double least = INFINITY;
    for (size_t i = 0; i < layers.layers.count; i++)
        least = fmin(least, layer_sqnr_db(&layers.layers.items[i]));
    return least;
}

/* Whichever images get their factors folded, and whoever reads them. */
static void random_networks_keep_their_answers_and_can_be_compared(void **state)
{
    (void)state;
    static const layer_rule rules[] = {{0},
                                       {0},
                                       {.key = "conv-sums", .value = "int8"},
                                       {.key = "smoothing", .value = "0.5"},
                                       {.key = "approach", .value = "dynamic"},
                                       {"stem", "approach", "float", false},
                                       {"last", "approach", "weights", false},
                                       {"last", "activations", "symmetric", false}};
    for (size_t trial = 0; trial < 48; trial++) {
        builder b = new_builder();
        value *x = spread_channels(&b, cnn_conv(&b, "stem", cnn_input(&b, 3), 8, 3, 1), -1);
        value *side = x = activate(&b, x, test_random(ACTIVATIONS));
        for (int block = 0; block < 4; block++) {
            side = test_random(3) ? side : x;
            x = random_block(&b, x, arena_printf(test_arena, "block %d", block));
        }
        x = cnn_conv(&b, "last", x, 8, 1, 1);
        const graph *original = finish_network(&b, test_random(2) ? x : BUILD(&b, OP_SUB, x, side));
        graph *g = graph_clone(test_arena, original);
        const tensor images = random_images();
        assert_ok(quantize_with(g, &images, rules[trial % COUNT_OF(rules)], &(quantize_report){0}));
        assert_true(least_sqnr(original, save_and_compare(g, original, 0.06), &images) > 20);
    }
}

/* The first layer's factors are written before its input is made channels-last, and the second's
 * join a Mul of the model's own. */
static void factors_are_read_back_as_pre_scales_and_compared_once(void **state)
{
    (void)state;
    builder b = new_builder();
    value *x = activate(&b, cnn_conv(&b, "first", cnn_input(&b, 3), 8, 3, 1), SILU);
    const graph *original =
        finish_network(&b, cnn_conv(&b, "second", spread_channels(&b, x, 1), 8, 3, 1));
    const tensor images = random_images();
    for (int64_t i = 0; i < tensor_count(&images); i++)
        ((float *)images.data)[i] *= i / 64 % 3 == 0 ? 4 : 1;
    graph *g = graph_clone(test_arena, original);
    const layer_rule smoothing = {.key = "smoothing", .value = "0.5"};
    assert_ok(quantize_with(g, &images, smoothing, &(quantize_report){0}));
    const graph *again = save_and_compare(g, original, 0.03);
    assert_int_equal(count_pre_scales(again), 2);
    assert_true(least_sqnr(original, again, &images) > 35);
}

/* The residual needs no factors, and the sums could not have theirs. */
static void sums_with_a_loud_channel_are_not_rounded_on_one_grid(void **state)
{
    (void)state;
    builder b = new_builder();
    value *x = cnn_input(&b, 3);
    value *sums = spread_channels(&b, cnn_conv(&b, "loud", x, 3, 3, 1), 4);
    value *y = spread_channels(&b, BUILD(&b, OP_RELU, BUILD(&b, OP_ADD, sums, x)), -4);
    const graph *original = finish_network(&b, cnn_conv(&b, "last", y, 8, 3, 1));
    const tensor images = random_images();
    assert_true(quantized_error(original, &images, (layer_rule){0}) < 0.03);
}

/* One pixel in all the samples is fifty times the others. */
static void a_rare_peak_is_not_clipped(void **state)
{
    (void)state;
    builder b = new_builder();
    value *x = BUILD(&b, OP_RELU, cnn_conv(&b, "first", cnn_input(&b, 3), 8, 3, 1));
    x = build_onnx(&b, "GlobalMaxPool", NULL, VALUES(cnn_conv(&b, "second", x, 8, 3, 1)));
    const graph *original = finish_network(&b, x);
    const tensor images = random_tensor(4, (int64_t[]){SAMPLES, 3, 64, 64});
    ((float *)images.data)[1000] = 50;
    graph *g = graph_clone(test_arena, original);
    assert_ok(quantize_with(g, &images, (layer_rule){0}, &(quantize_report){0}));
    tensor peaked = images;
    peaked.shape[0] = 1;
    const tensor exact = cnn_run(original, "CPU", 1, peaked), got = cnn_run(g, "CPU", 1, peaked);
    assert_true(relative_error(&got, &exact) < 0.02);
}

static void a_gated_layer_gets_run_time_scales_where_samples_differ_hugely(void **state)
{
    (void)state;
    builder b = new_builder();
    value *input = cnn_conv(&b, "first", cnn_input(&b, 3), 8, 1, 1);
    const graph *original =
        finish_network(&b, cnn_conv(&b, "project", BUILD(&b, OP_MUL, input, input), 8, 1, 1));
    const tensor images = random_images();
    for (int loud = 0; loud < 2; loud++) {
        for (int64_t i = 0; loud && i < tensor_count(&images) / SAMPLES; i++)
            ((float *)images.data)[i] *= 10;
        graph *g = graph_clone(test_arena, original);
        quantize_report report;
        assert_ok(quantize_with(g, &images, (layer_rule){0}, &report));
        assert_int_equal(report.quantized.items[1].approach,
                         loud ? APPROACH_DYNAMIC : APPROACH_STATIC);
        assert_int_equal(count_ops(save_and_compare(g, original, loud ? 0.1 : 0.02), OP_LINEAR),
                         loud);
    }
}

static void layers_before_a_logarithm_stay_in_float_unless_asked(void **state)
{
    (void)state;
    builder b = new_builder();
    value *x = activate(&b, cnn_conv(&b, "clipped", cnn_input(&b, 3), 8, 3, 1), RELU6);
    x = cnn_conv(&b, "spectrum", x, 8, 3, 1);
    x = BUILD(&b, OP_ADD, BUILD(&b, OP_MUL, x, x), graph_scalar(b.graph, QRT_F32, 1e-6));
    x = cnn_conv(&b, "learnt", BUILD(&b, OP_LOG, x), 8, 3, 1);
    const graph *original = finish_network(&b, BUILD(&b, OP_LOG, BUILD(&b, OP_SOFTPLUS, x)));
    const tensor images = random_images();
    quantize_report report;
    assert_ok(quantize_with(graph_clone(test_arena, original), &images, (layer_rule){0}, &report));
    assert_int_equal(report.kept_float.count, 1);
    assert_string_equal(report.kept_float.items->node, "spectrum");
    const layer_rule insisting = {.key = "approach", .value = "static"};
    assert_ok(quantize_with(graph_clone(test_arena, original), &images, insisting, &report));
    assert_int_equal(report.kept_float.count, 0);
}

/* ---- Settings and bad input ---- */

static void an_ignored_layer_reads_floats(void **state)
{
    (void)state;
    const graph *original = optimized_resnet();
    graph *g = graph_clone(test_arena, original);
    const tensor images = random_images();
    quantize_report report;
    assert_ok(
        quantize_with(g, &images, (layer_rule){"mix", "approach", .value = "float"}, &report));
    assert_int_equal(report.kept_float.count, 1);
    const graph *again = save_and_compare(g, original, 0.04);
    assert_int_equal(count_annotated(again, CONV_WEIGHT), 4);
    assert_int_equal(count_annotated(again, CONV_RESIDUAL), 0);
}

static void without_data_only_the_weights_become_bytes(void **state)
{
    (void)state;
    const graph *original = optimized_resnet();
    graph *g = graph_clone(test_arena, original);
    quantize_report report;
    assert_fails(
        quantize_with(g, NULL, (layer_rule){"Conv", "approach", .value = "static"}, &report),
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
    const layer_rule fused = {.key = "conv-sums", .value = "int8"};
    assert_ok(quantize_with(g, &images, fused, &(quantize_report){0}));
    save_and_compare(g, original, 0.005);
    model m = {0};
    assert_ok(onnx_read(test_arena, test_path("int8.onnx"), &m, &test_error));
    assert_int_equal(count_ops(m.graph, OP_DEQUANTIZE), 4);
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
                 "the weights \"w\" hold NaN");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_setting_keeps_the_network_in_bytes_through_a_file),
        TEST(quiet_channels_survive_every_activation),
        TEST(random_networks_keep_their_answers_and_can_be_compared),
        TEST(factors_are_read_back_as_pre_scales_and_compared_once),
        TEST(sums_with_a_loud_channel_are_not_rounded_on_one_grid),
        TEST(a_rare_peak_is_not_clipped),
        TEST(a_gated_layer_gets_run_time_scales_where_samples_differ_hugely),
        TEST(layers_before_a_logarithm_stay_in_float_unless_asked),
        TEST(an_ignored_layer_reads_floats),
        TEST(without_data_only_the_weights_become_bytes),
        TEST(the_bias_of_a_channel_without_weights_still_fits_int32),
        TEST(numbers_that_are_not_finite_name_their_layer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
